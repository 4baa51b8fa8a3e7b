"""The one rule for publishing: a notebook's files are written by the code that `reproduce` last ran, and no other."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from dangerband_core import paths
from dangerband_core.notebook import kernel
from dangerband_core.records import sha256
from dangerband_core.storage import files

RECORD = ".published"
"""In a notebook's folder: the hash of each cell that made it, and the names of its files."""
PUBLISH = "DANGERBAND_PUBLISH"
"""Set in the kernels of `reproduce`."""


def _hashes(cells: Iterable[str]) -> list[str]:
    """Parameters choose the folder, so they are no edit."""
    return [sha256(cell.strip())[:12] for cell in cells if cell.strip() and not kernel.sets_parameters(cell)]


def may_write(folder: Path) -> bool:
    """Whether this kernel has run published cells alone, and all those before the present one, in their order."""
    shipped = paths.SHIPPED / "figures" / folder.parent.name / folder.name
    record = next((path for path in (folder / RECORD, shipped / RECORD) if path.exists()), None)
    if record is None or os.environ.get(PUBLISH):
        return True
    published, ran = json.loads(record.read_bytes())["cells"], _hashes(kernel.history())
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
