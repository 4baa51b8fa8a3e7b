"""The one rule for a folder that a command fills.

It must be new, empty or marked as that command's. There, what the command makes is replaced, and
what it no longer makes is removed. Nothing that a user has changed is lost.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from dangerband_core import files
from dangerband_core.errors import DangerbandError, notice
from dangerband_core.records import Record, sha256

MARK = ".dangerband.json"


class Mark(Record):
    """The file by which a command knows its own folder, and its own files there."""

    command: str
    parameters: dict[str, str] = {}
    written: dict[str, list[str]] = {}
    """The hashes that each file may have. It has two while it is being replaced."""


def read_mark(folder: Path) -> Mark | None:
    """A folder's mark, if it has one."""
    path = folder / MARK
    try:
        return Mark.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValidationError:
        raise DangerbandError(f"{path} is damaged. Name another folder.") from None


class Folder:
    """A folder of results. Opening it only checks that the command may write there."""

    def __init__(self, path: Path, command: str) -> None:
        self.path = path
        mark = read_mark(path)
        if mark is None:
            own = self.adopted() if files.matching(path, "*") else ()
            if own is not None:
                mark = Mark(command=command, written={name: [self._present(name)] for name in own})
        if mark is None or mark.command != command:
            raise DangerbandError(
                f"{path} holds files that `dangerband {command}` did not write. Name another"
                " folder."
            )
        self.mark: Mark = mark

    def adopted(self) -> Iterable[str] | None:
        """The command's own files in a folder that has no mark, or None if it is someone else's."""
        return None

    def is_source(self, name: str) -> bool:
        """Whether a file is the user's to edit, so that their version stays in its place."""
        return False

    def hash_of(self, name: str, content: bytes) -> str:
        """The hash by which a change to a file is noticed."""
        return sha256(name.encode() + files.with_unix_ends(content))[:12]

    def write(self, wanted: Mapping[str, bytes], parameters: Mapping[str, str] = {}) -> None:
        """Make the folder hold these files, in place of those that the command wrote before."""
        before = self.mark.written
        after = {name: [self.hash_of(name, content)] for name, content in wanted.items()}
        present = {name: self._present(name) for name in before | after}
        known = {name: [*before.get(name, ()), *after.get(name, ())] for name in present}
        changed = [name for name in present if present[name] not in ("", *known[name])]
        kept = [name for name in changed if self.is_source(name)]
        # A hash may leave out what depends on the parameters, as a notebook's leaves out its
        # outputs.
        current = [name for name in after if [present[name]] == after[name]]
        skipped = {*kept, *(current if self.mark.parameters == parameters else ())}

        # All is on disk before anything is replaced, so a full disk leaves the folder as it was.
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", self.path) as staging:
            new = [name for name in wanted if name not in skipped]
            staged = {name: Path(staging, str(number)) for number, name in enumerate(new)}
            for name, file in staged.items():
                file.write_bytes(wanted[name])
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            for name in sorted(set(changed) - set(kept)):
                files.set_aside(self.path / name)
            self._update_mark(written=known)
            for name, file in staged.items():
                files.move(file, self.path / name)
        for name in before.keys() - wanted.keys() - set(kept):
            self._remove(name)
        still_known = {name: before[name] for name in kept if name in before}
        self._update_mark(written=after | still_known, parameters=dict(parameters))
        if kept:
            notice(f"Kept in {self.path}, since you changed them: {', '.join(sorted(kept))}.")

    def _present(self, name: str) -> str:
        """The hash of a file as it is now, or nothing if it is not there."""
        file = self.path / name
        return self.hash_of(name, file.read_bytes()) if file.exists() else ""

    def _remove(self, name: str) -> None:
        """Remove a file, and the folders that it leaves empty."""
        (self.path / name).unlink(missing_ok=True)
        with suppress(OSError):
            for parent in Path(name).parents[:-1]:
                (self.path / parent).rmdir()

    def _update_mark(self, **fields: object) -> None:
        self.mark = self.mark.model_copy(update=fields)
        files.replace(self.path / MARK, f"{self.mark.model_dump_json()}\n".encode())
