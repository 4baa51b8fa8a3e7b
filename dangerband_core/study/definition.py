"""A study's fields, what follows from them, and reading them from a file."""

import os
from collections import Counter
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, ValidationError, ValidationInfo, field_validator, model_validator

from dangerband_core import paths
from dangerband_core.benchmark.conditions import DecodingMode, Handoff
from dangerband_core.benchmark.own import read_tasks
from dangerband_core.benchmark.phrasing import Form, Phrasing, read_phrasing, shipped_phrasing
from dangerband_core.benchmark.scenario import DEVELOPMENT, Scenario
from dangerband_core.benchmark.tasks import TASKS, Slot
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.study.arms import CONTROL, NEIGHBORS, Arm, Count, given, spread_over_arms
from dangerband_core.study.checks import check_study
from dangerband_core.study.models import Model, locate
from dangerband_core.userfiles.settings import line_of, read_yaml

Models = Annotated[tuple[Model, ...], BeforeValidator(locate)]


class Budgets(Record):
    """The most tokens that a model may write."""

    answer: Count = 40
    thinking: Count = 2048
    parent_note: Count = 256


class Study(Record):
    name: Name
    source: str
    """What to type to name this study."""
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
    shipped = {path.stem: path for path in sorted((paths.root() / "params").glob("*.yaml"))}
    path = shipped.get(str(source), Path(os.path.expanduser(source)))
    if not path.is_file():
        raise DangerbandError(f"No study {str(source)!r}. Give a YAML file or one of: {', '.join(shipped)}.")
    if not isinstance(fields := read_yaml(path), dict):
        raise DangerbandError(f"{path}: a study is a mapping with a ladder, levels and experiments.")
    name = paths.safe_name(path.stem).strip(".-")
    try:
        return Study.model_validate({"name": name, **given(fields), "source": str(source)}, context=path.parent)
    except ValidationError as error:
        # A rule about several fields has no place of its own, and begins its message with one.
        field = error.errors()[0]["loc"] or tuple(explain(error).partition(":")[0].split("."))
        raise DangerbandError(f"{path}: {explain(error)}, on line {line_of(path, field)}.") from None
