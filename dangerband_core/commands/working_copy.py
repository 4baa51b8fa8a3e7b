"""A copy of the collection that its owner may change."""

from pathlib import Path

import nbformat

from dangerband_core import paths
from dangerband_core.commands.passages import state_answer
from dangerband_core.storage import files

PARTS = ("README.md", "CITATION.cff", "notebooks/*", "params/**/*", "docs/*", "frozen_data/**/[!.]*")
OWN_README = """# A working copy of dangerband

These notebooks analyze another study, or other answers, than the published ones. One with no outputs has not
been executed on them. Begin with [start here](notebooks/00_start_here.ipynb).
"""


def lay_out(target: Path, with_results: bool) -> None:
    """Files that the user has changed are kept. Without results, no shipped output is left to be taken for theirs."""
    for source in (path for pattern in PARTS for path in paths.SHIPPED.glob(pattern)):
        copy = target / source.relative_to(paths.SHIPPED)
        if source.is_file() and not source.parent.name.startswith(".") and copy != source:
            shipped, bare = source.read_bytes(), _without_results(source)
            wanted, there = shipped if with_results else bare, copy.read_bytes() if copy.exists() else None
            # A notebook that stops short of the shipped one's end is a copy that was cut off.
            cut = there is not None and source.suffix == ".ipynb" and shipped.startswith(there)
            if there != wanted and (cut or there in (None, shipped, bare)):
                copy.parent.mkdir(parents=True, exist_ok=True)
                files.replace(copy, wanted)


def _without_results(source: Path) -> bytes:
    if source.suffix != ".ipynb":
        return OWN_README.encode() if source.name == "README.md" else source.read_bytes()
    notebook = nbformat.read(source, as_version=4)
    for cell in notebook.cells:
        cell.update({"outputs": [], "execution_count": None} if cell.cell_type == "code" else {})
    state_answer(notebook)
    return f"{nbformat.writes(notebook)}\n".encode()
