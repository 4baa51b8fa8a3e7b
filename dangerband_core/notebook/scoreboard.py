"""Each notebook hands over its tests, and its rows of the scoreboard. The front page collects them."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.notebook.tables import Cell, quote, readable_label
from dangerband_core.statistics.premises import Verdict
from dangerband_core.statistics.provenance import Behind, as_json, from_json
from dangerband_core.statistics.verdicts import Finding

if TYPE_CHECKING:
    from dangerband_core.notebook.run import Run

FILE = "scoreboard.json"
BY_RULE = {"supported": "agrees", "contradicted": "differs"}


class Score(NamedTuple):
    """One of the paper's claims, as a row of the scoreboard."""

    claim: str
    number: str
    """What both sides show. `{dataset}` is that of ours."""
    reported: pd.DataFrame | float
    """Of several results, the one on our data set is shown."""
    measured: Verdict | Finding | pd.DataFrame
    """A verdict, which brings the number that it tested, or a result that has none."""
    view: str
    """`agrees`, `differs` or `cannot tell`, and why. It is a finding, so another run gets its verdict's instead."""


def tested(row: Mapping[str, Any]) -> str:
    return quote(SimpleNamespace(**{"signed": True, **row})) if row else ""


def hand_over(findings: Mapping[str, Finding], board: Iterable[Score], published: bool) -> str:
    rows: list[dict[str, Any]] = []
    behind: dict[str, Behind] = {}

    def add(row: Mapping[str, Any], **cells: Any) -> None:
        behind.update({str(len(rows)): row["answers"]} if "answers" in row else {})
        rows.append(cells | {"measured": tested(row), "n": int(row.get("n", 0)) or ""})

    for claim, finding in findings.items():
        labels = [readable_label(str(finding.tested.get(key, ""))) for key in ("dataset", "model", "against", "arm")]
        labels += [f"dose {dose}"] if (dose := finding.tested.get("dose")) else []
        where = ", ".join(label for label in labels if label not in ("", "synthetic"))
        add(finding.tested, claim=claim, verdict=finding.verdict, where=where)
    for claim, number, reported, measured, view in board:
        row: Mapping[str, Any]
        if isinstance(measured, pd.DataFrame):
            row, verdict = next(iter(measured.to_dict("records")), {}), ""
        else:
            verdict, *_, row = measured.finding if isinstance(measured, Verdict) else measured
        if isinstance(reported, pd.DataFrame):
            theirs = reported[reported.dataset == row.get("dataset")] if len(reported) > 1 else reported
            paper = quote(theirs, interval=False) if len(theirs) else ""
        else:
            paper = f"{reported:+.2f}"
        view = view if published else BY_RULE.get(verdict, "cannot tell" * bool(verdict))
        number = number.format(dataset=row.get("dataset", "no data set"))
        add(row, claim=claim, number=number, reported=paper, view=view, verdict=verdict)
    return as_json(behind, rows=rows)


def _handed(run: "Run") -> Iterator[dict[str, Any]]:
    for path in sorted(paths.root().glob("notebooks/*.ipynb")):
        if (name := paths.notebook_name(path)) != run.name and (file := Path(run.home, name, FILE)).exists():
            saved, title = json.loads(file.read_bytes()), re.search(r'"# ([^:"\\]+)', path.read_text("utf-8"))
            for i, row in enumerate(saved["rows"]):
                measured = Cell(row["measured"], from_json(saved, str(i)))
                yield row | {"notebook": title[1] if title else name, "file": path.name, "measured": measured}


def scoreboard(run: "Run") -> pd.DataFrame:
    columns = ["notebook", "file", "claim", "number", "reported", "measured", "n", "view", "verdict"]
    return pd.DataFrame([row for row in _handed(run) if "view" in row], columns=columns)


def every_test(run: "Run") -> pd.DataFrame:
    """A row for each verdict, with the interval that decided it."""
    columns = ["notebook", "file", "claim", "where", "measured", "n", "verdict"]
    return pd.DataFrame([row for row in _handed(run) if "where" in row], columns=columns)
