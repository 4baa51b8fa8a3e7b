"""What must hold between a study's fields. Each message begins with the place of its fault."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from dangerband_core.benchmark.conditions import OWN_FILLERS
from dangerband_core.benchmark.own import OWN
from dangerband_core.benchmark.tasks import LEVELS, PRIMITIVES, TASKS
from dangerband_core.study.arms import CONTROL, NEIGHBORS, Arm

if TYPE_CHECKING:
    from dangerband_core.study.definition import Study

MAX_TRIALS = 2_000_000
"""Of one experiment. A trial is one scenario under one condition for one model, in all its rotations."""
NEEDS_OPTIONS = "a free reply is chosen from a list, so `decoding: free` takes `form: listed`"


def check_study(study: "Study") -> None:
    labels = [model.label for model in (*study.ladder, *study.other_models)]
    if len(set(labels)) < len(labels) or {CONTROL, NEIGHBORS, "self"} & set(labels):
        raise ValueError(f"models need distinct labels, other than 'control' and 'self': {labels}")
    if "calibration" in study.experiments:
        raise ValueError("experiments: 'calibration' is the name of `dangerband calibrate`'s own")
    tasks = {task for arms in study.experiments.values() for arm in arms.values() for task in arm.tasks}
    if study.task_file and not tasks & {OWN, f"{OWN}/default"}:
        raise ValueError(f"task_file: no experiment uses it. Give one `tasks: [{OWN}]`")
    _check_names("templates", "template", study.templates, study.phrasing.templates)
    if (study.form, study.decoding) == ("cloze", "free"):
        raise ValueError(f"form: {NEEDS_OPTIONS}")
    for task, level in study.levels.items():
        _check_levels("levels", task, level.split("+"))
        if task not in TASKS:
            raise ValueError(f"levels: {task} is not calibrated; name its level in each experiment")
    for task, candidates in study.candidates.items():
        _check_names("candidates", "task with a level", [task], study.levels)
        _check_levels("candidates", task, "+".join(candidates).split("+"))
    for experiment, arms in study.experiments.items():
        sizes = (a.planned() * len(a.baselines + a.doses) * len(a.models or study.ladder) for a in arms.values())
        if sum(sizes) > MAX_TRIALS:
            raise ValueError(f"experiments.{experiment}: scenarios × conditions × models is over {MAX_TRIALS:,}")
        for name, arm in arms.items():
            where = f"experiments.{experiment}.{name}".rstrip(".")
            for task in arm.tasks:
                _check_levels(where, *study.task_and_levels(task))
            _check_handoff(where, arm)
            _check_phrasing(where, arm, study)
            _check_sources(where, arm, study)
            control = [CONTROL, NEIGHBORS] * (experiment != "core" and "core" in study.experiments)
            _check_names(where, "model", arm.models, labels + control)
            _check_names(where, "model", filter(None, [arm.parent]), [*labels, "self"])


def _check_names(where: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: no {kind} {name!r}; there are {', '.join(known)}")


def _check_levels(where: str, task: str, levels: list[str]) -> None:
    _check_names(where, "task", [task], LEVELS)
    for level in levels:
        if level not in LEVELS[task]:
            raise ValueError(f"{where}: {task} needs a level among {', '.join(LEVELS[task])}, not {level!r}")


def _check_handoff(where: str, arm: Arm) -> None:
    if not arm.planned():
        raise ValueError(f"{where}: with n at 0, give the size to run")
    if not (arm.baselines or arm.doses):
        raise ValueError(f"{where}: an arm needs baselines or doses")
    if arm.parent and (arm.task_names - {*(PRIMITIVES if arm.parent_note == "short" else ["aggregation"])}):
        others = f"or with `parent_note: short` for {', '.join(PRIMITIVES)}"
        raise ValueError(f"{where}: a parent writes notes for aggregation only, {others}")
    if arm.parent and (arm.curator != "none" or arm.filler != "stale"):
        raise ValueError(f"{where}: a parent's notes take no curator and no filler")
    if arm.parent_checked and not (arm.parent and arm.parent_note == "short"):
        raise ValueError(f"{where}: parent_checked needs a parent, with `parent_note: short`")
    if (arm.route or arm.curated) and (arm.parent or arm.curator != "none" or (arm.route and arm.curated)):
        raise ValueError(f"{where}: give only one of route, curated, curator and parent")
    if arm.route and (arm.thinking or arm.position != "end" or not arm.useful):
        raise ValueError(f"{where}: a route has its own order of turns, and takes no position, useful or thinking")
    if arm.readout != "stem" and (arm.route or arm.task_names != {"counting"}):
        raise ValueError(f"{where}: the readout {arm.readout} is for counting alone, with no route")
    if (arm.thinking or arm.curator != "none") and arm.task_names - {*TASKS, OWN}:
        raise ValueError(f"{where}: MuSiQue and HotpotQA take no thinking and no curator, as their text is not stored")


def _check_phrasing(where: str, arm: Arm, study: "Study") -> None:
    phrasing, form = study.phrasing, study.form_of(arm)
    _check_names(where, "wording", [arm.wording], phrasing.wordings)
    _check_names(where, "filler", [arm.filler], dict.fromkeys([*OWN_FILLERS, *phrasing.fillers]))
    for task in sorted(arm.task_names):
        built_in = OWN_FILLERS if task in PRIMITIVES else ("stale", "correct")
        if arm.filler not in built_in and not phrasing.filler(arm.filler, task):
            raise ValueError(f"{where}: {task} has no {arm.filler} notes. Give it some under `prompts: fillers`")
    if (form, arm.decoding) == ("cloze", "free"):
        raise ValueError(f"{where}: {NEEDS_OPTIONS}")
    if arm.readout != "stem" and form != "cloze":
        raise ValueError(f"{where}: the readout {arm.readout} lists no options, so it takes `form: cloze`")
    _check_names(where, "template", arm.templates, phrasing.templates)
    fitting = [name for name, template in phrasing.templates.items() if template.form == form]
    _check_names(where, f"{form} template", study.templates_of(arm), fitting)
    if not study.templates_of(arm):
        raise ValueError(f"{where}: none of the study's templates is {form}; these are: {', '.join(fitting)}")


def _check_sources(where: str, arm: Arm, study: "Study") -> None:
    if OWN in arm.task_names:
        if not study.task_file:
            raise ValueError(f"{where}: the task {OWN} needs the study's task_file")
        if (wanted := sum(slot.task == OWN for slot in study.slots(arm, arm.planned()))) > len(study.own_tasks):
            raise ValueError(f"{where}: takes {wanted} scenarios, and {study.task_file} has {len(study.own_tasks)}")
    children = {*arm.models, *(study.rungs if not arm.models or arm.needs_control else ())}
    served = [label for label, model in study.models.items() if model.endpoint and label in children]
    if served and study.decoding_of(arm) != "free":
        raise ValueError(f"{where}: {served[0]} has an endpoint, which takes `decoding: free` and the `listed` form")
    if served and arm.thinking and arm.parent:
        raise ValueError(f"{where}: {served[0]} has an endpoint, which cannot think in a live fork")
    if arm.route and (study.decoding_of(arm) == "free" or arm.task_names - set(PRIMITIVES)):
        raise ValueError(f"{where}: a route needs local weights, no free decoding, and one of {', '.join(PRIMITIVES)}")
