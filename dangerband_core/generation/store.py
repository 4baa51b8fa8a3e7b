"""One model's answers: append-only JSON Lines files under a manifest."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from dangerband_core import files
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.generation.mergeable import read_json, write_json
from dangerband_core.generation.requests import Answer, Frames, Identity
from dangerband_core.records import Record, canonical, sha256

FORMAT = 1


class Seal(Record):
    """The hashes of the first `answers` lines of a file of answers."""

    answers: int
    answers_sha256: str
    prompts_sha256: str
    """The hash of the answers' keys, each of which is the hash of a prompt."""


class FrozenScenarios(Record):
    """The hash of the first lines of a file of scenarios, which may have grown since."""

    scenarios: int
    sha256: str


class Manifest(Record):
    """Whose answers a store holds, how they were made, and their hashes."""

    format: int
    identity: Identity
    frames: Frames
    runs: dict[str, dict[str, str | int]] = {}
    """Engine, device, decoding and library versions, under the id that each answer carries."""
    scenarios: dict[str, FrozenScenarios] = {}
    """The scenarios that were answered, by `study/experiment`."""
    files: dict[str, Seal] = {}


def caveats(runs: Iterable[Mapping[str, str | int]]) -> list[str]:
    """What a reader of these runs' answers should know."""
    found = []
    for run in runs:
        if "may not be greedy" in str(run.get("sampling")):
            found.append("The server takes no temperature, so decoding may not be greedy.")
        if run.get("unknown_fields") == "ignored":
            found.append(
                "The server ignores fields that it does not know, so a repetition penalty may still"
                " be on."
            )
    return list(dict.fromkeys(found))


