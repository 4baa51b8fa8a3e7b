"""Where a notebook's files go. Published ones are written by the code that `reproduce` last ran, and no other."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dangerband_core import files, paths
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.notebook.parameters import Parameters, history, sets_parameters
from dangerband_core.records import sha256

RECORD = ".published"
"""In a notebook's folder: the hash of each cell that made it, and the names of its files."""
PUBLISH = "DANGERBAND_PUBLISH"
"""Set in the kernels of `reproduce`."""


def _hashes(cells: Iterable[str]) -> list[str]:
    """Parameters choose the folder, so they are no edit."""
    return [sha256(cell.strip())[:12] for cell in cells if cell.strip() and not sets_parameters(cell)]


def may_write(folder: Path) -> bool:
    """Whether this kernel has run published cells alone, and all those before the present one, in their order."""
    shipped = paths.SHIPPED / "figures" / folder.parent.name / folder.name
    record = next((path for path in (folder / RECORD, shipped / RECORD) if path.exists()), None)
    if record is None or os.environ.get(PUBLISH):
        return True
    published, ran = json.loads(record.read_bytes())["cells"], _hashes(history())
    if not ran or set(ran) - set(published):
        return False
    rest = iter(ran)
    return all(cell in rest for cell in published[: published.index(ran[-1])])


@contextmanager
def recorded(root: Path, names: Sequence[str], cells: Sequence[str]) -> Iterator[None]:
    """Around a run of these cells. Each folder that it wrote gets its record, and loses what was not made again."""

    def stamps() -> dict[Path, dict[str, tuple[int, int]]]:
        folders = (study / name for study in root.glob("figures/*") for name in names)
        return {
            folder: {
                file.relative_to(folder).as_posix(): (file.stat().st_ino, file.stat().st_mtime_ns)
                for file in folder.rglob("[!.]*")
                if file.is_file()
            }
            for folder in folders
        }

    before = stamps()
    yield
    for folder, now in stamps().items():
        if made := sorted(name for name, stamp in now.items() if before.get(folder, {}).get(name) != stamp):
            earlier = json.loads(record.read_bytes())["files"] if (record := folder / RECORD).exists() else []
            for name in (set(earlier) & set(now)) - set(made):
                (folder / name).unlink()
            files.replace(record, f"{json.dumps({'cells': _hashes(cells), 'files': made})}\n".encode())


EXPLORED, EDITED = "explored", "edited"


def study_folder(parameters: Parameters, study: Study) -> Path:
    """It holds a folder for each notebook that was run with these parameters."""
    if parameters.figures:
        return paths.writable(parameters.figures, "the parameter `figures`") / study.name
    root = paths.writable(paths.root(), "the parameter `figures`")
    changed = _changes(parameters, study) if _is_published(study.name) else ""
    return (root / EXPLORED / changed if changed else root / "figures") / study.name


def notebook_folder(parameters: Parameters, home: Path, name: str) -> Path:
    if not parameters.figures and home.parent.name == "figures" and not may_write(home / name):
        home = paths.root() / EXPLORED / EDITED / home.name
    if home.is_relative_to(paths.root() / EXPLORED):
        explored(paths.root())
    return home / name


def explored(root: Path) -> Path:
    """The folder for whatever is not published, which git ignores."""
    if not (ignore := root / EXPLORED / ".gitignore").exists():
        ignore.parent.mkdir(exist_ok=True)
        ignore.write_text("*\n")
    return ignore.parent


def is_described(parameters: Parameters, study: Study) -> bool:
    """Whether these are the study and the parameters about which the findings were written."""
    return study.name == paths.DEFAULT_STUDY and not _changes(parameters, study)


def _is_published(name: str) -> bool:
    return all((paths.SHIPPED / part).exists() for part in (f"params/{name}.yaml", f"frozen_data/scenarios/{name}"))


def _changes(parameters: Parameters, study: Study) -> str:
    """A folder name such as `n-40_seed-1`, or nothing if all is as published."""
    changed = parameters.model_dump(exclude_defaults=True, exclude={"study", "figures"})
    if paths.data_folder(parameters.data) == paths.data_folder():
        changed.pop("data", None)
    if study.source != study.name and _fields(study) != _fields(load_study(study.name)):
        changed["study"] = study.model_dump_json()
    return "_".join(f"{name}-{v if isinstance(v, int) else sha256(str(v))[:6]}" for name, v in changed.items())


def _fields(study: Study) -> dict[str, Any]:
    return study.model_dump(exclude={"source"})
