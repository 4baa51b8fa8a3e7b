"""One model's answers: append-only JSON Lines files under a manifest."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from dangerband_core import files
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.generation.requests import Answer, Frames, Identity
from dangerband_core.records import Record, canonical, sha256

ATTRIBUTES = b"*.json merge=union\n* text=auto eol=lf\n"


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    """For git to merge: an entry to a line, under an attribute that keeps the lines of both branches."""
    if not (attributes := path.with_name(".gitattributes")).exists():
        files.replace(attributes, ATTRIBUTES)
    files.replace(path, f"{_lines(content, depth=2)}\n".encode())


def _lines(value: Any, depth: int) -> str:
    if not (depth and isinstance(value, Mapping)):
        return json.dumps(value, ensure_ascii=False)
    # Commas lead, so that a new last entry changes no line that was there.
    entries = (f"{json.dumps(key, ensure_ascii=False)}: {_lines(item, depth - 1)}" for key, item in value.items())
    # git treats changes as one unless four lines part them, and would then mix two mappings' entries.
    return "{\n " + "\n,".join(entries) + "\n}" + "\n" * 3 * (depth == 1)


def _read_json(path: Path) -> Any:
    # Where both branches began a mapping, the merge has two first entries, and no comma between them.
    return json.loads(re.sub(rb'(?<=[]}\d])\n "', b'\n,"', files.with_unix_ends(path.read_bytes())))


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
        fields = _read_json(path)
        if isinstance(fields, dict) and fields.get("format", FORMAT) != FORMAT:
            raise DangerbandError(
                f"{path} has format {fields['format']}, and this release reads {FORMAT}. Upgrade dangerband."
            )
        return Manifest.model_validate(fields)
    except ValidationError as error:
        raise DangerbandError(f"{path} is damaged: {explain(error)}") from None
    except ValueError as error:
        raise DangerbandError(f"{path} is damaged: {error}") from None


def _read_beside(path: Path, kind: Any) -> Any:
    try:
        return TypeAdapter(kind).validate_python(_read_json(path)) if path.exists() else {}
    except ValueError:
        raise DangerbandError(f"{path} is damaged. Delete it, and run the study again.") from None


_ANSWER = TypeAdapter(Answer)
_CHECK = re.compile(rb'"check":"\w{8}",')
MERGE = (
    "If a git merge did this, keep theirs under this name, and save ours beside it as another .jsonl file. "
    "Both are read."
)


def _line(row: dict[str, object]) -> bytes:
    return (canonical({**row, "check": sha256(canonical(row))[:8]}) + "\n").encode()


class _Log:
    """One answers file, as far as it has been read."""

    def __init__(self, path: Path) -> None:
        self.path, self.lines, self.offset = path, 0, 0
        self._answers, self._prompts = hashlib.sha256(), hashlib.sha256()

    def seal(self) -> Seal:
        return Seal(
            answers=self.lines,
            answers_sha256=self._answers.hexdigest(),
            prompts_sha256=self._prompts.hexdigest(),
        )

    def read_on(self, seal: Seal | None, answers: dict[str, Answer]) -> None:
        """Add the lines written since the last call. A last line with no end is a torn write, not damage."""
        if self.path.exists():
            with self.path.open("rb") as file:
                file.seek(self.offset)
                for line in file:
                    if not line.endswith(b"\n"):
                        break
                    size, line = len(line), files.with_unix_ends(line)
                    key, answer = self._parse(line)
                    answers.setdefault(key, answer)
                    self.lines, self.offset = self.lines + 1, self.offset + size
                    self._answers.update(line)
                    self._prompts.update(key.encode())
                    if seal and self.lines == seal.answers and self.seal() != seal:
                        raise DangerbandError(f"{self.path} was altered: its hash is not the manifest's. {MERGE}")
        if seal and self.lines < seal.answers:
            raise DangerbandError(
                f"{self.path} has {self.lines} answers, and its manifest lists {seal.answers}. {MERGE}"
            )

    def _parse(self, line: bytes) -> tuple[str, Answer]:
        try:
            row = from_json(line)
            check = row.pop("check")
            # Our own lines are canonical already, and spelling each one again would double the time to open a store.
            as_written = _CHECK.sub(b"", line[:-1], count=1)
            if (check == sha256(as_written)[:8] or check == sha256(canonical(row))[:8]) and row.pop("run"):
                return row.pop("key"), _ANSWER.validate_python(row)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise DangerbandError(f"{self.path}, line {self.lines + 1}: this answer was altered or damaged. {MERGE}")


class AnswerStore:
    """Opening a store checks every answer in it. Any number of processes may read and write at once."""

    def __init__(self, folder: Path, inherited: "AnswerStore | None" = None) -> None:
        self.folder, self._inherited = folder, inherited
        self.answers: dict[str, Answer] = dict(inherited.answers) if inherited else {}
        self._logs: dict[str, _Log] = {}
        self.refresh()

    @classmethod
    def create(
        cls, data: Path, identity: Identity, frames: Frames, inherited: "AnswerStore | None" = None
    ) -> "AnswerStore":
        folder = store_folder(data, identity)
        with files.lock(folder):
            if not is_store(folder):
                manifest = Manifest(format=FORMAT, identity=identity, frames=frames)
                _write_json(folder / "manifest.json", manifest.as_json())
        return cls(folder, inherited)

    def refresh(self) -> None:
        # The manifest is written last and read first, so it never promises a line that is not there.
        self.manifest = read_manifest(self.folder / "manifest.json")
        # The chat markup of longer conversations, by their roles, and the tokens of some prompts, by their key.
        self.turns: dict[str, tuple[str, ...]] = _read_beside(self.folder / "turns.json", dict[str, tuple[str, ...]])
        self.tokens: dict[str, int] = _read_beside(self.folder / "tokens.json", dict[str, int])
        if self._inherited:
            self.turns, self.tokens = self._inherited.turns | self.turns, self._inherited.tokens | self.tokens
        for name in sorted({*self.manifest.files, *(path.name for path in self.folder.glob("*.jsonl"))}):
            self._log(name).read_on(self.manifest.files.get(name), self.answers)

    def append(self, experiment: str, answers: Mapping[str, Answer], run: dict[str, str | int]) -> None:
        """Store the answers whose keys are new. When this returns, they are on disk."""
        run_id = sha256(canonical(run))[:8]
        with files.lock(self.folder):
            self.refresh()
            if run_id not in self.manifest.runs:
                self._update_manifest(runs={**self.manifest.runs, run_id: run})
            new = [key for key in answers if key not in self.answers]
            if new:
                log = self._log(f"{experiment}.jsonl")
                lines = (_line({"key": key, "run": run_id, **answers[key].as_json()}) for key in new)
                files.append(log.path, log.offset, b"".join(lines))
                log.read_on(None, self.answers)
            self._update_manifest(files=self.manifest.files | {name: log.seal() for name, log in self._logs.items()})

    def record_scenarios(self, name: str, frozen: FrozenScenarios) -> None:
        with files.lock(self.folder):
            self.refresh()
            if self.manifest.scenarios.get(name) != frozen:
                self._update_manifest(scenarios={**self.manifest.scenarios, name: frozen})

    def add(self, kind: Literal["turns", "tokens"], new: Mapping[str, Any]) -> None:
        with files.lock(self.folder):
            self.refresh()
            getattr(self, kind).update(sorted(new.items()))
            _write_json(self.folder / f"{kind}.json", getattr(self, kind))

    def _log(self, name: str) -> _Log:
        return self._logs.setdefault(name, _Log(self.folder / name))

    def _update_manifest(self, **fields: object) -> None:
        self.manifest = self.manifest.model_copy(update=fields)
        _write_json(self.folder / "manifest.json", self.manifest.as_json())


def is_store(folder: Path) -> bool:
    found = (folder / "manifest.json").exists()
    if not found and any(folder.glob("*.jsonl")):
        raise DangerbandError(f"{folder} has answers but no manifest.json. Restore it.")
    return found


def store_folder(data: Path, identity: Identity) -> Path:
    return model_folder(data, identity.model) / f"{identity.revision[:12]}-{identity.dtype}"


def model_folder(data: Path, model: str) -> Path:
    # Only a name's last two parts are used, and never its dots alone, so none can lead outside `data`.
    parts = [part for part in model.replace("\\", "/").split("/") if part.strip(".")]
    return data / "answers" / (re.sub(r'[\x00-\x1f:*?"<>|\[\]]', "-", "--".join(parts[-2:]))[-100:] or "model")
