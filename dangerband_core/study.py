"""A study: a ladder of models, and every experiment as data."""

import os
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from pydantic import Field, StringConstraints, ValidationError, ValidationInfo, field_validator, model_validator

from dangerband_core import paths
from dangerband_core.benchmark.conditions import Condition, DecodingMode, Handoff, Policy
from dangerband_core.benchmark.tasks import LEVELS, TASKS, Slot
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Record, read_text

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=100)]
"""Safe as a file name."""
Count = Annotated[int, Field(ge=1, le=100_000)]
Dose = Annotated[int, Field(ge=1, le=4096)]
CONTROL = "control"
"""Stands for the model with the lowest Δ at the highest dose of `core`."""


class Model(Record):
    name: str
    """A hub name or a local folder."""
    revision: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")] | None = None

    @property
    def label(self) -> str:
        return Path(self.name).name.removesuffix("-Instruct")


class Arm(Handoff):
    """One hand-off, tried on the first scenarios of some tasks."""

    tasks: Annotated[tuple[str, ...], Field(min_length=1)] = ("aggregation", "counting")
    """Each as `task/level`, or as `task` for the study's level."""
    seed: Name = "v1"
    n: Annotated[int, Field(ge=0, le=100_000)]
    """The scenarios that notebooks analyze. 0 keeps them off an experiment that is still being run."""
    size: Count | None = None
    """The scenarios that `dangerband run` answers, where that is more than `n`."""
    models: tuple[str, ...] = ()
    """By label. By default, the ladder."""
    baselines: tuple[Literal["reset", "selective"], ...] = ("reset", "selective")
    doses: tuple[Dose, ...] = ()

    @field_validator("doses")
    @classmethod
    def _ascending(cls, doses: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(doses)))

    def conditions(self) -> list[Condition]:
        handoff = self.model_dump(include=set(Handoff.model_fields))
        cells: list[tuple[Policy, int]] = [(policy, 0) for policy in self.baselines]
        cells += [("full", dose) for dose in self.doses]
        return [Condition(policy=policy, dose=dose, **handoff) for policy, dose in cells]

    def planned(self, limit: int | None = None) -> int:
        size = max(self.n, self.size or 0)
        return size if limit is None else min(size, limit)


class Budgets(Record):
    """The most tokens that a model may write."""

    answer: Count = 40
    thinking: Count = 2048
    parent_note: Count = 256


