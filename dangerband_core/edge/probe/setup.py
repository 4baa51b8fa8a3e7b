"""From a probe's options to its study, and to the `study.yaml` that its owner may edit."""

import re
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import Field, ValidationError

from dangerband_core import files, paths
from dangerband_core.benchmark.arms import Model
from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.benchmark.phrasing import FillerText, Wording, shipped_phrasing
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.edge.probe.options import LAYOUTS, Options
from dangerband_core.errors import DangerbandError, explain, notice
from dangerband_core.generation.requests import SERVED, Identity
from dangerband_core.generation.store import read_manifest, store_folder
from dangerband_core.records import canonical, sha256
from dangerband_core.userfiles import read_text, read_yaml

DEFAULT_LAYOUTS = ("paper", "history")
CURATED = "_curated"
EXPERIMENTS = {
    ("core" if layout == "paper" else layout) + CURATED * curated: (layout, curated)
    for layout in LAYOUTS
    for curated in (False, True)
}
"""Those that a probe may run, each with its layout and whether the user's curator acts."""


class _WordingFile(Wording):
    paraphrases: Annotated[tuple[FillerText, ...], Field(min_length=1)] | None = None


class Setup(Options):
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
        if self.endpoint is not None:
            return spec
        from dangerband_core.generation.loading import resolve_revision

        return spec | {"revision": resolve_revision(self.model, self.revision)}

    def served_revision(self, model: Model, folder: Path) -> str | None:
        """A label tells one deployment's weights from the next at one URL. With none, the folder's last one holds."""
        if not self.revision:
            last = saved(folder, "ladder", 0)
            same = (last.get("name"), last.get("endpoint")) == (model.name, model.endpoint)
            return last.get("revision") if same else None
        # Answers may be stored under the label alone. They count if this URL gave them.
        alone = Identity(model=model.name, revision=sha256(self.revision)[:40], dtype=SERVED)
        runs = read_manifest(path).runs if (path := store_folder(folder, alone) / "manifest.json").exists() else {}
        if {run.get("endpoint") for run in runs.values()} == {model.endpoint}:
            return alone.revision
        return model.revision or sha256(f"{model.endpoint} {self.revision}")[:40]

    def instrument(self, folder: Path) -> Study:
        """The shipped study whose way of asking it follows.

        An endpoint is sent no stem. A user's options are listed and spelled, as scoring them whole favors the shortest.
        """
        return shipped("smollm" if self.endpoint is not None or self.tasks or _began_closed(folder) else "confirm")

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
        if fillers and "paraphrased" in (self.layouts or ()):
            reworded["filler"] = named("fillers", {task: list(lines) for task, lines in fillers.items()})
        if prompts := {kind: entries for kind, entries in prompts.items() if entries}:
            study["prompts"] = prompts
        return study, arm, reworded


def shipped(name: str) -> Study:
    return load_study(paths.SHIPPED / "params" / f"{name}.yaml")


def _began_closed(folder: Path) -> bool:
    """Whether its answers to the generated tasks are in `closed` decoding. An interrupted probe has no study file."""
    manifests = [read_manifest(path) for path in folder.glob("answers/*/*/manifest.json")]
    decodings = {run.get("decoding") for manifest in manifests for run in manifest.runs.values()}
    return "closed" in decodings and "scored" not in decodings and (folder / "scenarios" / "probe").exists()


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


OPTIONS = {*Handoff.model_fields, "templates", "seed", "baselines"}
"""They decide what the probe's own experiments ask, so there they follow its options and not the file."""


def saved(folder: Path, *field: str | int) -> dict[str, Any]:
    """A mapping in the folder's study, which holds until an option changes it."""
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return dict(reduce(getitem, field, yaml.safe_load((folder / "study.yaml").read_bytes())))
    return {}


def save_study(path: Path, study: dict[str, Any]) -> None:
    """What the file adds to this study is kept, and so is a larger n. Before anything else is lost, it is copied."""
    before = path.read_bytes() if path.exists() else b""
    try:
        old = yaml.safe_load(before)
        if old["name"] == study["name"]:
            study = _merged(_without_options(old, study), study)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        old = None
    if study == old:
        return
    if before and (before != _dump(old) or _merged(study, old) != study):
        files.replace(copy := path.with_name(f"study-{sha256(before)[:8]}.yaml"), before)
        notice(f"{path} is written again for this probe. What it held before is in {copy.name}.")
    files.replace(path, _dump(study))


def _without_options(old: Any, new: dict[str, Any]) -> Any:
    """An option that is no longer given must not stay on in the file."""

    def kept(its: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in its.items() if key in ours or key not in OPTIONS}

    ours = new["experiments"]
    experiments = {name: kept(its, ours[name]) if name in ours else its for name, its in old["experiments"].items()}
    return kept(old, new) | {"experiments": experiments}


def _merged(old: Any, new: Any, key: str = "") -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old[name], value, name) if name in old else value for name, value in new.items()}
    return max(old, new) if key == "n" and isinstance(old, int) and isinstance(new, int) else new


def _dump(study: Any) -> bytes:
    return yaml.safe_dump(study, sort_keys=False, default_flow_style=None).encode()
