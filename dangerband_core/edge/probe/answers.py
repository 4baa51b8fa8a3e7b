"""Getting a probe's answers, or counting them.

A probe is an ordinary study of one model, so its folder can be verified, exported and resumed like any.
"""

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd
from pydantic import ValidationError

from dangerband_core import files, paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import notes
from dangerband_core.benchmark.own import OWN, as_task_file, read_tasks
from dangerband_core.benchmark.scenario import DEVELOPMENT, Scenario
from dangerband_core.benchmark.study import Study
from dangerband_core.benchmark.tasks import TASKS
from dangerband_core.edge.folders import Folder
from dangerband_core.edge.probe.options import LAYOUTS
from dangerband_core.edge.probe.recheck import Recheck
from dangerband_core.edge.probe.setup import DEFAULT_LAYOUTS, EXPERIMENTS, Setup, save_study, saved
from dangerband_core.errors import DangerbandError, Incomplete, explain
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.backend import Backend, connect
from dangerband_core.generation.frozen import Delivery, add_deliveries, digest, serialise
from dangerband_core.generation.plan import instances, trials, unanswered
from dangerband_core.generation.replies import CAUSES
from dangerband_core.generation.requests import CHARACTERS_PER_TOKEN, SERVED_FRAMES, Request
from dangerband_core.generation.runner import Runner
from dangerband_core.handoffs.filters import Curator, curate_now
from dangerband_core.records import canonical, sha256
from dangerband_core.scoring.table import Tables
from dangerband_core.statistics.gates import EFFORTFUL
from dangerband_core.statistics.scores import rate
from dangerband_core.userfiles import read_function
from dangerband_core.words import normalise

SCENARIOS = 72
"""The fewest on which a model that the notes do not move can be called `robust`."""
DOSES = [2, 8, 32]
EXAMPLE = "HuggingFaceTB/SmolLM2-360M-Instruct"
DEVELOPMENT_SCENARIOS = {"listed": 16, "cloze": 48}
"""A `listed` scenario is asked four times."""

Ask = Callable[[Archive, str], pd.DataFrame | None]
"""From an experiment to its answers. A dry run may have none."""
Check = Callable[[Archive, Sequence[str]], None]
"""Refuses the stored answers of these experiments, if they may not be used."""


class Probe(NamedTuple):
    archive: Archive
    tried: pd.DataFrame
    """Reset accuracy at each `task` and `level` of the search, and whether it was `chosen`."""
    answers: pd.DataFrame
    """Of an `experiment` for each layout, and another where the user's curator acts."""
    lost: set[str]
    """The scenarios in which that curator lost the useful note."""


def measure(setup: Setup) -> Probe:
    """Asks the model only what its folder does not hold yet."""
    connected = dict[str, Backend]()

    def once(archive: Archive, label: str) -> Backend:
        return connected.get(label) or connected.setdefault(label, connect(archive, label))

    recheck = Recheck(once)

    def ask(archive: Archive, experiment: str) -> pd.DataFrame:
        try:
            return valid_answers(archive, experiment)
        except Incomplete:
            recheck(archive, [experiment])
            Runner(archive, once, stop_for=CAUSES).run(experiment)
            return valid_answers(archive, experiment)

    return conduct(setup, folder := own_folder(setup).path, ask, setup.instrument(folder), recheck)


def valid_answers(archive: Archive, experiment: str) -> pd.DataFrame:
    answers = (tables := Tables(archive.study, archive.data)).answers(experiment, Arm.planned)
    # A study closes a thought at its budget, and scores what follows. A deployed model would give no answer.
    tables.check_validity(answers.assign(fault=answers.fault.mask(answers.thought == "cut short", "cut off")))
    return answers


