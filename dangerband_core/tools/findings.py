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
    """A page's text, with each generated passage replaced by the file that its opening comment
    names.
    """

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
    """Its faults. A finding answers to the outputs under its own heading, or to all if there are
    none there.
    """
    everywhere, section = _shown(notebook.cells), list[Any]()
    for number, cell in enumerate(notebook.cells, 1):
        section = (
            []
            if cell.cell_type == "markdown" and re.search(r"(?m)^#+ ", cell.source)
            else [*section, cell]
        )
        if is_finding(cell):
            for figure in _unshown(
                cell.source, _shown(section) or everywhere, everywhere, path.parent
            ):
                yield (
                    f"{path.name}, cell {number}: the finding says {figure}, which its outputs do"
                    " not show."
                )

    if text := "".join(cell.source for cell in notebook.cells if is_finding(cell)):
        marks = (
            output.get("metadata", {})
            for cell in notebook.cells
            for output in cell.get("outputs", [])
        )
        now: Any = {
            "text": sha256(text)[:12],
            "verdicts": dict(mark["verdict"] for mark in marks if "verdict" in mark),
        }
        if (then := notebook.metadata.get("findings", {})).get("text") != now["text"]:
            notebook.metadata["findings"] = then = now
        for claim in sorted({*then["verdicts"], *now["verdicts"]}):
            before, after = (its["verdicts"].get(claim, "not tested") for its in (then, now))
            if before != after:
                yield (
                    f"{path.name}: revise the findings, since “{claim}” has gone from {before} to"
                    f" {after}."
                )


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
    """Each number, and each number with its interval."""
    outputs = (output for cell in cells for output in cell.get("outputs", []))
    text = "\n".join(
        output.get("text") or output.get("data", {}).get("text/plain", "") for output in outputs
    )
    found = set()
    for figure in _figures(text):
        value, low, high = map(_plain, figure.group(1, 3, 4))
        found |= {value + "%" * (figure[2] == "%"), low, high, f"{value} {low} {high}"}
    return found - {""}


def _unshown(text: str, near: set[str], anywhere: set[str], folder: Path) -> Iterator[str]:
    """A line may also quote a notebook that it links to. 38% and 38 points are 0.38, and a bare
    size has any sign.
    """
    for line in text.splitlines():
        others = [
            path
            for name in re.findall(r"\]\(([^)#]+\.ipynb)", line)
            if (path := folder / name).is_file()
        ]
        linked = _shown(cell for path in others for cell in nbformat.read(path, as_version=4).cells)
        for figure in _figures(line):
            value, low, high = map(_plain, figure.group(1, 3, 4))
            if low:
                forms = {f"{value} {low} {high}"}
            elif figure[2]:
                forms = {f"{value}%", f"{float(value) / 100:.{len(value.partition('.')[2]) + 2}f}"}
            else:
                forms = {value}
            if figure[1][0].isdigit() and not low:
                forms |= {f"-{form}" for form in forms}
            # A dose or a count is often shown just once, near the top.
            if not forms & (linked | (anywhere if figure[0].replace(",", "").isdigit() else near)):
                yield figure[0]
