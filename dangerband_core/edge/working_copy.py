"""A copy of the collection that its owner may change."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import nbformat

from dangerband_core import files, paths
from dangerband_core.edge.findings import PASSAGE, leave_out
from dangerband_core.edge.folders import Folder, plain_digest, read_mark

PARTS = ("README.md", "CHANGELOG.md", "CITATION.cff", "notebooks/*", "params/**/*", "docs/*", "frozen_data/**/*")
UNMARKED = Path(__file__).with_name("unmarked.txt")
"""The digest of each file that was ever laid out without a mark."""
REWRITTEN = ("kernelspec", "language_info", "papermill", "execution", "findings")
"""The metadata that running a notebook sets. Any other is its owner's."""
_ANSWER = re.compile(r"(?<=<!-- answer -->\n).*?(?=<!-- end -->)", re.DOTALL)
"""In the notebooks of an unmarked copy, `reproduce` wrote this too."""
OWN_README = """# A working copy of dangerband

These notebooks analyze another study, or other answers, than the published ones. One with no outputs has not
been executed on them. Begin with [start here](notebooks/00_start_here.ipynb).
"""


def lay_out(target: Path, parameters: Mapping[str, str]) -> None:
    """For another study or other data, no shipped output is left to be taken for theirs."""
    folder = Folder(target, "reproduce", _unmarked, digest)
    folder.mark = folder.mark.model_copy(update={"parameters": parameters_of(target)})
    read = _without_results if parameters else Path.read_bytes
    names = _parts(paths.SHIPPED) + [paths.REPORT] * (not parameters)
    folder.write({name: read(paths.SHIPPED / name) for name in names}, parameters)


def parameters_of(root: Path) -> dict[str, str]:
    """The study and data that a working copy was made for. None are given for the published ones."""
    if mark := read_mark(root):
        return mark.parameters
    for path in sorted(root.glob("notebooks/*.ipynb")) if _is_copy(root) else ():
        with suppress(ValueError, KeyError, SyntaxError):
            for cell in filter(is_injected, json.loads(path.read_bytes())["cells"]):
                given = re.findall(r"(?m)^(study|data) = (.*)", "".join(cell["source"]))
                return {name: ast.literal_eval(value) for name, value in given}
    return {}


def digest(name: str, content: bytes) -> str:
    """Without what `reproduce` itself rewrites: outputs and the tables that pages quote."""
    text = files.with_unix_ends(content).decode(errors="replace")
    if name.endswith(".md"):
        content = PASSAGE.sub("", text).encode()
    elif name.endswith(".ipynb"):
        with suppress(ValueError, KeyError, TypeError):
            notebook = json.loads(text)
            cells = [cell for cell in notebook["cells"] if not is_injected(cell)]
            sources = [_ANSWER.sub("", "".join(cell["source"])) for cell in cells]
            own = [
                [place, name, value]
                for place, part in enumerate([notebook, *cells])
                for name, value in sorted(part["metadata"].items())
                if name not in REWRITTEN and value not in ([], ["parameters"])
            ]
            content = json.dumps(sources + own).encode()
    return plain_digest(name, content)


def is_injected(cell: Mapping[str, Mapping[str, list[str]]]) -> bool:
    return "injected-parameters" in cell["metadata"].get("tags", [])


def _parts(root: Path) -> list[str]:
    found = (path.relative_to(root) for pattern in PARTS for path in sorted(root.glob(pattern)) if path.is_file())
    return [path.as_posix() for path in found if not any(part.startswith(".") for part in path.parts)]


def _is_copy(root: Path) -> bool:
    return paths.is_collection(root) and not (root / "dangerband_core").exists()


def _unmarked(root: Path) -> list[Path] | None:
    if not _is_copy(root):
        return None
    known = set(UNMARKED.read_text().split())

    def unchanged(name: str) -> bool:
        content = files.read(root / name)
        grew = name.endswith(".jsonl") and files.read(paths.SHIPPED / name).startswith(content)
        return grew or digest(name, content) in known

    return [root / name for name in _parts(root) if unchanged(name)]


def _without_results(source: Path) -> bytes:
    if source.suffix != ".ipynb":
        return OWN_README.encode() if source.name == "README.md" else source.read_bytes()
    notebook = nbformat.read(source, as_version=4)
    for cell in notebook.cells:
        cell.update({"outputs": [], "execution_count": None} if cell.cell_type == "code" else {})
    leave_out(notebook)
    return f"{nbformat.writes(notebook)}\n".encode()