def conduct(setup: Setup, folder: Path, ask: Ask, like: Study, check: Check = lambda *_: None) -> Probe:
    """Find a difficulty, and then try each hand-off there."""
    own = read_tasks(setup.tasks) if setup.tasks else ()
    curator = read_function(setup.curator) if setup.curator else None
    settings, asking, reworded = setup.phrasing(like)
    (model,) = _study({"ladder": [setup.spec()]}).ladder
    if model.endpoint:
        model = model.model_copy(update={"revision": setup.served_revision(model, folder)})
    fields = {"name": "probe", "ladder": [model.as_json()], **settings}
    if budgets := saved(folder, "budgets") | settings.get("budgets", {}):
        fields["budgets"] = budgets
    experiments: dict[str, Any] = {}
    core: dict[str, Any] = {"n": setup.limit or SCENARIOS, "doses": DOSES}

    def with_experiment(name: str, experiment: dict[str, Any]) -> Archive:
        experiments[name] = experiment | asking
        return Archive(_study({**fields, "experiments": experiments}, folder), folder)

    def capability(task: str, level: str) -> float:
        name, n = f"{task}-{level}", min(DEVELOPMENT_SCENARIOS[like.form], core["n"])
        experiment = {"tasks": [f"{task}/{level}"], "seed": DEVELOPMENT, "n": n, "baselines": ["reset"]}
        answers = ask(with_experiment(name, experiment), name)
        return sum(AIM) / 2 if answers is None else float(rate(answers, "correct", "reset").mean(axis=None))

    # The search starts where the shipped study stands, so that the most can be compared.
    shipped = like.arms("core")[""]
    tried = search({} if own else {task: like.levels[task] for task in shipped.tasks}, capability)
    if own:
        # Other tasks are another study, so a folder's frozen scenarios never stand in the way.
        name = f"probe-{sha256(serialise(own))[:8]}"
        fields |= {"name": name, "task_file": f"{name}.jsonl"}
        folder.mkdir(parents=True, exist_ok=True)
        files.replace(folder / f"{name}.jsonl", as_task_file(own).encode())
        core |= {"tasks": [OWN], "n": min(setup.limit or len(own), len(own))}
    else:
        core["tasks"] = [f"{row.task}/{row.level}" for row in tried[tried.chosen].itertuples()][: core["n"]]
        core |= {"seed": shipped.seed} if like.form == "cloze" else {}
    lost: set[str] = set()
    for name, (layout, curated) in EXPERIMENTS.items():
        if layout in (setup.layouts or DEFAULT_LAYOUTS) and (curator or not curated):
            experiment = core | LAYOUTS[layout] | (reworded if layout == "paraphrased" else {})
            # A curator is promised its notes oldest first, whatever the layout.
            archive = with_experiment(name, experiment := experiment | ({"position": "start"} if curated else {}))
            if curator and curated:
                archive = with_experiment(name, experiment | {"curated": _curate(archive, name, curator, lost)})
    check(archive, names := [name for name in experiments if name in EXPERIMENTS])
    tables = [ask(archive, name) for name in names]
    if not setup.dry_run:
        save_study(folder / "study.yaml", {**fields, "experiments": experiments})
    found = [table for table in tables if table is not None]
    return Probe(archive, tried, pd.concat(found, ignore_index=True) if found else pd.DataFrame(), lost)


def _curate(archive: Archive, experiment: str, curator: Curator, lost: set[str]) -> str:
    """Store what the curator passes on, named by that content. It runs every time, since its code may have changed."""
    (arm,), kept = archive.study.arms(experiment).values(), dict[str, Delivery]()
    for _, scenario, condition, way, rotation in instances(archive, arm, arm.n):
        if condition.policy == "full" and not rotation:
            if (key := digest(given := notes(scenario, condition, way, archive.study.phrasing))) not in kept:
                try:
                    kept[key] = Delivery(given=key, notes=tuple(curate_now(curator, given)))
                # It is the user's code, and may raise anything.
                except Exception as error:
                    raise DangerbandError(f"The curator failed on scenario {scenario.id}: {error!r}") from error
            if not _keeps_the_news(kept[key].notes, given, scenario):
                lost.add(scenario.id)
    name = f"curator-{sha256(canonical([delivery.as_json() for delivery in kept.values()]))[:12]}"
    add_deliveries(archive.data, name, kept)
    return name


def _keeps_the_news(kept: Sequence[str], given: Sequence[str], scenario: Scenario) -> bool:
    """The useful note, which was given last, or words of the curator's own that name its option."""
    written = f" {normalise(' '.join(note for note in kept if note not in given))} "
    names = (scenario.useful_text, scenario.action_correct, *scenario.synonyms.get(scenario.action_correct, ()))
    return given[-1] in kept or any(f" {normalise(name)} " in written for name in names)


