"""`dangerband report`: the replication report as a PDF. Typst reads its numbers from the notebooks' saved tables."""

from pathlib import Path

import typst

from dangerband_core import files, paths
from dangerband_core.edge.working_copy import parameters_of
from dangerband_core.errors import DangerbandError

SIGN = b"Made by dangerband report"


def as_pdf(root: Path) -> bytes:
    """With Typst's own fonts and no date, so that the same results give the same bytes."""
    if parameters_of(root):
        raise DangerbandError(f"The report describes the published run, and {root} holds another.")
    try:
        return typst.compile(root / "docs" / "report.typ", root=root, ignore_system_fonts=True, timestamp=0)
    except typst.TypstError as error:
        advice = " First run: dangerband reproduce" * ("file not found" in error.message)
        raise DangerbandError(f"docs/report.typ: {error.message}.{advice}") from None


def report(out: Path) -> None:
    if out.exists() and SIGN not in out.read_bytes():
        raise DangerbandError(f"`dangerband report` did not write {out}. Name another file with --out.")
    content = as_pdf(paths.root())
    out.parent.mkdir(parents=True, exist_ok=True)
    files.replace(out, content)
    print(f"Wrote {out}")
