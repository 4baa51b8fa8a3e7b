"""Finding files, and writing them in ways that survive a kill or a full disk at any moment."""

import os
from glob import glob
from pathlib import Path
from uuid import uuid4

from filelock import FileLock

from dangerband_core.errors import notice
from dangerband_core.records import sha256


def lock(folder: Path) -> FileLock:
    """The lock to hold while a folder is written. It is freed if its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def matching(folder: Path, pattern: str) -> list[Path]:
    """The matching paths under a folder, sorted, without hidden ones such as macOS's `._` files."""
    return sorted(folder / name for name in glob(pattern, root_dir=folder, recursive=True))


def with_unix_ends(content: bytes) -> bytes:
    """The content with the line ends that were hashed, which git may convert on checkout."""
    return content.replace(b"\r\n", b"\n")


def read(path: Path) -> bytes:
    """A file's content with Unix line ends, or nothing if there is no such file."""
    return with_unix_ends(path.read_bytes()) if path.exists() else b""


def replace(path: Path, content: bytes) -> None:
    """Write a whole file. Readers see the old content or the new, never a part."""
    # Windows refuses to replace a file that a spreadsheet or a PDF reader has open.
    if path.is_file() and path.read_bytes() == content:
        return
    # A name of its own, since another process may be writing the same file.
    partial = path.with_name(f".{path.name[:100]}.{uuid4().hex}.partial")
    try:
        append(partial, 0, content)
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def move(source: Path, target: Path) -> None:
    """Put one file in the place of another."""
    try:
        source.replace(target)
    except PermissionError as error:
        cause = "it cannot be replaced. If another program has it open, close it there"
        raise PermissionError(error.errno, cause, str(target)) from None


def set_aside(path: Path) -> None:
    """Keep a file's content under another name, before it is replaced or removed."""
    content = path.read_bytes()
    copy = path.with_name(f"{path.stem}-{sha256(content)[:8]}{path.suffix}")
    replace(copy, content)
    notice(f"What {path} held before is kept as {copy.name}.")


def append(path: Path, after: int, content: bytes) -> None:
    """Write after the first `after` bytes, over whatever an interrupted write left there."""
    with path.open("ab") as file:
        file.truncate(after)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
