"""A model's chat markup for conversations other than the manifest's, by their sequence of roles."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter

from dangerband_core.errors import DangerbandError
from dangerband_core.storage import files, mergeable

Markup = dict[str, tuple[str, ...]]


def read_turns(folder: Path) -> Markup:
    path = folder / "turns.json"
    try:
        return TypeAdapter(Markup).validate_python(mergeable.read(path)) if path.exists() else {}
    except ValueError:
        raise DangerbandError(f"{path} is damaged. Delete it, and run the study again.") from None


def add_turns(folder: Path, markup: Mapping[str, tuple[str, ...]]) -> None:
    with files.lock(folder):
        mergeable.write(folder / "turns.json", {**read_turns(folder), **markup})
