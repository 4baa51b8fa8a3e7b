"""Where the collection lies, whatever the working directory."""

from pathlib import Path

SHIPPED = Path(__file__).resolve().parent.parent


def root() -> Path:
    """The working copy that the current directory is in, or else the one that holds this package."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "params" / "reported.csv").is_file() and (folder / "notebooks").is_dir():
            return folder
    return SHIPPED


def data_folder(data: str | Path | None = None) -> Path:
    return Path(data).expanduser().resolve() if data else root() / "frozen_data"
