"""A study: a ladder of models and every experiment as data, read from a file and checked."""

import os
from collections import Counter
from functools import cached_property
from itertools import cycle, islice
from math import gcd, lcm
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from dangerband_core import paths
from dangerband_core.benchmark.arms import (
    CONTROL,
    NEIGHBORS,
    Arm,
    Count,
    Model,
    locate,
    spread_over_arms,
)
from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.benchmark.phrasing import Form, Phrasing, read_phrasing, shipped_phrasing
from dangerband_core.benchmark.scenario import DEVELOPMENT, Scenario
from dangerband_core.benchmark.study_checks import check_study
from dangerband_core.benchmark.study_file import find_study, study_fields
from dangerband_core.benchmark.tasks import TASKS, Slot
from dangerband_core.benchmark.user_tasks import read_tasks
from dangerband_core.benchmark.ways import FREE_FORMATS, DecodingMode, Way, drawn_way, fixed_way
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.userfiles import line_of

Models = Annotated[
    tuple[Model, ...], BeforeValidator(lambda models, info: locate(models, info.context or ""))
]


class Budgets(Record):
    """The most tokens that a model may write."""

    answer: Count = 40
    thinking: Count = 2048
    parent_note: Count = 256


class Study(Record):
    """The models, settings and experiments of one file. docs/studies.md describes each field."""

    name: Name
    source: str
    """What to type to name this study."""
    extends: tuple[Name, ...] = ()
    """The studies whose scenarios and answers it takes, its parent first."""
    files: Annotated[tuple[Path, ...], Field(exclude=True)] = ()
    """Its own file, and then those of the studies that it extends."""
    ladder: Annotated[Models, Field(min_length=1)]
    """The models that are compared by capability, weakest first."""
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
    """The file with the scenarios of the task `own`."""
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
        """The scenarios in its task file."""
        return read_tasks(self.task_file) if self.task_file else ()

    @property
    def is_shipped(self) -> bool:
        """Whether it is one of the collection's own studies, whose answers are public."""
        known = [paths.root() / "params" / f"{name}.yaml" for name in paths.SHIPPED_STUDIES]
        return bool(self.files) and self.files[0].resolve() in known

    @property
    def models(self) -> dict[str, Model]:
        """All its models by their labels, the ladder first."""
        return {model.label: model for model in (*self.ladder, *self.other_models)}

    @property
    def rungs(self) -> list[str]:
        """The labels of the ladder's models."""
        return [model.label for model in self.ladder]

    @property
    def small_models(self) -> list[str]:
        """The lower half of the ladder, which must gain from the useful note."""
        return self.rungs[: max(1, len(self.ladder) // 2)]

    def label(self, model: str) -> str:
        """The label of a model that is given by its label or its name."""
        for label, spec in self.models.items():
            if model in (label, spec.name, Path(spec.name).name):
                return label
        raise DangerbandError(
            f"Study {self.name} has no model {model!r}. It has {', '.join(self.models)}."
        )

    def arms(self, experiment: str) -> dict[str, Arm]:
        """An experiment's arms, by name. The only arm of a simple experiment has an empty name."""
        if experiment == "calibration":
            return self._calibration()
        if experiment not in self.experiments:
            known = ", ".join(self.experiments)
            raise DangerbandError(
                f"Study {self.name} has no experiment {experiment!r}. It has {known}."
            )
        return self.experiments[experiment]

    def children(self, arm: Arm, control: str = CONTROL) -> list[str]:
        """The models that answer an arm, given the control model."""
        roles = {CONTROL: [control], NEIGHBORS: self._neighbors(control)}
        names = [*(arm.models or self.rungs), *arm.beside_ladder]
        labels = (label for name in names for label in roles.get(name, [name]))
        return list(dict.fromkeys(labels))

    def possible_children(self, arm: Arm) -> set[str]:
        """The models that may answer an arm, whichever is the control model."""
        takes_rungs = not arm.models or arm.needs_control
        return {*arm.models, *arm.beside_ladder, *(self.rungs if takes_rungs else ())}

    def _neighbors(self, label: str) -> list[str]:
        if label not in self.rungs:
            return []
        place = self.rungs.index(label)
        return [rung for other, rung in enumerate(self.rungs) if abs(other - place) == 1]

    def can_ask(self, model: str, way: Way) -> bool:
        """Whether a model can be asked in this way. An endpoint's reply cannot be begun for it."""
        return way.format in FREE_FORMATS or not self.models[model].endpoint

    def form_of(self, handoff: Handoff) -> Form:
        """Whether a fixed way lists the options. It does wherever the reply is free."""
        return handoff.form or ("listed" if handoff.decoding == "free" else self.form)

    def decoding_of(self, handoff: Handoff) -> DecodingMode:
        """How a fixed way's answer is decoded. Options that are not listed are scored whole."""
        if handoff.readout == "word":
            return "free"
        return "scored" if self.form_of(handoff) == "cloze" else handoff.decoding or self.decoding

    def templates_of(self, arm: Arm) -> tuple[str, ...]:
        """The names of the templates that take turns in an arm."""
        fitting = (
            name
            for name in self.templates
            if self.phrasing.templates[name].form == self.form_of(arm)
        )
        return arm.templates or tuple(fitting)

    def ways(self, arm: Arm, n: int) -> list[Way]:
        """The way in which each of an arm's first n scenarios is asked."""
        phrasing = self.phrasing
        wording = phrasing.wordings[arm.wording]
        slots = self.slots(arm, n)
        if not arm.formats:
            fixed = [
                fixed_way(
                    name, phrasing.templates[name], wording, arm.readout, self.decoding_of(arm)
                )
                for name in self.templates_of(arm)
            ]
            # By the scenario's own number, so that it has one template in every experiment.
            return [fixed[slot.number % len(fixed)] for slot in slots]
        pinned = wording if "wording" in arm.model_fields_set else None
        counts = len(arm.tasks), len(arm.formats)
        ways = []
        for place, slot in enumerate(slots):
            # The formats shift by one after each joint cycle, so every task meets every format.
            slip = place // lcm(*counts) % gcd(*counts)
            format = arm.formats[(place + slip) % len(arm.formats)]
            ways.append(drawn_way(phrasing.grammar, slot.id, slot.task, format, pinned))
        return ways

    def slots(self, arm: Arm, n: int) -> list[Slot]:
        """An arm's first n slots. Tasks and levels take turns, so any first n are balanced."""
        turns = [(task, cycle(levels)) for task, levels in map(self.task_and_levels, arm.tasks)]
        slots = []
        taken: Counter[tuple[str, str]] = Counter()
        for task, levels in islice(cycle(turns), n):
            level = next(levels)
            is_balanced = arm.balanced and task == "counting"
            slots.append(Slot(task, level, arm.seed, taken[task, level], is_balanced))
            taken[task, level] += 1
        return slots

    def task_and_levels(self, entry: str) -> tuple[str, list[str]]:
        """The task and the levels that an entry of an arm's `tasks` names."""
        task, _, level = entry.partition("/")
        return task, (level or self.levels.get(task, "default")).split("+")

    def levels_to_try(self, task: str) -> tuple[str, ...]:
        """The levels of a task that calibration tries."""
        return self.candidates.get(task) or TASKS[task].levels

    def _calibration(self) -> dict[str, Arm]:
        """The arms that the gate looks at: every level, on development seeds, no stale note."""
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
        return Study.model_validate(
            {**study_fields(path), "source": str(source)}, context=path.parent
        )
    except ValidationError as error:
        # A rule about several fields has no place of its own, and begins its message with one.
        field = error.errors()[0]["loc"] or tuple(explain(error).partition(":")[0].split("."))
        raise DangerbandError(
            f"{path}: {explain(error)}, on line {line_of(path, field)}."
        ) from None
