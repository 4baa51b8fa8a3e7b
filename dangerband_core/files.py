"""Two ways to write that survive a kill or a full disk at any moment."""

import os
from pathlib import Path
from uuid import uuid4

from filelock import FileLock


def lock(folder: Path) -> FileLock:
    """Held while a folder is written. The operating system frees it when its holder dies."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def with_unix_ends(content: bytes) -> bytes:
    """git may have converted them on checkout. Hashes are of the lines as they were written."""
    return content.replace(b"\r\n", b"\n")


def read(path: Path) -> bytes:
    return with_unix_ends(path.read_bytes()) if path.exists() else b""


def replace(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    # A name of its own, since another process may be writing the same file.
    partial = path.with_name(f".{path.name[:100]}.{uuid4().hex}.partial")
    try:
        append(partial, 0, content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def append(path: Path, after: int, content: bytes) -> None:
    """Write after the first `after` bytes, in place of whatever an interrupted write left there."""
    with path.open("ab") as file:
        file.truncate(after)
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
