"""`dangerband report`: the replication report as a PDF, from the notebooks' saved tables."""

import re
from pathlib import Path

import typst

from dangerband_core import files
from dangerband_core.errors import DangerbandError
from dangerband_core.records import sha256
from dangerband_core.tools.working_copy import parameters_of

SIGN = b"Made by dangerband report"
SEAL = re.compile(rb"%sha256 ([0-9a-f]{64})\n")
"""A comment in the PDF with the hash of all the rest, by which a reader's annotations are noticed.
"""


def as_pdf(root: Path) -> bytes:
    """The report of a collection.

    It has Typst's own fonts and no clock, so its bytes do not vary.
    """
    if parameters_of(root):
        raise DangerbandError(f"The report describes the published run, and {root} holds another.")
    source = root / "docs" / "report.typ"
    try:
        pdf = typst.compile(source, root=root, ignore_system_fonts=True, timestamp=0)
    except typst.TypstError as error:
        advice = " First run: dangerband reproduce" if "file not found" in error.message else ""
        raise DangerbandError(f"docs/report.typ: {error.message}.{advice}") from None
    # Nothing points to what follows the last table of offsets, so a comment can stand there.
    body, keyword, end = pdf.rpartition(b"startxref")
    return body + f"%sha256 {sha256(pdf)}\n".encode() + keyword + end


def write_report(root: Path, out: Path) -> None:
    """Build the report. One that a reader has annotated is set aside first."""
    before = out.read_bytes() if out.exists() else b""
    if before and SIGN not in before:
        raise DangerbandError(
            f"`dangerband report` did not write {out}. Name another file with --out."
        )
    content = as_pdf(root)
    if before and SEAL.findall(before) != [sha256(SEAL.sub(b"", before)).encode()]:
        files.set_aside(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    files.replace(out, content)
