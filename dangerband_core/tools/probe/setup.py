"""From a probe's options to the fields of its study, which asks the scenarios of `ways`."""

import json
import re
from collections.abc import Sequence
from itertools import compress, count, cycle, islice
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidationError

from dangerband_core import paths
from dangerband_core.benchmark.arms import Model, locate
from dangerband_core.benchmark.phrasing import FillerText, Wording
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.study import Budgets, Study, load_study
from dangerband_core.benchmark.user_tasks import OWN
from dangerband_core.benchmark.ways import FREE_FORMATS
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.generation.requests import SERVED, Identity
from dangerband_core.generation.scenario_files import serialize
from dangerband_core.generation.store import read_manifest, store_folder
from dangerband_core.records import canonical, sha256
from dangerband_core.tools.probe.folder import ProbeFolder
from dangerband_core.tools.probe.layouts import (
    BASELINES,
    DEFAULT_LAYOUTS,
    EVERY_HANDOFF,
    LAYOUTS,
    Tried,
)
from dangerband_core.tools.probe.options import Options
from dangerband_core.userfiles import read_text, read_yaml

SCENARIOS = 120
"""How many of the built-in scenarios a probe asks by default."""
Fields = dict[str, Any]


def published_study() -> Study:
    """The study whose `ways` a probe asks, and whose models stand beside it."""
    return load_study(paths.SHIPPED / "params" / f"{paths.DEFAULT_STUDY}.yaml")


def folder_of(options: Options) -> ProbeFolder:
    """The probe's folder, checked for being one that it may write."""
    name = f"probe-{_model(options).label}"
    if options.tasks:
        name += f"-{options.tasks.stem}"
    return ProbeFolder((options.out or Path(paths.safe_name(name)[:100])).absolute())


def handoffs_of(options: Options) -> list[Tried]:
    """The hand-offs to try. A curator always meets a history, whose stale notes are reworded."""
    layouts = set(options.layouts or DEFAULT_LAYOUTS)
    if options.curator:
        layouts.add("history")
    return [
        tried
        for tried in EVERY_HANDOFF
        if tried.layout in layouts and (options.curator or not tried.curated)
    ]


def study_fields(options: Options, folder: ProbeFolder, own_tasks: Sequence[Scenario]) -> Fields:
    """The probe's study, but for what its curator passes on.

    It extends the published study, so a model that was measured there is not asked again.
    """
    last = folder.last_study()
    budgets = Budgets().model_dump() | last.get("budgets", {})
    if options.max_tokens:
        budgets["thinking" if options.thinking else "answer"] = options.max_tokens
    fields: Fields = {
        "extends": paths.DEFAULT_STUDY,
        "name": "probe",
        "ladder": [_pinned_model(options, folder).as_json()],
        "other_models": [],
        "dtype": options.dtype,
        "budgets": budgets,
    }
    if own_tasks:
        # Other tasks are another study, so a folder's frozen scenarios never stand in the way.
        fields["name"] = f"probe-{sha256(serialize(own_tasks))[:8]}"
        fields["task_file"] = f"{fields['name']}.jsonl"
    prompts, pinned = _own_words(options)
    if prompts:
        fields["prompts"] = prompts

    shared = _scenarios(options, own_tasks) | ({"thinking": True} if options.thinking else {})
    labels = {"wording": pinned["wording"]} if pinned else {}
    experiments: Fields = {BASELINES: shared | labels | {"doses": []}}
    for tried in handoffs_of(options):
        experiment = shared | LAYOUTS[tried.layout] | labels
        if "filler" in experiment and "filler" in pinned:
            experiment["filler"] = pinned["filler"]
        if tried.experiment != BASELINES:
            experiment["baselines"] = ["reset"]
        if tried.curated:  # a curator is promised its notes oldest first, whatever the layout
            experiment["position"] = "start"
        experiments[tried.experiment] = experiment
    # As JSON, no two experiments share a list, which YAML would write as an alias.
    return fields | {"experiments": json.loads(json.dumps(experiments))}


