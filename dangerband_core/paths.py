"""Where the collection lies, whatever the working directory."""

import re
from pathlib import Path

from dangerband_core.errors import DangerbandError

PACKAGE = Path(__file__).resolve().parent
INSTALLED = PACKAGE / "collection"
"""Where a wheel keeps its copy of the collection."""
SHIPPED = INSTALLED if INSTALLED.is_dir() else PACKAGE.parent
DEFAULT_STUDY = "confirm"
SHIPPED_STUDIES = ("confirm", "smollm", "qwen3")
REPORT = "report.pdf"
DATA_SET_VARIABLES = {"musique": "DANGERBAND_MUSIQUE", "hotpotqa": "DANGERBAND_HOTPOTQA"}
"""The environment variables that name the user's copies."""


def root() -> Path:
    """The working copy around the current directory, or else the one in this package."""
    here = Path.cwd()
    return next(filter(is_collection, (here, *here.parents)), SHIPPED)


def is_collection(folder: Path) -> bool:
    """Whether a folder is a clone or a working copy of the collection."""
    return (folder / "params" / "reported.csv").is_file() and (folder / "notebooks").is_dir()


def data_folder(data: str | Path | None = None) -> Path:
    """The folder of answers that was given, or else the collection's own."""
    return Path(data).expanduser().resolve() if data else root() / "frozen_data"


def portable(path: Path) -> str:
    """A path as it is saved: relative if it lies in the working copy, so it names no machine."""
    return (path.relative_to(root()) if path.is_relative_to(root()) else path).as_posix()


def safe_name(text: str) -> str:
    """The text as a file's name."""
    return re.sub(r"[^\w.-]+", "-", text)


def notebook_name(notebook: str | Path) -> str:
    """A notebook's name, without its folder, reading-order prefix and suffix."""
    return re.sub(r"^\d+_", "", Path(notebook).stem)


def writable(folder: Path, option: str) -> Path:
    """The folder, unless it lies in an installed package, whose next upgrade would erase it."""
    if folder.is_relative_to(INSTALLED):
        raise DangerbandError(
            f"This is an installed copy, which is not written to. Name a folder with {option}."
        )
    return folder
