"""A study: a ladder of models and every experiment as data, read from a file and checked."""

import os
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from itertools import cycle, islice
from math import gcd, lcm
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from dangerband_core import paths
from dangerband_core.benchmark import multihop
from dangerband_core.benchmark.arms import CONTROL, NEIGHBORS, Arm, Count, Model, locate, spread_over_arms
from dangerband_core.benchmark.conditions import OWN_FILLERS, Handoff
from dangerband_core.benchmark.own import OWN, is_function, read_tasks
from dangerband_core.benchmark.phrasing import Form, Phrasing, read_phrasing, shipped_phrasing
from dangerband_core.benchmark.scenario import DEVELOPMENT, Scenario
from dangerband_core.benchmark.study_file import find_study, study_fields
from dangerband_core.benchmark.tasks import LEVELS, PRIMITIVES, TASKS, Slot
from dangerband_core.benchmark.ways import FREE_FORMATS, DecodingMode, Way, drawn_way, fixed_way
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.userfiles import line_of

Models = Annotated[tuple[Model, ...], BeforeValidator(lambda models, info: locate(models, info.context or ""))]


class Budgets(Record):
    """The most tokens that a model may write."""

    answer: Count = 40
    thinking: Count = 2048
    parent_note: Count = 256


class Study(Record):
    name: Name
    source: str
    """What to type to name this study."""
    extends: tuple[Name, ...] = ()
    """The studies whose scenarios and answers it takes, its parent first."""
    ladder: Annotated[Models, Field(min_length=1)]
    """Weakest first."""
    other_models: Models = ()
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    decoding: DecodingMode = "closed"
    form: Form = "listed"
    templates: tuple[str, ...] = ("listed", "handover", "plain", "record")
    prompts: Phrasing = Phrasing()
    """Templates, wordings and fillers of its own."""
    budgets: Budgets = Budgets()
    levels: dict[str, str] = {}
    candidates: dict[str, tuple[str, ...]] = {}
    """The levels that calibration tries for a task, easiest first. By default, all."""
    task_file: Path | None = None
    """The scenarios of the task `own`."""
    calibration_n: Count = 16
    experiments: Annotated[dict[Name, dict[str, Arm]], BeforeValidator(spread_over_arms)]

    @field_validator("task_file")
    @classmethod
    def _beside_the_study(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and Path(info.context or "", os.path.expanduser(path)).absolute()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        check_study(self)
        return self

    @cached_property
    def phrasing(self) -> Phrasing:
        """The shipped templates and wordings, then the working copy's, then this study's own."""
        here = Phrasing() if paths.root() == paths.SHIPPED else read_phrasing(paths.root())
        return shipped_phrasing() | here | self.prompts

    @cached_property
    def own_tasks(self) -> tuple[Scenario, ...]:
        return read_tasks(self.task_file) if self.task_file else ()

    @property
    def models(self) -> dict[str, Model]:
        return {model.label: model for model in (*self.ladder, *self.other_models)}

    @property
    def rungs(self) -> list[str]:
        return [model.label for model in self.ladder]

    @property
    def small_models(self) -> list[str]:
        """The lower half of the ladder, which must gain from the useful note."""
        return self.rungs[: max(1, len(self.ladder) // 2)]

    def label(self, model: str) -> str:
        for label, spec in self.models.items():
            if model in (label, spec.name, Path(spec.name).name):
                return label
        raise DangerbandError(f"Study {self.name} has no model {model!r}. It has {', '.join(self.models)}.")

    def arms(self, experiment: str) -> dict[str, Arm]:
        if experiment == "calibration":
            return self._calibration()
        if experiment not in self.experiments:
            known = ", ".join(self.experiments)
            raise DangerbandError(f"Study {self.name} has no experiment {experiment!r}. It has {known}.")
        return self.experiments[experiment]

    def children(self, arm: Arm, control: str = CONTROL) -> list[str]:
        """The models that answer an arm, given the control model."""
        at = self.rungs.index(control) if control in self.rungs else -2
        roles = {CONTROL: [control], NEIGHBORS: [rung for i, rung in enumerate(self.rungs) if abs(i - at) == 1]}
        return list(dict.fromkeys(model for name in arm.models or self.rungs for model in roles.get(name, [name])))

    def form_of(self, handoff: Handoff) -> Form:
        return handoff.form or ("listed" if handoff.decoding == "free" else self.form)

    def decoding_of(self, handoff: Handoff) -> DecodingMode:
        """Options that the prompt does not list are scored whole, unless the read-out is a free word."""
        if handoff.readout == "word":
            return "free"
        return "scored" if self.form_of(handoff) == "cloze" else handoff.decoding or self.decoding

    def templates_of(self, arm: Arm) -> tuple[str, ...]:
        fitting = (name for name in self.templates if self.phrasing.templates[name].form == self.form_of(arm))
        return arm.templates or tuple(fitting)

    def ways(self, arm: Arm, n: int) -> list[Way]:
        """The way in which each of an arm's first n scenarios is asked."""
        phrasing = self.phrasing
        wording = phrasing.wordings[arm.wording]
        slots = self.slots(arm, n)
        if not arm.formats:
            fixed = [
                fixed_way(name, phrasing.templates[name], wording, arm.readout, self.decoding_of(arm))
                for name in self.templates_of(arm)
            ]
            # By the scenario's own number, so that it has one template in every experiment.
            return [fixed[slot.number % len(fixed)] for slot in slots]
        pinned = wording if "wording" in arm.model_fields_set else None
        counts = len(arm.tasks), len(arm.formats)
        ways = []
        for place, slot in enumerate(slots):
            # Tasks take turns too. If the two cycles would repeat before all pairs have met, one slips.
            slip = place // lcm(*counts) % gcd(*counts)
            format = arm.formats[(place + slip) % len(arm.formats)]
            ways.append(drawn_way(phrasing.grammar, slot.id, slot.task, format, pinned))
        return ways

    def slots(self, arm: Arm, n: int) -> list[Slot]:
        """The tasks take turns, and so do a task's levels, so that any first n are balanced."""
        turns = [(task, cycle(levels)) for task, levels in map(self.task_and_levels, arm.tasks)]
        slots, taken = [], Counter[tuple[str, str]]()
        for task, levels in islice(cycle(turns), n):
            kind = task, next(levels)
            slots.append(Slot(*kind, arm.seed, taken[kind], arm.balanced and task == "counting"))
            taken[kind] += 1
        return slots

    def task_and_levels(self, entry: str) -> tuple[str, list[str]]:
        task, _, level = entry.partition("/")
        return task, (level or self.levels.get(task, "default")).split("+")

    def levels_to_try(self, task: str) -> tuple[str, ...]:
        return self.candidates.get(task) or TASKS[task].levels

    def _calibration(self) -> dict[str, Arm]:
        """Every level, on development seeds and with no stale note: just what the gate looks at."""
        return {
            f"{task}/{level}/{policy}": Arm(
                tasks=(f"{task}/{level}",),
                seed=DEVELOPMENT,
                n=self.calibration_n,
                baselines=(policy,),
                models=models,
            )
            for task in self.levels
            for level in self.levels_to_try(task)
            for policy, models in (("reset", ()), ("selective", tuple(self.small_models)))
        }


def load_study(source: str | Path) -> Study:
    """Read a study, given by its name in `params/` or as a YAML file."""
    path = find_study(source)
    try:
        return Study.model_validate({**study_fields(path), "source": str(source)}, context=path.parent)
    except ValidationError as error:
        # A rule about several fields has no place of its own, and begins its message with one.
        field = error.errors()[0]["loc"] or tuple(explain(error).partition(":")[0].split("."))
        raise DangerbandError(f"{path}: {explain(error)}, on line {line_of(path, field)}.") from None


MAX_TRIALS = 2_000_000
"""Of one experiment. A trial is one scenario under one condition for one model, in all its rotations."""
NEEDS_OPTIONS = "a free reply is chosen from a list, so `decoding: free` takes `form: listed`"


def check_study(study: Study) -> None:
    labels = [model.label for model in (*study.ladder, *study.other_models)]
    if len(set(labels)) < len(labels) or {CONTROL, NEIGHBORS, "self"} & set(labels):
        raise ValueError(f"models need distinct labels, other than 'control' and 'self': {labels}")
    if "calibration" in study.experiments:
        raise ValueError("experiments: 'calibration' is the name of `dangerband calibrate`'s own")
    tasks = {task for arms in study.experiments.values() for arm in arms.values() for task in arm.tasks}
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
        sizes = (a.planned() * len(a.baselines + a.doses) * len(a.models or study.ladder) for a in arms.values())
        if sum(sizes) > MAX_TRIALS:
            raise ValueError(f"experiments.{experiment}: scenarios × conditions × models is over {MAX_TRIALS:,}")
        for name, arm in arms.items():
            where = f"experiments.{experiment}.{name}".rstrip(".")
            for task in arm.tasks:
                _check_levels(where, *study.task_and_levels(task))
            _check_handoff(where, arm)
            _check_notes(where, arm, study.phrasing)
            if arm.formats:
                _check_drawn_way(where, arm)
            else:
                _check_fixed_way(where, arm, study)
            _check_sources(where, arm, study)
            control = [CONTROL, NEIGHBORS] * (experiment != "core" and "core" in study.experiments)
            _check_names(where, "model", arm.models, labels + control)
            _check_names(where, "model", filter(None, [arm.parent]), [*labels, "self"])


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
    if (arm.thinking or arm.curator != "none") and arm.task_names & multihop.LEVELS.keys():
        raise ValueError(f"{where}: MuSiQue and HotpotQA take no thinking and no curator, as their text is not stored")


def _check_notes(where: str, arm: Arm, phrasing: Phrasing) -> None:
    _check_names(where, "wording", [arm.wording], phrasing.wordings)
    _check_names(where, "filler", [arm.filler], dict.fromkeys([*OWN_FILLERS, *phrasing.fillers]))
    for task in sorted(arm.task_names):
        built_in = OWN_FILLERS if task in PRIMITIVES else ("stale", "correct")
        if arm.filler not in built_in and not phrasing.filler(arm.filler, task):
            raise ValueError(f"{where}: {task} has no {arm.filler} notes. Give it some under `prompts: fillers`")


def _check_drawn_way(where: str, arm: Arm) -> None:
    fixing = [name for name in ("templates", "form", "decoding", "route", "parent") if getattr(arm, name)]
    if arm.readout != "stem":
        fixing.append("readout")
    if fixing:
        raise ValueError(f"{where}: with formats, each scenario draws its way, so it takes no {fixing[0]}")


def _check_fixed_way(where: str, arm: Arm, study: Study) -> None:
    phrasing = study.phrasing
    form = study.form_of(arm)
    if arm.trailing or arm.instructed:
        raise ValueError(f"{where}: trailing and instructed take their words from the grammar, so give formats")
    if (form, arm.decoding) == ("cloze", "free"):
        raise ValueError(f"{where}: {NEEDS_OPTIONS}")
    if arm.readout != "stem" and form != "cloze":
        raise ValueError(f"{where}: the readout {arm.readout} lists no options, so it takes `form: cloze`")
    _check_names(where, "template", arm.templates, phrasing.templates)
    fitting = [name for name, template in phrasing.templates.items() if template.form == form]
    _check_names(where, f"{form} template", study.templates_of(arm), fitting)
    if not study.templates_of(arm):
        raise ValueError(f"{where}: none of the study's templates is {form}; these are: {', '.join(fitting)}")


def _check_sources(where: str, arm: Arm, study: Study) -> None:
    if OWN in arm.task_names:
        if not study.task_file:
            raise ValueError(f"{where}: the task {OWN} needs the study's task_file")
        if (wanted := sum(slot.task == OWN for slot in study.slots(arm, arm.planned()))) > len(study.own_tasks):
            raise ValueError(f"{where}: takes {wanted} scenarios, and {study.task_file} has {len(study.own_tasks)}")
    children = {*arm.models, *(study.rungs if not arm.models or arm.needs_control else ())}
    served = [label for label, model in study.models.items() if model.endpoint and label in children]
    if served and arm.formats and not set(arm.formats) <= set(FREE_FORMATS):
        raise ValueError(f"{where}: {served[0]} has an endpoint, which takes the formats {', '.join(FREE_FORMATS)}")
    if served and not arm.formats and study.decoding_of(arm) != "free":
        raise ValueError(f"{where}: {served[0]} has an endpoint, which takes `decoding: free` and the `listed` form")
    if served and arm.thinking and arm.parent:
        raise ValueError(f"{where}: {served[0]} has an endpoint, which cannot think in a live fork")
    if arm.route and (study.decoding_of(arm) == "free" or arm.task_names - set(PRIMITIVES)):
        raise ValueError(f"{where}: a route needs local weights, no free decoding, and one of {', '.join(PRIMITIVES)}")