def read_manifest(path: Path) -> Manifest:
    """A store's manifest. One of a later format is refused."""
    try:
        fields = read_json(path)
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise DangerbandError(
                f"{path} has format {fields['format']}, and this release reads {FORMAT}. Upgrade"
                " dangerband."
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise DangerbandError(f"{path} is damaged: {explain(error)}") from None
    except ValueError as error:
        raise DangerbandError(f"{path} is damaged: {error}") from None


def _read_beside(path: Path, kind: Any) -> Any:
    """A mapping that is kept beside the answers, and can be made again."""
    try:
        return TypeAdapter(kind).validate_python(read_json(path)) if path.exists() else {}
    except ValueError:
        raise DangerbandError(f"{path} is damaged. Delete it, and run the study again.") from None


_ANSWER = TypeAdapter(Answer)
_CHECK = re.compile(rb'"check":"\w{8}",')
MERGE = (
    "If a git merge did this, keep theirs under this name, and save ours beside it as another"
    " .jsonl file. Both are read."
)


def _line(row: dict[str, object]) -> bytes:
    """An answer's line, with a hash of its own that shows any edit."""
    return (canonical({**row, "check": sha256(canonical(row))[:8]}) + "\n").encode()


class _Log:
    """One answers file, as far as it has been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines = 0
        self.offset = 0
        self._answers = hashlib.sha256()
        self._prompts = hashlib.sha256()

    def seal(self) -> Seal:
        """The hashes of the lines that have been read."""
        return Seal(
            answers=self.lines,
            answers_sha256=self._answers.hexdigest(),
            prompts_sha256=self._prompts.hexdigest(),
        )

    def read_on(self, seal: Seal | None, answers: dict[str, Answer]) -> None:
        """Add to `answers` the lines written since the last call, and check them by the seal."""
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self.offset)
                for line in file:
                    if not line.endswith(b"\n"):  # a write that was interrupted, and no damage
                        break
                    size = len(line)
                    line = files.with_unix_ends(line)
                    key, answer = self._parse(line)
                    answers.setdefault(key, answer)
                    self.lines += 1
                    self.offset += size
                    self._answers.update(line)
                    self._prompts.update(key.encode())
                    if seal and self.lines == seal.answers and self.seal() != seal:
                        raise DangerbandError(
                            f"{self.path} was altered: its hash is not the manifest's. {MERGE}"
                        )
        if seal and self.lines < seal.answers:
            raise DangerbandError(
                f"{self.path} has {self.lines} answers, and its manifest lists {seal.answers}."
                f" {MERGE}"
            )

    def _parse(self, line: bytes) -> tuple[str, Answer]:
        try:
            row = from_json(line)
            check = row.pop("check")
            # Our own lines are canonical already. Spelling each again would take twice the time.
            as_written = _CHECK.sub(b"", line[:-1], count=1)
            is_whole = check == sha256(as_written)[:8] or check == sha256(canonical(row))[:8]
            if is_whole and row.pop("run"):
                return row.pop("key"), _ANSWER.validate_python(row)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise DangerbandError(
            f"{self.path}, line {self.lines + 1}: this answer was altered or damaged. {MERGE}"
        )


class AnswerStore:
    """One model's answers in one folder, by their keys, over those of any store that it inherits.

    Opening it checks every answer. Any number of processes may read and write it at once.
    """

    def __init__(self, folder: Path, inherited: "AnswerStore | None" = None) -> None:
        self.folder = folder
        self._inherited = inherited
        self.answers: dict[str, Answer] = dict(inherited.answers) if inherited else {}
        self._logs: dict[str, _Log] = {}
        self.refresh()

    @classmethod
    def create(
        cls, data: Path, identity: Identity, frames: Frames, inherited: "AnswerStore | None" = None
    ) -> "AnswerStore":
        """A model's store in a data folder. It is made if it is not there."""
        folder = store_folder(data, identity)
        with files.lock(folder):
            if not is_store(folder):
                manifest = Manifest(format=FORMAT, identity=identity, frames=frames)
                write_json(folder / "manifest.json", manifest.as_json())
        return cls(folder, inherited)

    def refresh(self) -> None:
        """Read whatever has been written since the last time."""
        # The manifest is written last and read first, so it promises no line that is not there.
        self.manifest = read_manifest(self.folder / "manifest.json")
        self.turns: dict[str, tuple[str, ...]] = _read_beside(
            self.folder / "turns.json", dict[str, tuple[str, ...]]
        )
        """The chat markup of longer conversations, by their roles."""
        self.tokens: dict[str, int] = _read_beside(self.folder / "tokens.json", dict[str, int])
        """The length of some prompts, by their keys."""
        if self._inherited:
            self.turns = self._inherited.turns | self.turns
            self.tokens = self._inherited.tokens | self.tokens
        present = [path.name for path in files.matching(self.folder, "*.jsonl")]
        for name in sorted({*self.manifest.files, *present}):
            self._log(name).read_on(self.manifest.files.get(name), self.answers)

    def append(
        self, experiment: str, answers: Mapping[str, Answer], run: dict[str, str | int]
    ) -> None:
        """Store the answers whose keys are new. When this returns, they are on disk."""
        run_id = sha256(canonical(run))[:8]
        with files.lock(self.folder):
            self.refresh()
            if run_id not in self.manifest.runs:
                self._update_manifest(runs={**self.manifest.runs, run_id: run})
            new = [key for key in answers if key not in self.answers]
            if new:
                log = self._log(f"{experiment}.jsonl")
                lines = (
                    _line({"key": key, "run": run_id, **answers[key].as_json()}) for key in new
                )
                files.append(log.path, log.offset, b"".join(lines))
                log.read_on(None, self.answers)
            seals = {name: log.seal() for name, log in self._logs.items()}
            self._update_manifest(files=self.manifest.files | seals)

    def record_scenarios(self, name: str, frozen: FrozenScenarios) -> None:
        """Note in the manifest which scenarios an experiment's answers are to."""
        with files.lock(self.folder):
            self.refresh()
            if self.manifest.scenarios.get(name) != frozen:
                self._update_manifest(scenarios={**self.manifest.scenarios, name: frozen})

    def add(self, kind: Literal["turns", "tokens"], new: Mapping[str, Any]) -> None:
        """Store more entries of `turns` or of `tokens`."""
        with files.lock(self.folder):
            self.refresh()
            getattr(self, kind).update(sorted(new.items()))
            write_json(self.folder / f"{kind}.json", getattr(self, kind))

    def _log(self, name: str) -> _Log:
        return self._logs.setdefault(name, _Log(self.folder / name))

    def _update_manifest(self, **fields: object) -> None:
        self.manifest = self.manifest.model_copy(update=fields)
        write_json(self.folder / "manifest.json", self.manifest.as_json())


def is_store(folder: Path) -> bool:
    """Whether a folder holds a store. Answers without their manifest are an error."""
    found = (folder / "manifest.json").exists()
    if not found and files.matching(folder, "*.jsonl"):
        raise DangerbandError(f"{folder} has answers but no manifest.json. Restore it.")
    return found


def store_folder(data: Path, identity: Identity) -> Path:
    """Where the answers of one revision and dtype of a model lie."""
    return model_folder(data, identity.model) / f"{identity.revision[:12]}-{identity.dtype}"


def model_folder(data: Path, model: str) -> Path:
    """Where all the stores of a model lie."""
    # No slash is kept, and no part that is only dots, so no name can lead outside `data`.
    parts = [part for part in model.replace("\\", "/").split("/") if part.strip(".")]
    name = re.sub(r'[\x00-\x1f:*?"<>|\[\]]', "-", "--".join(parts[-2:]))
    return data / "answers" / (name[-100:] or "model")
