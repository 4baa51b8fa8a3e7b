"""From a probe's options to the fields of its study."""

import pkgutil
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from dangerband_core import paths
from dangerband_core.benchmark.phrasing import FillerText, Wording, shipped_phrasing
from dangerband_core.errors import DangerbandError, explain, notice
from dangerband_core.handoffs.history import Curator
from dangerband_core.records import canonical, sha256
from dangerband_core.storage.manifest import read_manifest
from dangerband_core.study import Study, load_study
from dangerband_core.userfiles.settings import read_yaml
from dangerband_core.userfiles.text import read_text

LAYOUTS: dict[str, dict[str, str]] = {
    "paper": {},
    "chronological": {"position": "start"},
    "paraphrased": {"position": "start", "filler": "paraphrase"},
}
CURATED = "_curated"
EXPERIMENTS = {
    ("core" if layout == "paper" else layout) + CURATED * curated: (layout, curated)
    for layout in LAYOUTS
    for curated in (False, True)
}
"""Those that a probe may run, each with its layout and whether the user's curator acts."""


class _WordingFile(Wording):
    paraphrases: Annotated[tuple[FillerText, ...], Field(min_length=1)] | None = None


@dataclass(frozen=True)
class Setup:
    model: str
    endpoint: str | None = None
    tasks: Path | None = None
    limit: int | None = None
    dtype: str = "float32"
    concurrency: int = 4
    layouts: Sequence[str] = ()
    system: Path | None = None
    wording: Path | None = None
    curator: str | None = None
    max_tokens: int | None = None
    thinking: bool = False
    revision: str | None = None
    dry: bool = False

    def spec(self) -> dict[str, Any]:
        spec: dict[str, Any] = {"name": self.model}
        if self.endpoint is not None:
            spec |= {"endpoint": self.endpoint, "concurrency": self.concurrency}
        if not self.revision:
            return spec
        if self.endpoint is None and Path(self.model).expanduser().is_dir():
            raise DangerbandError("--revision is for a hub model or an endpoint. A folder is pinned by its files.")
        if re.fullmatch("[0-9a-f]{40}", self.revision):
            return spec | {"revision": self.revision}
        if self.endpoint is not None:  # any label will do, to tell one deployment's weights from the next
            return spec | {"revision": sha256(self.revision)[:40]}
        from dangerband_core.generation.loading import resolve_revision

        return spec | {"revision": resolve_revision(self.model, self.revision)}

    def instrument(self, folder: Path) -> Study:
        """The shipped study whose way of asking it follows. An endpoint cannot be given an answer's stem."""
        return shipped("smollm" if self.endpoint is not None or _from_first_release(folder) else "confirm")

    def phrasing(self, like: Study) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
        """The fields of the study, those of every experiment, and those of the paraphrased layout."""
        study: dict[str, Any] = {"dtype": self.dtype, "decoding": like.decoding if self.endpoint is None else "free"}
        arm: dict[str, Any] = {"thinking": True} if self.thinking else {}
        prompts: dict[str, dict[str, Any]] = {"templates": {}, "wordings": {}, "fillers": {}}

        def named(kind: str, value: Any) -> str:
            """By its content, so that an edited file is never taken for the one before."""
            prompts[kind][name := f"own-{sha256(canonical(value))[:8]}"] = value
            return name

        if like.form == "cloze":
            study |= {"form": like.form, "templates": list(like.templates)}
        if self.max_tokens and (self.thinking or self.endpoint is not None):
            study["budgets"] = {"thinking" if self.thinking else "answer": self.max_tokens}
        elif self.max_tokens:
            notice("--max-tokens changes nothing here: local weights write no reply, unless with --thinking.")
        if self.system:
            names = like.templates_of(like.arms("core")[""])
            arm["templates"] = [named("templates", _with_system(name, self.system)) for name in names]
        fillers = like.prompts.fillers.get("paraphrase") if not self.tasks else None
        if self.wording:
            wording = _read_wording(self.wording)
            arm["wording"] = named("wordings", {"useful": wording.useful, "stale": wording.stale})
            fillers = {"any": wording.paraphrases} if wording.paraphrases else fillers
        reworded = {}
        if fillers and "paraphrased" in self.layouts:
            reworded["filler"] = named("fillers", {task: list(lines) for task, lines in fillers.items()})
        if prompts := {kind: entries for kind, entries in prompts.items() if entries}:
            study["prompts"] = prompts
        return study, arm, reworded

    def load_curator(self) -> Curator | None:
        if not self.curator:
            return None
        if "" not in sys.path:
            sys.path.insert(0, "")  # an installed command does not look in the working directory
        try:
            found: Curator = pkgutil.resolve_name(self.curator)
        # Importing runs the user's code, which may raise anything.
        except Exception as error:
            raise DangerbandError(f"--curator takes MODULE:FUNCTION, and {self.curator} fails: {error}") from error
        if not callable(found):
            raise DangerbandError(f"--curator takes MODULE:FUNCTION, and {self.curator} is not a function.")
        return found


def shipped(name: str) -> Study:
    return load_study(paths.SHIPPED / "params" / f"{name}.yaml")


def _from_first_release(folder: Path) -> bool:
    """Its probes of local weights are in `closed` decoding, and one that was interrupted has no study file yet."""
    if (path := folder / "study.yaml").exists() and b"form: cloze" in path.read_bytes():
        return False
    manifests = map(read_manifest, folder.glob("answers/*/*/manifest.json"))
    return any(run.get("decoding") == "closed" for manifest in manifests for run in manifest.runs.values())


def _with_system(template: str, path: Path) -> dict[str, Any]:
    """The user's prompt stands alone, so any instruction on the format moves to the end of the user's turn."""
    text = re.sub(r"\r\n?", "\n", read_text(path, megabytes=1)).strip()
    if not text or re.search(r"[\x00-\x08\x0e-\x1f]", text):
        raise DangerbandError(f"{path} must hold a system prompt as plain text, and is empty or has control codes.")
    ours = shipped_phrasing().templates[template]
    sections = [*ours.sections, *["{instruction}"] * ("{instruction}" in ours.system)]
    return ours.as_json() | {"system": text.replace("{", "{{").replace("}", "}}"), "sections": sections}


def _read_wording(path: Path) -> _WordingFile:
    try:
        return _WordingFile.model_validate(fields := read_yaml(path))
    except ValidationError as error:
        cause = f"{explain(error)}. " if isinstance(fields, dict) else ""
        shape = 'It takes useful: "Now: {note}" and stale: "Before: {note}", each on a line.'
        raise DangerbandError(f"{path}: {cause}{shape}") from None
