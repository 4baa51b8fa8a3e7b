"""How many tokens some of a model's prompts have, by the key of their answer."""

import json
from collections.abc import Mapping
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from dangerband_core.errors import DangerbandError, explain
from dangerband_core.storage import files


def read_token_counts(folder: Path) -> dict[str, int]:
    path = folder / "tokens.json"
    try:
        return TypeAdapter(dict[str, int]).validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError as error:
        raise DangerbandError(f"{path} is damaged: {explain(error)}. Delete it, and run the study again.") from None


def add_token_counts(folder: Path, counts: Mapping[str, int]) -> None:
    with files.lock(folder):
        merged = json.dumps({**read_token_counts(folder), **counts}, indent=0, sort_keys=True)
        files.replace(folder / "tokens.json", f"{merged}\n".encode())
