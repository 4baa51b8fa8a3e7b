"""Prose about results. Findings are held to their tables, and pages quote saved tables."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dangerband_core import files, paths
from dangerband_core.records import sha256
from dangerband_core.tools.binding import faults_in

PASSAGE = re.compile(r"<!-- (figures/\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
FINDING = re.compile(r"<!-- finding -->\n(.*?)<!-- end -->", re.DOTALL)


def with_current_results(page: Path, root: Path) -> str:
    """A page's text, with each generated passage as the file that it names now has it."""

    def current(passage: re.Match[str]) -> str:
        source = root / passage[1]
        return (
            f"<!-- {passage[1]} -->\n{source.read_text('utf-8')}<!-- end -->"
            if source.exists()
            else passage[0]
        )

    return PASSAGE.sub(current, page.read_text("utf-8", "surrogateescape"))


def is_finding(cell: Any) -> bool:
    """Whether a cell is prose about the results of one run."""
    return "finding" in cell["metadata"].get("tags", [])


def leave_out(notebook: Any, only_shipped: bool = False) -> None:
    """Remove a notebook's findings: all, or only those that came with the collection."""
    notebook.cells = [
        cell
        for cell in notebook.cells
        if not is_finding(cell) or (only_shipped and cell.source not in _shipped_findings())
    ]
    if not any(map(is_finding, notebook.cells)):
        notebook.metadata.pop("findings", None)


@cache
def _shipped_findings() -> set[str]:
    notebooks = (
        json.loads(path.read_bytes()) for path in files.matching(paths.SHIPPED, "notebooks/*.ipynb")
    )
    return {
        "".join(cell["source"])
        for notebook in notebooks
        for cell in notebook["cells"]
        if is_finding(cell)
    }


def check_notebook(notebook: Any, path: Path) -> Iterator[str]:
    """A message for each finding that the notebook's outputs no longer bear out."""
    for number, cell in enumerate(notebook.cells, 1):
        if is_finding(cell):
            for fault in faults_in(cell.source, path.parent):
                yield f"{path.name}, cell {number}: {fault}"
    for change in _changed_verdicts(notebook):
        yield f"{path.name}: revise the findings, since {change}."


def _changed_verdicts(notebook: Any) -> Iterator[str]:
    """Each verdict that has changed since the findings last did.

    The notebook's metadata keeps the verdicts of that time, and this brings it up to date.
    """
    text = "".join(cell.source for cell in notebook.cells if is_finding(cell))
    if not text:
        return
    marks = (output.get("metadata", {}) for output in _outputs(notebook.cells))
    verdicts = dict(mark["verdict"] for mark in marks if "verdict" in mark)
    if notebook.metadata.get("findings", {}).get("text") != sha256(text)[:12]:
        notebook.metadata["findings"] = {"text": sha256(text)[:12], "verdicts": verdicts}
    earlier = notebook.metadata["findings"]["verdicts"]
    for claim in sorted({*earlier, *verdicts}):
        before = earlier.get(claim, "not tested")
        after = verdicts.get(claim, "not tested")
        if before != after:
            yield f"“{claim}” has gone from {before} to {after}"


def _outputs(cells: Iterable[Any]) -> Iterator[Any]:
    return (output for cell in cells for output in cell.get("outputs", []))


def check_page(page: Path) -> Iterator[str]:
    """The faults in a page's findings."""
    for finding in FINDING.findall(page.read_text("utf-8", "replace")):
        for fault in faults_in(finding, page.parent):
            yield f"{page.name}: {fault}"
