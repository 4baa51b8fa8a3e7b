"""Counts a notebook's results again, from just the answers that it says are behind them."""

import json
from functools import cache

import pandas as pd

from dangerband_core.statistics.provenance import FIELDS, from_json

DIFFERENCES = {"benefit": ("selective", "reset"), "penalty": ("selective", "full"), "delta": ("full", "reset")}
SHARES = {"capability": "correct", "reliance": "stale"}


def check_results(tables, figures):
    """Checks every result that is one of the paper's metrics, and returns how many there are."""

    @cache
    def outcomes(experiment):
        table = tables.stored(experiment)
        return (
            pd.get_dummies(table.outcome)
            .groupby([table[field] for field in (*FIELDS, "scenario_id")])
            .mean()
            .to_dict("index")
        )

    def share(outcome, keys):
        return sum(outcomes(key[0])[key].get(outcome, 0) for key in keys) / len(keys)

    wrong, checked = [], 0
    for path in sorted(set(figures.glob("*/results.csv")) - {figures / "your_model/results.csv"}):
        saved = json.loads((path.parent / "answers/results.json").read_text())
        for row in pd.read_csv(path).itertuples():
            behind = from_json(saved, f"{row.Index}/value")
            keys = [(*key, scenario) for key, ids in behind.scenarios.items() for scenario in ids]
            assert keys, (path, row)
            if row.metric in SHARES:
                number = share(SHARES[row.metric], keys)
            elif row.metric in DIFFERENCES:
                first, second = ([key for key in keys if key[3] == policy] for policy in DIFFERENCES[row.metric])
                assert len(first) == len(second) == len(keys) / 2, (path, row)
                number = share("correct", first) - share("correct", second)
            else:
                continue
            checked += 1
            if abs(number - row.value) > 1e-4:
                wrong.append((path.parent.name, row, number))
    assert not wrong, "\n".join(map(str, wrong))
    return checked


def check_scoreboard(figures, may_lack_numbers=()):
    """It has every verdict with a number, and a plain line for each of the paper's claims and controls."""
    asides = {"start_here", "benchmark", "paper_audit", "statistics", "your_model", "exercises", "robustness"}
    stated = pd.concat(pd.read_csv(p) for p in figures.glob("*/verdicts.csv") if p.parent.name not in asides)
    stated = stated[stated.claim != "This notebook"]  # it had nothing to judge, as `handoff` in smollm
    stated.claim = stated.claim.str.replace(r"^Claim \d, that (.)", lambda start: start[1].upper(), regex=True)
    board, claims = (pd.read_csv(figures / "start_here" / f"{name}.csv") for name in ("scoreboard", "claims"))
    assert set(zip(stated.claim, stated.verdict, strict=True)) <= set(zip(board.claim, board.verdict, strict=True))
    assert not {"not measured", "not executed"} & set(board.verdict)
    assert set(board.notebook[board.measured.isna()]) <= set(may_lack_numbers)
    controls = [f"G{i}" for i in range(1, 9)]
    assert list(claims.notebook) == ["Claim 1", "Claim 2", "Claim 3", *controls, "Live fork", "Router"]
    assert claims.drop(columns="measured").notna().all(axis=None)
