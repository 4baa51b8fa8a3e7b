"""The manifest that stands beside each model's answers."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from pydantic import ValidationError

from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Record
from dangerband_core.requests import Frames, Identity
from dangerband_core.storage import mergeable

FORMAT = 1


class Seal(Record):
    """Vouches for the first `answers` lines of a file."""

    answers: int
    answers_sha256: str
    prompts_sha256: str
    """Of the answers' keys, each of which is the hash of a prompt."""


class FrozenScenarios(Record):
    """Vouches for the first lines of a scenarios file, which may have grown since."""

    scenarios: int
    sha256: str


class Manifest(Record):
    format: int
    identity: Identity
    frames: Frames
    runs: dict[str, dict[str, str | int]] = {}
    """Engine, device, decoding and library versions, under the id that each answer carries."""
    scenarios: dict[str, FrozenScenarios] = {}
    """By `study/experiment`."""
    files: dict[str, Seal] = {}


def caveats(runs: Iterable[Mapping[str, str | int]]) -> list[str]:
    """What a reader of these runs' answers should know."""
    found = []
    for run in runs:
        if "may not be greedy" in str(run.get("sampling")):
            found.append("The server takes no temperature, so decoding may not be greedy.")
        if run.get("unknown_fields") == "ignored":
            found.append("The server ignores fields that it does not know, so a repetition penalty may still be on.")
    return list(dict.fromkeys(found))


def read_manifest(path: Path) -> Manifest:
    try:
        fields = mergeable.read(path)
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise DangerbandError(
                f"{path} has format {fields['format']}, and this release reads {FORMAT}. Upgrade dangerband."
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise DangerbandError(f"{path} is damaged: {explain(error)}") from None
    except ValueError as error:
        raise DangerbandError(f"{path} is damaged: {error}") from None


def write_manifest(path: Path, manifest: Manifest) -> None:
    mergeable.write(path, manifest.as_json())
