"""The rules that a study's fields must meet together. Each error begins with the field at fault."""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from dangerband_core.benchmark import multihop
from dangerband_core.benchmark.arms import CONTROL, NEIGHBORS, Arm
from dangerband_core.benchmark.conditions import OWN_FILLERS
from dangerband_core.benchmark.phrasing import Phrasing
from dangerband_core.benchmark.tasks import LEVELS, PRIMITIVES, TASKS
from dangerband_core.benchmark.user_tasks import OWN, is_function
from dangerband_core.benchmark.ways import FREE_FORMATS

if TYPE_CHECKING:
    from dangerband_core.benchmark.study import Study

MAX_TRIALS = 2_000_000
"""The most that scenarios × conditions × models may come to, in one experiment."""
NEEDS_OPTIONS = "a free reply is chosen from a list, so `decoding: free` takes `form: listed`"


def check_study(study: "Study") -> None:
    """Raise a ValueError for the first rule that the study breaks."""
    labels = [model.label for model in (*study.ladder, *study.other_models)]
    if len(set(labels)) < len(labels) or {CONTROL, NEIGHBORS, "self"} & set(labels):
        raise ValueError(f"models need distinct labels, other than 'control' and 'self': {labels}")
    if "calibration" in study.experiments:
        raise ValueError("experiments: 'calibration' is the name of `dangerband calibrate`'s own")
    tasks = {
        task for arms in study.experiments.values() for arm in arms.values() for task in arm.tasks
    }
    if study.task_file and not study.extends and not tasks & {OWN, f"{OWN}/default"}:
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
        sizes = (
            a.planned() * len(a.baselines + a.doses) * len(a.models or study.ladder)
            for a in arms.values()
        )
        if sum(sizes) > MAX_TRIALS:
            raise ValueError(
                f"experiments.{experiment}: scenarios × conditions × models is over {MAX_TRIALS:,}"
            )
        can_find_control = experiment != "core" and "core" in study.experiments
        for name, arm in arms.items():
            where = f"experiments.{experiment}.{name}".rstrip(".")
            _check_arm(where, arm, study)
            if arm.needs_control and not can_find_control:
                raise ValueError(
                    f"{where}: the control model is the one that is harmed most on `core`, so it"
                    " can answer only another experiment of a study that has `core`"
                )
            _check_names(where, "model", arm.models, [*labels, CONTROL, NEIGHBORS])
            _check_names(where, "model", arm.beside_ladder, labels)
            if arm.parent:
                _check_names(where, "model", [arm.parent], [*labels, "self"])


def _check_arm(where: str, arm: Arm, study: "Study") -> None:
    for task in arm.tasks:
        _check_levels(where, *study.task_and_levels(task))
    _check_handoff(where, arm)
    _check_notes(where, arm, study.phrasing)
    if arm.formats:
        _check_drawn_way(where, arm)
    else:
        _check_fixed_way(where, arm, study)
    _check_sources(where, arm, study)