class Study(Record):
    name: Name
    source: str
    """What to type to name this study."""
    ladder: Annotated[tuple[Model, ...], Field(min_length=1)]
    """Weakest first."""
    other_models: tuple[Model, ...] = ()
    dtype: Literal["float32", "bfloat16", "float16"] = "float32"
    decoding: DecodingMode = "closed"
    budgets: Budgets = Budgets()
    levels: dict[str, str]
    calibration_n: Count = 16
    experiments: dict[Name, dict[str, Arm]]

    @field_validator("ladder", "other_models", mode="before")
    @classmethod
    def _locate(cls, models: Any, info: ValidationInfo) -> Any:
        """A bare name is a model too. A folder is found from the study's file, wherever the reader stands."""
        if not isinstance(models, list):
            return models
        models = [{"name": model} if isinstance(model, str) else model for model in models]
        for model in models:
            name = model.get("name") if isinstance(model, dict) else None
            if (
                name
                and isinstance(name, str)
                and (folder := Path(info.context or "", os.path.expanduser(name))).is_dir()
            ):
                model["name"] = os.path.abspath(folder)
        return models

    @field_validator("experiments", mode="before")
    @classmethod
    def _spread_over_arms(cls, experiments: Any) -> Any:
        """What an experiment sets is the default for its arms. Without `arms` it has one, unnamed."""
        try:
            return {
                name: {
                    arm: {key: value for key, value in {**shared, **own}.items() if key != "arms"}
                    for arm, own in shared.get("arms", {"": {}}).items()
                }
                for name, shared in experiments.items()
            }
        except (AttributeError, TypeError):
            raise ValueError("each experiment, and each of its arms, must be a mapping of settings") from None

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        labels = [model.label for model in (*self.ladder, *self.other_models)]
        if len(set(labels)) < len(labels) or {CONTROL, "self"} & set(labels):
            raise ValueError(f"models need distinct labels, other than 'control' and 'self': {labels}")
        if "calibration" in self.experiments:
            raise ValueError("experiments: 'calibration' is the name of `dangerband calibrate`'s own")
        for task, level in self.levels.items():
            _check_level("levels", task, level)
            if task not in TASKS:
                raise ValueError(f"levels: {task} is not calibrated; name its level in each experiment")
        for experiment, arms in self.experiments.items():
            for name, arm in arms.items():
                where = f"experiments.{experiment}.{name}".rstrip(".")
                for task in arm.tasks:
                    _check_level(where, *self._task_and_level(task))
                _check_handoff(where, arm)
                known = labels + [CONTROL] * (experiment != "core" and "core" in self.experiments)
                unknown = {*arm.models} - {*known} or {arm.parent} - {*labels, "self", None}
                if unknown:
                    raise ValueError(f"{where}: no model {unknown.pop()!r}; there are {', '.join(known)}")
        return self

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

    def slots(self, arm: Arm, n: int) -> list[Slot]:
        """The tasks take turns, so that any first n are balanced."""
        slots, taken = [], Counter[tuple[str, str]]()
        for kind in islice(cycle(map(self._task_and_level, arm.tasks)), n):
            slots.append(Slot(*kind, arm.seed, taken[kind]))
            taken[kind] += 1
        return slots

    def _task_and_level(self, entry: str) -> tuple[str, str]:
        task, _, level = entry.partition("/")
        return task, level or self.levels.get(task, "default")

    def _calibration(self) -> dict[str, Arm]:
        """Every level, on development seeds and with no stale note: just what the gate looks at."""
        return {
            f"{task}/{level}/{policy}": Arm(
                tasks=(f"{task}/{level}",),
                seed="dev",
                n=self.calibration_n,
                baselines=(policy,),
                models=models,
            )
            for task in self.levels
            for level in TASKS[task].levels
            for policy, models in (("reset", ()), ("selective", tuple(self.small_models)))
        }


def _check_level(where: str, task: str, level: str) -> None:
    if task not in LEVELS:
        raise ValueError(f"{where}: no task {task!r}; there are {', '.join(LEVELS)}")
    if level not in LEVELS[task]:
        raise ValueError(f"{where}: {task} needs a level among {', '.join(LEVELS[task])}, not {level!r}")


def _check_handoff(where: str, arm: Arm) -> None:
    tasks = {entry.partition("/")[0] for entry in arm.tasks}
    if not arm.planned():
        raise ValueError(f"{where}: with n at 0, give the size to run")
    if not (arm.baselines or arm.doses):
        raise ValueError(f"{where}: an arm needs baselines or doses")
    if arm.parent and (tasks != {"aggregation"} or arm.filler != "stale"):
        raise ValueError(f"{where}: a parent writes stale notes for aggregation only")
    if arm.filler in ("neutral", "paraphrase") and tasks - {"aggregation", "counting"}:
        raise ValueError(f"{where}: only aggregation and counting have {arm.filler} notes")
    if arm.thinking and tasks - set(TASKS):
        raise ValueError(f"{where}: thinking would store a data set's text")


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text for its field to convert, so that `no` and `1.70` can be names."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        for i, (key, _) in enumerate(node.value):
            if key.value in keys[:i]:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


def load_study(source: str | Path) -> Study:
    """Read a study, given by its name in `params/` or as a YAML file."""
    shipped = {path.stem: path for path in sorted((paths.root() / "params").glob("*.yaml"))}
    path = shipped.get(str(source), Path(source).expanduser())
    if not path.is_file():
        raise DangerbandError(f"No study {str(source)!r}. Give a YAML file or one of: {', '.join(shipped)}.")
    try:
        fields = yaml.load(read_text(path), _TextLoader)
        if not isinstance(fields, dict):
            raise DangerbandError(f"{path}: a study is a mapping with a ladder, levels and experiments.")
        return Study.model_validate({"name": path.stem, **fields, "source": str(source)}, context=path.parent)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise DangerbandError(f"{path}: {error.problem}, on line {line}.") from None
    except yaml.YAMLError as error:
        raise DangerbandError(f"{path}: {' '.join(str(error).split())}") from None
    except ValidationError as error:
        raise DangerbandError(f"{path}: {explain(error)}") from None