def _scenarios(options: Options, own_tasks: Sequence[Scenario]) -> Fields:
    """The fields that say which scenarios every experiment asks, and in which formats."""
    ways = published_study().arms("ways")[""]
    is_served = options.endpoint is not None
    if own_tasks:
        formats = list(ways.formats)
        if is_served:
            # None of a user's scenarios is skipped. One whose format is free keeps it, as it would
            # for local weights, and the others take the free formats in turn.
            free = cycle(FREE_FORMATS)
            turns = formats * len(FREE_FORMATS)
            formats = [format if format in FREE_FORMATS else next(free) for format in turns]
        n = min(options.limit or len(own_tasks), len(own_tasks))
        return {
            "tasks": [OWN],
            "seed": ways.seed,
            "formats": formats,
            "compares_formats": True,
            "n": n,
        }
    # An endpoint skips the scenarios whose reply is begun, so it goes further to get as many.
    askable = (format in FREE_FORMATS or not is_served for format in cycle(ways.formats))
    places = compress(count(1), askable)
    n = next(islice(places, (options.limit or SCENARIOS) - 1, None))
    same = ways.model_dump(
        mode="json", include={"tasks", "seed", "balanced", "formats", "compares_formats"}
    )
    return same | {"n": n}


def _model(options: Options, **more: Any) -> Model:
    fields: Fields = {"name": options.model, **more}
    if options.endpoint is not None:
        fields |= {"endpoint": options.endpoint, "concurrency": options.concurrency}
    try:
        return Model.model_validate(locate([fields], ".")[0])
    except ValidationError as error:
        raise DangerbandError(explain(error)) from None


def _pinned_model(options: Options, folder: ProbeFolder) -> Model:
    """The model, with the revision under which its answers are stored."""
    model = _model(options)
    if options.revision and not model.endpoint and Path(model.name).is_dir():
        raise DangerbandError(
            "--revision is for a hub model or an endpoint. A folder is pinned by its files."
        )
    if options.revision and re.fullmatch("[0-9a-f]{40}", options.revision):
        return _model(options, revision=options.revision)
    if model.endpoint:
        return _model(options, revision=_served_revision(model, options.revision, folder))
    if not options.revision:
        return model
    from dangerband_core.generation.local.loading import resolve_revision

    return _model(options, revision=resolve_revision(model.name, options.revision))


def _served_revision(model: Model, label: str | None, folder: ProbeFolder) -> str | None:
    """The revision for a label of the weights at a URL. With no label, the folder's last holds."""
    if not label:
        last, *_ = folder.last_study().get("ladder") or [{}]
        is_same = (last.get("name"), last.get("endpoint")) == (model.name, model.endpoint)
        return last.get("revision") if is_same else None
    # Answers may be stored under the label alone. They count if this URL gave them.
    alone = Identity(model=model.name, revision=sha256(label)[:40], dtype=SERVED)
    manifest = store_folder(folder.path, alone) / "manifest.json"
    runs = read_manifest(manifest).runs.values() if manifest.exists() else []
    if {run.get("endpoint") for run in runs} == {model.endpoint}:
        return alone.revision
    return sha256(f"{model.endpoint} {label}")[:40]


class _WordingFile(Wording):
    """The file of `--wording`."""

    paraphrases: Annotated[tuple[FillerText, ...], Field(min_length=1)] | None = None


def _own_words(options: Options) -> tuple[Fields, dict[str, str]]:
    """The study's `prompts` for --system and --wording, and the names of its wording and filler."""
    prompts: Fields = {}
    names = {}
    if options.system:
        prompts["grammar"] = {"system": [_read_system_prompt(options.system)]}
    if options.wording:
        wording = _read_wording(options.wording)
        # It is named by its content, so that an edited file is never taken for the one before.
        name = f"own-{sha256(canonical(wording.as_json()))[:8]}"
        prompts["wordings"] = {name: {"useful": wording.useful, "stale": wording.stale}}
        names["wording"] = name
        if wording.paraphrases:
            prompts["fillers"] = {name: {"any": list(wording.paraphrases)}}
            names["filler"] = name
    return prompts, names


def _read_system_prompt(path: Path) -> str:
    """A file's text as a system message of the grammar, in which a brace is written twice."""
    text = re.sub(r"\r\n?", "\n", read_text(path, megabytes=1)).strip()
    if not text or re.search(r"[\x00-\x08\x0e-\x1f]", text):
        raise DangerbandError(
            f"{path} must hold a system prompt as plain text, and is empty or has control codes."
        )
    return text.replace("{", "{{").replace("}", "}}")


def _read_wording(path: Path) -> _WordingFile:
    fields = read_yaml(path)
    try:
        return _WordingFile.model_validate(fields)
    except ValidationError as error:
        cause = f"{explain(error)}. " if isinstance(fields, dict) else ""
        shape = 'It takes useful: "Now: {note}" and stale: "Before: {note}", each on a line.'
        raise DangerbandError(f"{path}: {cause}{shape}") from None
