"""One model's answers: append-only JSON Lines files under a manifest."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from pydantic_core import from_json

from dangerband_core.errors import DangerbandError
from dangerband_core.records import canonical, sha256
from dangerband_core.requests import Answer, Frames, Identity
from dangerband_core.storage import files
from dangerband_core.storage.manifest import FORMAT, FrozenScenarios, Manifest, Seal, read_manifest, write_manifest
from dangerband_core.storage.turns import read_turns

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
                return row.pop("key"), Answer.model_validate(row)
        except (ValueError, KeyError, TypeError, AttributeError):
            pass
        raise DangerbandError(f"{self.path}, line {self.lines + 1}: this answer was altered or damaged. {MERGE}")


class AnswerStore:
    """Opening a store checks every answer in it. Any number of processes may read and write at once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.answers: dict[str, Answer] = {}
        self._logs: dict[str, _Log] = {}
        self.refresh()

    @classmethod
    def create(cls, data: Path, identity: Identity, frames: Frames) -> "AnswerStore":
        folder = store_folder(data, identity)
        with files.lock(folder):
            if not is_store(folder):
                manifest = Manifest(format=FORMAT, identity=identity, frames=frames)
                write_manifest(folder / "manifest.json", manifest)
        return cls(folder)

    def refresh(self) -> None:
        # The manifest is written last and read first, so it never promises a line that is not there.
        self.manifest = read_manifest(self.folder / "manifest.json")
        self.turns = read_turns(self.folder)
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

    def _log(self, name: str) -> _Log:
        return self._logs.setdefault(name, _Log(self.folder / name))

    def _update_manifest(self, **fields: object) -> None:
        self.manifest = self.manifest.model_copy(update=fields)
        write_manifest(self.folder / "manifest.json", self.manifest)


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
