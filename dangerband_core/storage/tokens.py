"""How many tokens some of a model's prompts have, by the key of their answer."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dangerband_core.errors import DangerbandError, explain
from dangerband_core.storage import files, mergeable


def read_token_counts(folder: Path) -> dict[str, int]:
    path = folder / "tokens.json"
    try:
        return TypeAdapter(dict[str, int]).validate_python(mergeable.read(path)) if path.exists() else {}
    except ValueError as error:
        cause = explain(error) if isinstance(error, ValidationError) else error
        raise DangerbandError(f"{path} is damaged: {cause}. Delete it, and run the study again.") from None


def add_token_counts(folder: Path, counts: Mapping[str, int]) -> None:
    with files.lock(folder):
        mergeable.write(folder / "tokens.json", {**read_token_counts(folder), **dict(sorted(counts.items()))})
