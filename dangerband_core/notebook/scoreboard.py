"""Collects what the other notebooks saved, for the lines of `params/scoreboard.csv`. It computes nothing."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.notebook.run import Run
from dangerband_core.results import KEYS, reported, select
from dangerband_core.scoring.behind import from_json
from dangerband_core.tables import Cell, as_cell

PAPER_ROLES = {"control": "Qwen3-1.7B", "strongest": "Qwen3-8B"}


class Scoreboard(NamedTuple):
    table: pd.DataFrame
    short: pd.DataFrame
    """The lines that have a short form, for the README."""
    links: dict[str, str]
    behind: None = None
    """The first release's front page passes this on. The table's cells now carry their own answers."""


def scoreboard(run: Run) -> Scoreboard:
    lines, paper = pd.read_csv(paths.root() / "params" / "scoreboard.csv", keep_default_na=False), reported()
    roles = {"control": run.control_model(), "strongest": run.study.rungs[-1]}
    saved = {path.parent.name: _read(path.parent) for path in run.home.glob("*/verdicts.csv")}
    rows, links = [], {}
    for _, line in lines.iterrows():
        verdict, n, measured = "not executed", 0, Cell("")
        if line.notebook in saved:
            verdicts, results, behind = saved[line.notebook]
            verdict, n = verdicts.verdict.get(line.claim, "not measured"), verdicts.n.get(line.claim, 0)
            if (row := _number(results, line, roles)) is not None:
                measured = Cell(as_cell(row, interval=True).text, from_json(behind, f"{row.name}/value"))
        printed = "" if (row := _number(paper, line, PAPER_ROLES)) is None else as_cell(row, interval=False)
        claim = re.sub(r"^Claim \d, that (.)", lambda start: start[1].upper(), line.claim)
        rows.append((line["name"], claim, line.number, printed, measured, int(n) or "", verdict))
        links[line["name"]] = next(paths.root().glob(f"notebooks/*_{line.notebook}.ipynb")).name
    table = pd.DataFrame(rows, columns=["notebook", "claim", "number", "reported", "measured", "n", "verdict"])
    short = table.assign(claim=lines.short).loc[lines.short != "", ["notebook", "claim", "n", "verdict"]]
    return Scoreboard(table, short, links)


def _read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    """A notebook's verdicts, its results, and the answers behind those."""
    texts = dict.fromkeys(("dataset", "model", "arm", "significant"), "")
    results = pd.read_csv(folder / "results.csv", dtype=dict.fromkeys(texts, str)).fillna(texts | {"dose": 0})
    behind = json.loads(path.read_bytes()) if (path := folder / "answers/results.json").exists() else {"numbers": {}}
    return pd.read_csv(folder / "verdicts.csv", index_col="claim"), results, behind


def _number(rows: pd.DataFrame, line: pd.Series, roles: dict[str, str]) -> pd.Series | None:
    """A line's model is a role, or the `first` or `last` of those that have the number."""
    rows = select(rows, **{key: line[key] for key in KEYS if key != "model"})
    if line.model not in ("first", "last"):
        rows = select(rows, model=roles.get(line.model, line.model))
    return None if rows.empty else rows.iloc[-1 if line.model == "last" else 0]