def _check_names(where: str, kind: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise ValueError(f"{where}: no {kind} {name!r}; there are {', '.join(known)}")


def _check_levels(where: str, task: str, levels: list[str]) -> None:
    if is_function(task) and levels == ["default"]:
        return
    _check_names(where, "task", [task], LEVELS)
    for level in levels:
        if level not in LEVELS[task]:
            raise ValueError(
                f"{where}: {task} needs a level among {', '.join(LEVELS[task])}, not {level!r}"
            )


def _check_handoff(where: str, arm: Arm) -> None:
    if not arm.planned():
        raise ValueError(f"{where}: with n at 0, give the size to run")
    if not (arm.baselines or arm.doses):
        raise ValueError(f"{where}: an arm needs baselines or doses")
    parents_tasks = set(PRIMITIVES) if arm.parent_note == "short" else {"aggregation"}
    if arm.parent and arm.task_names - parents_tasks:
        others = f"or with `parent_note: short` for {', '.join(PRIMITIVES)}"
        raise ValueError(f"{where}: a parent writes notes for aggregation only, {others}")
    if arm.parent and (arm.curator != "none" or arm.filler != "stale"):
        raise ValueError(f"{where}: a parent's notes take no curator and no filler")
    if arm.parent_checked and not (arm.parent and arm.parent_note == "short"):
        raise ValueError(f"{where}: parent_checked needs a parent, with `parent_note: short`")
    carriers = [arm.route, arm.curated, arm.parent, arm.curator != "none"]
    if sum(map(bool, carriers)) > 1:
        raise ValueError(f"{where}: give only one of route, curated, curator and parent")
    if arm.route and (arm.thinking or arm.position != "end" or not arm.useful):
        raise ValueError(
            f"{where}: a route has its own order of turns, and takes no position, useful or"
            " thinking"
        )
    if arm.readout != "stem" and (arm.route or arm.task_names != {"counting"}):
        raise ValueError(f"{where}: the readout {arm.readout} is for counting alone, with no route")
    if (arm.thinking or arm.curator != "none") and arm.task_names & multihop.LEVELS.keys():
        raise ValueError(
            f"{where}: MuSiQue and HotpotQA take no thinking and no curator, as their text is not"
            " stored"
        )


def _check_notes(where: str, arm: Arm, phrasing: Phrasing) -> None:
    _check_names(where, "wording", [arm.wording], phrasing.wordings)
    _check_names(where, "filler", [arm.filler], dict.fromkeys([*OWN_FILLERS, *phrasing.fillers]))
    for task in sorted(arm.task_names):
        built_in = OWN_FILLERS if task in PRIMITIVES else ("stale", "correct")
        if arm.filler not in built_in and not phrasing.filler(arm.filler, task):
            raise ValueError(
                f"{where}: {task} has no {arm.filler} notes. Give it some under `prompts: fillers`"
            )


def _check_drawn_way(where: str, arm: Arm) -> None:
    fixing = [
        name for name in ("templates", "form", "decoding", "route", "parent") if getattr(arm, name)
    ]
    if arm.readout != "stem":
        fixing.append("readout")
    if fixing:
        raise ValueError(
            f"{where}: with formats, each scenario draws its way, so it takes no {fixing[0]}"
        )


def _check_fixed_way(where: str, arm: Arm, study: "Study") -> None:
    phrasing = study.phrasing
    form = study.form_of(arm)
    if arm.trailing or arm.instructed:
        raise ValueError(
            f"{where}: trailing and instructed take their words from the grammar, so give formats"
        )
    if (form, arm.decoding) == ("cloze", "free"):
        raise ValueError(f"{where}: {NEEDS_OPTIONS}")
    if arm.readout != "stem" and form != "cloze":
        raise ValueError(
            f"{where}: the readout {arm.readout} lists no options, so it takes `form: cloze`"
        )
    _check_names(where, "template", arm.templates, phrasing.templates)
    fitting = [name for name, template in phrasing.templates.items() if template.form == form]
    _check_names(where, f"{form} template", study.templates_of(arm), fitting)
    if not study.templates_of(arm):
        raise ValueError(
            f"{where}: none of the study's templates is {form}; these are: {', '.join(fitting)}"
        )


def _check_sources(where: str, arm: Arm, study: "Study") -> None:
    if OWN in arm.task_names:
        if not study.task_file:
            raise ValueError(f"{where}: the task {OWN} needs the study's task_file")
        wanted = sum(slot.task == OWN for slot in study.slots(arm, arm.planned()))
        if wanted > len(study.own_tasks):
            raise ValueError(
                f"{where}: takes {wanted} scenarios, and {study.task_file} has"
                f" {len(study.own_tasks)}"
            )
    children = study.possible_children(arm)
    served = [
        label for label, model in study.models.items() if model.endpoint and label in children
    ]
    if served and arm.formats and not set(arm.formats) & set(FREE_FORMATS):
        raise ValueError(
            f"{where}: {served[0]} has an endpoint, which takes the formats"
            f" {', '.join(FREE_FORMATS)}"
        )
    if served and not arm.formats and study.decoding_of(arm) != "free":
        raise ValueError(
            f"{where}: {served[0]} has an endpoint, which takes `decoding: free` and the `listed`"
            " form"
        )
    if served and arm.thinking and arm.parent:
        raise ValueError(f"{where}: {served[0]} has an endpoint, which cannot think in a live fork")
    if arm.route and (study.decoding_of(arm) == "free" or arm.task_names - set(PRIMITIVES)):
        raise ValueError(
            f"{where}: a route needs local weights, no free decoding, and one of"
            f" {', '.join(PRIMITIVES)}"
        )
