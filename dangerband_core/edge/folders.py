"""The one rule for a folder that a command fills.

It must be new, empty or marked as that command's. There, only what the command wrote and nobody has changed since
is replaced, and what it no longer makes is removed.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from dangerband_core import files
from dangerband_core.errors import DangerbandError, notice
from dangerband_core.records import Record, sha256

MARK = ".dangerband.json"
Digest = Callable[[str, bytes], str]
Unmarked = Callable[[Path], Iterable[Path] | None]
"""The command's own files in a folder that it made without a mark, or None if it is no such folder."""


class Mark(Record):
    command: str
    parameters: dict[str, str] = {}
    written: dict[str, list[str]] = {}
    """The digests that each file may have: two while it is being replaced."""


def plain_digest(name: str, content: bytes) -> str:
    return sha256(name.encode() + files.with_unix_ends(content))[:12]


def read_mark(folder: Path) -> Mark | None:
    try:
        return Mark.model_validate_json(path.read_bytes()) if (path := folder / MARK).exists() else None
    except ValidationError:
        raise DangerbandError(f"{folder / MARK} is damaged. Delete it, and run this again.") from None


class Folder:
    """Opening it only checks that it may be written."""

    def __init__(self, path: Path, command: str, unmarked: Unmarked, digest: Digest = plain_digest) -> None:
        self.path, self._digest, mark = path, digest, read_mark(path)
        if mark is None and (own := unmarked(path) if any(path.glob("[!.]*")) else ()) is not None:
            names = (file.relative_to(path).as_posix() for file in own)
            mark = Mark(command=command, written={name: [self._present(name)] for name in names})
        if mark is None or mark.command != command:
            raise DangerbandError(f"{path} holds files that `dangerband {command}` did not write. Name another folder.")
        self.mark: Mark = mark

    def write(self, wanted: Mapping[str, bytes], parameters: Mapping[str, str] = {}) -> None:
        """All is on disk before anything is replaced, so a full disk leaves the folder as it was."""
        before, after = self.mark.written, {name: [self._digest(name, content)] for name, content in wanted.items()}
        present = {name: self._present(name) for name in before | after}
        kept = [name for name, its in present.items() if its not in ("", *before.get(name, ()), *after.get(name, ()))]
        # A digest may leave out what depends on the parameters, as a notebook's leaves out its outputs.
        same = self.mark.parameters == parameters
        new = [name for name in wanted if name not in kept and not (same and [present[name]] == after[name])]
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(".partial", ".", self.path) as staging:
            for number, name in enumerate(new):
                Path(staging, str(number)).write_bytes(wanted[name])
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            self._save(written={name: [*before.get(name, ()), *after.get(name, ())] for name in present})
            for number, name in enumerate(new):
                Path(staging, str(number)).replace(self.path / name)
        for name in before.keys() - wanted.keys() - set(kept):
            (self.path / name).unlink(missing_ok=True)
            with suppress(OSError):  # the first that still holds something ends it
                for parent in Path(name).parents[:-1]:
                    (self.path / parent).rmdir()
        self._save(written=after | {name: before[name] for name in kept if name in before}, parameters=dict(parameters))
        if kept:
            notice(f"Kept in {self.path}, since you changed them: {', '.join(sorted(kept))}.")

    def _present(self, name: str) -> str:
        return self._digest(name, file.read_bytes()) if (file := self.path / name).exists() else ""

    def _save(self, **fields: object) -> None:
        self.mark = self.mark.model_copy(update=fields)
        files.replace(self.path / MARK, f"{self.mark.model_dump_json()}\n".encode())