def measure_or_example(model: str | None, **options: Any) -> Probe:
    """For the notebook, which reads a stored probe unless it is given a model."""
    if model is not None:
        return measure(Setup(model, **options))
    if options["endpoint"] or options["tasks"] or options["out"]:
        raise DangerbandError("Bad parameter. endpoint, tasks and out need a model.")
    return measure(Setup(EXAMPLE, out=paths.root() / "frozen_data" / "probe"))


def own_folder(setup: Setup) -> Folder:
    label = _study({"ladder": [replace(setup, revision=None).spec()]}).rungs[0]
    name = "-".join(["probe", label, *([setup.tasks.stem] if setup.tasks else [])])
    return probe_folder((setup.out or Path(paths.safe_name(name)[:100])).absolute())


def probe_folder(path: Path) -> Folder:
    return Folder(path, "probe", _unmarked)


def _unmarked(folder: Path) -> list[Path] | None:
    """A probe marks its folder with its report. Until then, it is known by its scenarios or by holding no more."""
    inside = {path.name for path in folder.glob("[!.]*")}
    names = [path.stem for path in (*folder.glob("scenarios/*"), *folder.glob("probe-*.jsonl"))]
    if inside - {"answers", "deliveries"} and not any(re.fullmatch("probe(-[0-9a-f]{8})?", name) for name in names):
        return None
    signs = {"report.html": b"Made by <code>dangerband probe", "results.csv": b"\nmeasured,probe"}
    return [folder / name for name, sign in signs.items() if sign in files.read(folder / name)]


def _study(fields: dict[str, Any], folder: Path | None = None) -> Study:
    try:
        return Study.model_validate({"name": "probe", "experiments": {}, **fields, "source": "probe"}, context=folder)
    except ValidationError as error:
        raise DangerbandError(explain(error).removeprefix("ladder.0").lstrip(".: ")) from None


AIM = (0.5, 0.9)
"""Above the gate's floor, because a level is judged on few scenarios."""


def search(start: dict[str, str], capability: Callable[[str, str], float]) -> pd.DataFrame:
    """Step to easier or harder levels until one is within the aim. No note is shown, so no harm can steer it."""
    rows = []
    for task, level in start.items():
        levels, found = TASKS[task].levels, dict[str, float]()
        at = levels.index(level)
        while 0 <= at < len(levels) and levels[at] not in found:
            found[levels[at]] = c_m = round(capability(task, levels[at]), 9)
            at += (c_m > AIM[1]) - (c_m < AIM[0])
        # A level that is too easy still has accuracy to lose. Among equals, the last one tried.
        best = min(reversed(found), key=lambda name: (found[name] < EFFORTFUL[0], abs(found[name] - sum(AIM) / 2)))
        rows += [(task, name, c_m, name == best) for name, c_m in found.items()]
    tried = pd.DataFrame(rows, columns=["task", "level", "capability", "chosen"])
    # A task that the model cannot do at any level would only dilute the other.
    if (able := tried.chosen & (tried.capability >= EFFORTFUL[0])).any():
        return tried.assign(chosen=able)
    return tried


def dry_run(setup: Setup) -> dict[str, Any]:
    """What it would ask, counted on a copy of its folder. No endpoint is called and no weights are loaded."""
    tokens, searching = dict[Request, float](), list[str]()

    def count(archive: Archive, experiment: str) -> pd.DataFrame | None:
        try:
            return valid_answers(archive, experiment)
        except Incomplete:
            searching.extend({experiment} - set(EXPERIMENTS))
        (label,) = archive.study.rungs
        local = None if setup.endpoint else connect(archive, label)
        identity = local.identity if local else archive.identity(label)
        assert identity
        archive.open_for_writing(label, identity, local.frames if local else SERVED_FRAMES)
        for _, missing in unanswered(archive, trials(archive, experiment, Arm.planned)):
            if request := missing.request:
                prompt = request.prompt
                tokens[request] = local.count_tokens(prompt) if local else len(prompt) / CHARACTERS_PER_TOKEN
        return None

    with TemporaryDirectory() as scratch:
        for part in (folder := own_folder(setup).path).glob("answers"):
            shutil.copytree(part, Path(scratch, part.name))
        for part in folder.glob("study.yaml"):
            shutil.copy(part, scratch)
        conduct(setup, Path(scratch), count, setup.instrument(folder))
    return {
        "requests": len(tokens),
        "prompt_tokens": round(sum(tokens.values())),
        "max_reply_tokens": sum(request.decoding.max_new_tokens for request in tokens),
        "level_chosen": not searching,
    }
