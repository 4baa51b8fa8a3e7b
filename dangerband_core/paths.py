"""Where the collection lies, whatever the working directory."""

import re
from pathlib import Path

from dangerband_core.errors import DangerbandError

PACKAGE = Path(__file__).resolve().parent
INSTALLED = PACKAGE / "collection"
"""Where a wheel keeps its copy."""
SHIPPED = INSTALLED if INSTALLED.is_dir() else PACKAGE.parent
DEFAULT_STUDY = "confirm"
REPORT = "report.pdf"
DATA_SET_VARIABLES = {"musique": "DANGERBAND_MUSIQUE", "hotpotqa": "DANGERBAND_HOTPOTQA"}
"""The environment variables that name the user's copies."""


def root() -> Path:
    """The working copy that the current directory is in, or else the one that came with this package."""
    here = Path.cwd()
    return next(filter(is_collection, (here, *here.parents)), SHIPPED)


def is_collection(folder: Path) -> bool:
    return (folder / "params" / "reported.csv").is_file() and (folder / "notebooks").is_dir()


def data_folder(data: str | Path | None = None) -> Path:
    return Path(data).expanduser().resolve() if data else root() / "frozen_data"


def portable(path: Path) -> str:
    """Relative to the working copy if it is inside, so that a saved file names no one's machine."""
    return (path.relative_to(root()) if path.is_relative_to(root()) else path).as_posix()


def safe_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text)


def notebook_name(notebook: str | Path) -> str:
    """Without its folder, reading-order prefix and suffix."""
    return re.sub(r"^\d+_", "", Path(notebook).stem)


def writable(folder: Path, option: str) -> Path:
    """What is written inside an installed package is lost at its next upgrade."""
    if folder.is_relative_to(INSTALLED):
        raise DangerbandError(f"This is an installed copy, which is not written to. Name a folder with {option}.")
    return folder
