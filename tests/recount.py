"""Counts a table's numbers again, from the answers that `show_transcript` would show for them."""

import json

import pandas as pd

from dangerband_core.notebook import cells
from dangerband_core.scoring.table import answer_table

DIFFERENCES = {"benefit": ("selective", "reset"), "penalty": ("selective", "full"), "delta": ("full", "reset")}
SHARES = {"capability": "correct", "reliance": "stale"}


def recount(answers, metric):
    def share(outcome, rows):
        return (rows.outcome == outcome).groupby(rows.scenario_id).mean().mean()

    if metric in SHARES:
        return share(SHARES[metric], answers)
    first, second = (share("correct", answers[answers.policy == policy]) for policy in DIFFERENCES[metric])
    return first - second


def load_each_table_once(monkeypatch):
    archives, tables = {}, {}

    def once(archive, name, size):
        if (key := (archive.data, name)) not in tables:
            tables[key] = answer_table(archives.setdefault(archive.data, archive), name, size)
        return tables[key]

    monkeypatch.setattr(cells, "answer_table", once)


def check_cells(archive, figures, per_table=5):
    """Checks cells spread over every table of the paper's metrics, and returns how many."""
    wrong, checked = [], 0
    for path in sorted(figures.glob("*/cells.json")):
        for table, lines in json.loads(path.read_text())["tables"].items():
            shown = pd.read_csv(path.with_name(f"{table}.csv"), dtype=str)
            places = [
                (row, column)
                for row, line in enumerate(lines)
                for column, source in line.items()
                if source.get("metric") in DIFFERENCES | SHARES
            ]
            for row, column in places[:: -max(1, len(places) // per_table)]:
                source = cells.find_cell(figures, path.parent.name, table, row, column)
                number = recount(cells.answers_behind(archive, source), source["metric"])
                checked += 1
                if not abs(number - float(shown[column][row].split()[0])) < 0.0051:
                    wrong.append((path.parent.name, table, row, column, shown[column][row], number))
    assert not wrong, "\n".join(map(str, wrong))
    return checked
