"""A copy of the collection that its owner may change."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat

from dangerband_core import files, paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.store import model_folder
from dangerband_core.tools.findings import PASSAGE, leave_out
from dangerband_core.tools.folders import Folder, read_mark

PARTS = (
    *("README.md", "CHANGELOG.md", "CITATION.cff", "docs/*", "notebooks/*.ipynb"),
    *("params/reported.csv", "params/rates.csv", "params/example_tasks.csv", "params/prompts/*"),
    *(f"params/{study}.yaml" for study in paths.SHIPPED_STUDIES),
    *(f"frozen_data/scenarios/{study}/**" for study in paths.SHIPPED_STUDIES),
    *("frozen_data/deliveries/*", "frozen_data/probe/**"),
)
"""The published collection, but for its answers. A user's own studies lie beside it, and stay."""
REWRITTEN = ("kernelspec", "language_info", "papermill", "execution", "findings")
"""The metadata that running a notebook sets. Any other is its owner's."""
OWN_README = """# A working copy of dangerband

These notebooks analyze another study, or other answers, than the published ones. One with no
outputs has not been executed on them. Begin with [start here](notebooks/00_start_here.ipynb).
"""


class WorkingCopy(Folder):
    """The folder of `reproduce --into`. All but the report is its owner's to edit."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "reproduce")

    def is_source(self, name: str) -> bool:
        return name != paths.REPORT

    def hash_of(self, name: str, content: bytes) -> str:
        """It leaves out what `reproduce` rewrites: outputs, and the tables that pages quote."""
        text = files.with_unix_ends(content).decode(errors="replace")
        if name.endswith(".md"):
            content = PASSAGE.sub("", text).encode()
        elif name.endswith(".ipynb"):
            with suppress(ValueError, KeyError, TypeError):  # a damaged one is hashed as it is
                content = json.dumps(_as_written(json.loads(text))).encode()
        return super().hash_of(name, content)


def _as_written(notebook: dict[str, Any]) -> list[Any]:
    """The parts of a notebook that its author writes: each cell's source, and their metadata."""
    cells = [cell for cell in notebook["cells"] if not is_injected(cell)]
    metadata = [
        [place, name, value]
        for place, part in enumerate([notebook, *cells])
        for name, value in sorted(part["metadata"].items())
        if name not in REWRITTEN and value not in ([], ["parameters"])
    ]
    return ["".join(cell["source"]) for cell in cells] + metadata


def is_injected(cell: Mapping[str, Mapping[str, list[str]]]) -> bool:
    """Whether this is the cell of parameters that papermill added."""
    return "injected-parameters" in cell["metadata"].get("tags", [])


def lay_out(target: Path, parameters: Mapping[str, str]) -> None:
    """Copy the collection. For another study or other data, no shipped result comes along."""
    wanted = {}
    for path in _published_files():
        content = _without_results(path) if parameters else path.read_bytes()
        wanted[path.relative_to(paths.SHIPPED).as_posix()] = content
    if not parameters:
        wanted[paths.REPORT] = (paths.SHIPPED / paths.REPORT).read_bytes()
    WorkingCopy(target).write(wanted, parameters)


def parameters_of(root: Path) -> dict[str, str]:
    """The study and the data that a working copy was made for. The published ones have none."""
    mark = read_mark(root)
    given = mark.parameters if mark else {}
    return {name: value for name, value in given.items() if name in ("study", "data")}


def _published_files() -> list[Path]:
    studies = (
        load_study(paths.SHIPPED / "params" / f"{name}.yaml") for name in paths.SHIPPED_STUDIES
    )
    models = {model.name for study in studies for model in study.models.values()}
    stores = (model_folder(paths.SHIPPED / "frozen_data", model) for model in sorted(models))
    found = [path for pattern in PARTS for path in files.matching(paths.SHIPPED, pattern)]
    found += [path for store in stores for path in files.matching(store, "**")]
    return [path for path in found if path.is_file()]


def _without_results(source: Path) -> bytes:
    if source.name == "README.md":
        return OWN_README.encode()
    if source.suffix != ".ipynb":
        return source.read_bytes()
    notebook = nbformat.read(source, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
    leave_out(notebook)
    return f"{nbformat.writes(notebook)}\n".encode()
