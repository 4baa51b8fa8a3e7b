"""Prose about results. Findings are held to the outputs, and pages quote saved tables."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import nbformat

from dangerband_core import files, paths
from dangerband_core.records import sha256

PASSAGE = re.compile(r"<!-- (figures/\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
FINDING = re.compile(r"<!-- finding -->\n(.*?)<!-- end -->", re.DOTALL)
_NUMBER = r"[-+]?\d+(?:,\d{3})*(?:\.\d+)?"
_FIGURE = re.compile(
    rf"(?<![\w.§-])(?>({_NUMBER})(%| points?\b)?)(?!\w)(?: \[({_NUMBER}), ({_NUMBER}|none)\])?",
)
_NO_FIGURE = re.compile(
    r"\]\([^)]*\)|\b(?:Claim|Tables?|Figure|Appendix) \d+(?: and \d+)?|(?:drawn|sha256) \w+"
)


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
    everywhere = _shown(notebook.cells)
    section: list[Any] = []
    for number, cell in enumerate(notebook.cells, 1):
        has_heading = cell.cell_type == "markdown" and re.search(r"(?m)^#+ ", cell.source)
        section = [] if has_heading else [*section, cell]
        if is_finding(cell):
            # It answers to the outputs under its own heading, or to all if there are none there.
            near = _shown(section) or everywhere
            for figure in _unshown(cell.source, near, everywhere, path.parent):
                where = f"{path.name}, cell {number}"
                yield f"{where}: the finding says {figure}, which its outputs do not show."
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
        for figure in _unshown(finding, set(), set(), page.parent):
            yield (
                f"{page.name}: a finding says {figure}, which no notebook that its line links to"
                " shows."
            )


def _figures(text: str) -> list[re.Match[str]]:
    # Both ends of a range have its unit.
    text = re.sub(r"(?<=\d)(?= to [\d.]+(%| points))", r"\1", text)
    return list(_FIGURE.finditer(_NO_FIGURE.sub(" ", text.replace("−", "-"))))


def _plain(number: str | None) -> str:
    return (number or "").lstrip("+").replace(",", "")


def _shown(cells: Iterable[Any]) -> set[str]:
    """Each number in these cells' outputs, and each number with its interval."""
    outputs = _outputs(cells)
    text = "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    )
    found = set()
    for figure in _figures(text):
        value, low, high = map(_plain, figure.group(1, 3, 4))
        found |= {f"{value}%" if figure[2] == "%" else value, low, high, f"{value} {low} {high}"}
    return found - {""}


def _unshown(text: str, near: set[str], anywhere: set[str], folder: Path) -> Iterator[str]:
    """The numbers of a finding that no output shows. A line may quote a notebook it links to."""
    for line in text.splitlines():
        linked: set[str] = set()
        for name in re.findall(r"\]\(([^)#]+\.ipynb)", line):
            if (folder / name).is_file():
                linked |= _shown(nbformat.read(folder / name, as_version=4).cells)
        for figure in _figures(line):
            # A dose or a count is often shown just once, near the top.
            is_count = figure[0].replace(",", "").isdigit()
            if not _forms(figure) & (linked | (anywhere if is_count else near)):
                yield figure[0]


def _forms(figure: re.Match[str]) -> set[str]:
    """How an output may show a number. 38% and 38 points are 0.38, and a size has either sign."""
    value, low, high = map(_plain, figure.group(1, 3, 4))
    if low:
        return {f"{value} {low} {high}"}
    forms = {value}
    if figure[2]:
        digits = len(value.partition(".")[2]) + 2
        forms = {f"{value}%", f"{float(value) / 100:.{digits}f}"}
    is_unsigned = figure[1][0].isdigit()
    return forms | {f"-{form}" for form in forms} if is_unsigned else forms
