"""Collects what the other notebooks saved, for the lines of `params/scoreboard.csv`. It computes nothing."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from dangerband_core import paths
from dangerband_core.notebook.results import read_table, reported, select
from dangerband_core.notebook.run import Run
from dangerband_core.notebook.tables import Cell, as_cell
from dangerband_core.statistics.estimates import KEYS
from dangerband_core.statistics.provenance import from_json

PAPER_ROLES = {"control": "Qwen3-1.7B", "strongest": "Qwen3-8B"}


def every_test(run: Run) -> pd.DataFrame:
    """A row per line of the file, with its two numbers, its verdict and whether its premise held."""
    lines, paper = pd.read_csv(paths.root() / "params" / "scoreboard.csv", keep_default_na=False), reported()
    roles = {"control": run.control_model(), "strongest": run.study.rungs[-1]}
    saved = {path.parent.name: _read(path.parent) for path in run.home.glob("*/verdicts.csv")}
    rows = []
    for _, line in lines.iterrows():
        claims = line.claim.split("|")
        claim, found = claims[0], {"measured": Cell(""), "n": "", "verdict": "not executed", "premise": ""}
        if line.notebook in saved:
            verdicts, results, behind = saved[line.notebook]
            claim = next((claim for claim in claims if claim in verdicts.index), claim)
            found |= _judged(verdicts.loc[claim]) if claim in verdicts.index else {"verdict": "not measured"}
            if (row := _number(results, line, roles)) is not None:
                found["measured"] = Cell(as_cell(row, interval=True).text, from_json(behind, f"{row.name}/value"))
        if line.get("optional") and found["verdict"] in ("not executed", "not measured"):
            continue
        rows.append(
            {
                "notebook": line["name"],
                "file": next(paths.root().glob(f"notebooks/*_{line.notebook}.ipynb")).name,
                "whose": line.get("whose", ""),
                "headline": line.short,
                "claim": re.sub(r"^Claim \d, that (.)", lambda start: start[1].upper(), claim),
                "number": line.number,
                "reported": "" if (row := _number(paper, line, PAPER_ROLES)) is None else as_cell(row, interval=False),
                **found,
            }
        )
    return pd.DataFrame(rows)


def every_caution(run: Run) -> pd.DataFrame:
    """A row per caution of the scoreboard's notebooks, in its order."""
    lines = pd.read_csv(paths.root() / "params" / "scoreboard.csv").drop_duplicates("notebook")
    saved = {line["name"]: run.home / line.notebook / "cautions.csv" for _, line in lines.iterrows()}
    rows = [(name, text) for name, path in saved.items() if path.exists() for text in read_table(path).caution]
    return pd.DataFrame(rows, columns=["notebook", "caution"])


def _read(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame, Any]:
    """A notebook's verdicts, its results, and the answers behind those."""
    texts = dict.fromkeys(("dataset", "model", "arm", "significant"), "")
    results = pd.read_csv(folder / "results.csv", dtype=dict.fromkeys(texts, str)).fillna(texts | {"dose": 0})
    results["signed"] = results.metric != "reliance"
    behind = json.loads(path.read_bytes()) if (path := folder / "answers/results.json").exists() else {"numbers": {}}
    return pd.read_csv(folder / "verdicts.csv", index_col="claim", keep_default_na=False), results, behind


def _judged(stated: pd.Series) -> dict[str, Any]:
    premise = stated.get("premise", "")
    held = "none needed" if not premise else "held for some" if " (not " in premise else "held"
    held = {"not testable": "failed", "not measured": ""}.get(stated.verdict, held)
    return {"n": int(stated.n) or "", "verdict": stated.verdict, "premise": held}


def _number(rows: pd.DataFrame, line: pd.Series, roles: dict[str, str]) -> pd.Series | None:
    """A line's model is a role, or the `first`, `last`, `lowest` or `highest` of those that have the number."""
    rows = select(rows, **{key: line[key] for key in KEYS if key not in ("dataset", "model", "arm")})
    # Studies differ in their arms and data sets, so the first that is there counts.
    for key in ("dataset",) if line.arm == "lowest" else ("arm", "dataset"):
        rows = next((found for name in line[key].split("|") if len(found := select(rows, **{key: name}))), rows[:0])
    if {line.model, line.arm} & {"lowest", "highest"}:
        rows = rows.sort_values("value", ascending=line.model != "highest", kind="stable")
    if line.model not in ("first", "last", "lowest", "highest"):
        rows = select(rows, model=roles.get(line.model, line.model))
    return None if rows.empty else rows.iloc[-1 if line.model == "last" else 0]
