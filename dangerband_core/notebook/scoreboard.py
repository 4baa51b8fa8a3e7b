"""Collects what the other notebooks saved, for the lines of `params/scoreboard.csv`. It computes nothing."""

import re
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.notebook.notebook import Notebook
from dangerband_core.notebook.results import KEYS, best_printed, select
from dangerband_core.notebook.tables import Column

PAPER_ROLES = {"control": "Qwen3-1.7B", "strongest": "Qwen3-8B"}


class Scoreboard(NamedTuple):
    table: pd.DataFrame
    short: pd.DataFrame
    """The lines that have a short form, for the README."""
    links: dict[str, str]
    behind: list[dict[str, pd.Series]]


def scoreboard(nb: Notebook) -> Scoreboard:
    lines = pd.read_csv(paths.root() / "params" / "scoreboard.csv", keep_default_na=False)
    roles = {"control": nb.control_model(), "strongest": nb.study.rungs[-1]}
    rows, links, behind = [], {}, []
    folders = {name: nb.folder.with_name(name) for name in lines.notebook}
    saved = {name: _read(folder) for name, folder in folders.items() if (folder / "verdicts.csv").exists()}
    for _, line in lines.iterrows():
        verdict, n, measured = "not executed", 0, None
        if line.notebook in saved:
            verdicts, results = saved[line.notebook]
            verdict, n = verdicts.verdict.get(line.claim, "not measured"), verdicts.n.get(line.claim, 0)
            measured = _number(results.assign(notebook=line.notebook), line, roles)
        reported = _number(best_printed(select(nb.reported, metric=line.metric)), line, PAPER_ROLES)
        sides = ((reported, False), (measured, True))
        shown = ["" if row is None else Column(line.metric, ci=ci).cell(row) for row, ci in sides]
        claim = re.sub(r"^Claim \d, that (.)", lambda start: start[1].upper(), line.claim)
        rows.append((line["name"], claim, line.number, *shown, int(n) or "", verdict))
        links[line["name"]] = next(paths.root().glob(f"notebooks/*_{line.notebook}.ipynb")).name
        behind.append({} if measured is None else {"measured": measured})
    table = pd.DataFrame(rows, columns=["notebook", "claim", "number", "reported", "measured", "n", "verdict"])
    short = table.assign(claim=lines.short).loc[lines.short != "", ["notebook", "claim", "n", "verdict"]]
    return Scoreboard(table, short, links, behind)


def _read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A notebook's verdicts and results."""
    texts = dict.fromkeys(("dataset", "model", "arm", "significant"), "")
    results = pd.read_csv(folder / "results.csv", dtype=dict.fromkeys(texts, str)).fillna(texts | {"dose": 0})
    return pd.read_csv(folder / "verdicts.csv", index_col="claim"), results


def _number(rows: pd.DataFrame, line: pd.Series, roles: dict[str, str]) -> pd.Series | None:
    """A line's model is a role, or the `first` or `last` of those that have the number."""
    rows = select(rows, **{key: line[key] for key in KEYS if key != "model"})
    if line.model not in ("first", "last"):
        rows = select(rows, model=roles.get(line.model, line.model))
    return None if rows.empty else rows.iloc[-1 if line.model == "last" else 0]
