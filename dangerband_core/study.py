"""A study: a ladder of models, and every experiment as data."""

import os
from collections import Counter
from copy import copy
from functools import cached_property
from itertools import cycle, islice, product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, ValidationError, ValidationInfo, field_validator, model_validator

from dangerband_core import paths
from dangerband_core.benchmark.conditions import Condition, DecodingMode, Handoff, Policy
from dangerband_core.benchmark.own import OWN, read_tasks
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.tasks import LEVELS, TASKS, Slot
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Record
from dangerband_core.userfiles.settings import line_of, read_yaml

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=100)]
"""Safe as a file name."""
Count = Annotated[int, Field(ge=1, le=100_000)]
Dose = Annotated[int, Field(ge=1, le=4096)]
MAX_ARMS, MAX_TRIALS = 1000, 2_000_000
"""Of one experiment. A trial is one scenario under one condition for one model, in all its rotations."""
CONTROL = "control"
"""Stands for the model with the lowest Δ at the highest dose of `core`."""


class Model(Record):
    name: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]*\w[^\x00-\x1f]*$", max_length=1000)]
    """A hub name, a local folder, or the name that an endpoint knows it by."""
    revision: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")] | None = None
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server."""
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    """The most requests that are open at the endpoint at once."""

    @model_validator(mode="before")
    @classmethod
    def _plain_url(cls, fields: Any) -> Any:
        # Checked on the whole record, whose value no error message repeats: the URL may hold a secret.
        if not isinstance(fields, dict) or fields.get("endpoint") is None:
            return fields
        url = urlsplit(str(fields["endpoint"]).strip())
        if "@" in url.netloc + url.path or url.query or url.fragment:
            raise ValueError("endpoint must hold no password or query. A key goes in DANGERBAND_API_KEY")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("endpoint must be a URL such as http://127.0.0.1:8080/v1")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return {**fields, "endpoint": f"{url.scheme}://{url.netloc}{path}"}

    @cached_property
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
    levels: dict[str, str] = {}
    task_file: Path | None = None
    """The scenarios of the task `own`."""
    calibration_n: Count = 16
    experiments: dict[Name, dict[str, Arm]]

    @field_validator("ladder", "other_models", mode="before")
    @classmethod
    def _locate(cls, models: Any, info: ValidationInfo) -> Any:
        """A bare name is a model too. A folder is found from the study's file, wherever the reader stands."""
        if not isinstance(models, list):
            return models
        models = [{"name": model} if isinstance(model, str) else copy(model) for model in models]
        for model in models:
            name = model.get("name") if isinstance(model, dict) else None
            if (
                name
                and isinstance(name, str)
                and "endpoint" not in model
                and len(name) < 256
                and (folder := Path(info.context or "", os.path.expanduser(name))).is_dir()
            ):
                model["name"] = os.path.abspath(folder)
        return models

    @field_validator("task_file")
    @classmethod
    def _beside_the_study(cls, path: Path | None, info: ValidationInfo) -> Path | None:
        return path and Path(info.context or "", os.path.expanduser(path)).absolute()

    @field_validator("experiments", mode="before")
    @classmethod
    def _spread_over_arms(cls, experiments: Any) -> Any:
        """What an experiment sets is the default for its arms. Without `arms` it has one, unnamed."""
        try:
            return {
                name: {
                    arm: {key: value for key, value in {**shared, **own}.items() if key not in ("arms", "vary")}
                    for arm, own in _arms(shared).items()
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
        tasks = {task for arms in self.experiments.values() for arm in arms.values() for task in arm.tasks}
        if self.task_file and not tasks & {OWN, f"{OWN}/default"}:
            raise ValueError(f"task_file: no experiment uses it. Give one `tasks: [{OWN}]`")
        for task, level in self.levels.items():
            _check_level("levels", task, level)
            if task not in TASKS:
                raise ValueError(f"levels: {task} is not calibrated; name its level in each experiment")
        for experiment, arms in self.experiments.items():
            sizes = (a.planned() * len(a.baselines + a.doses) * len(a.models or self.ladder) for a in arms.values())
            if sum(sizes) > MAX_TRIALS:
                raise ValueError(f"experiments.{experiment}: scenarios × conditions × models is over {MAX_TRIALS:,}")
            for name, arm in arms.items():
                where = f"experiments.{experiment}.{name}".rstrip(".")
                for task in arm.tasks:
                    _check_level(where, *self._task_and_level(task))
                _check_handoff(where, arm)
                self._check_sources(where, arm)
                known = labels + [CONTROL] * (experiment != "core" and "core" in self.experiments)
                unknown = {*arm.models} - {*known} or {arm.parent} - {*labels, "self", None}
                if unknown:
                    raise ValueError(f"{where}: no model {unknown.pop()!r}; there are {', '.join(known)}")
        return self

    def _check_sources(self, where: str, arm: Arm) -> None:
        if OWN in {entry.partition("/")[0] for entry in arm.tasks}:
            if not self.task_file:
                raise ValueError(f"{where}: the task {OWN} needs the study's task_file")
            if (wanted := sum(slot.task == OWN for slot in self.slots(arm, arm.planned()))) > len(self.own_tasks):
                raise ValueError(f"{where}: takes {wanted} scenarios, and {self.task_file} has {len(self.own_tasks)}")
        children = {*arm.models, *(self.rungs if not arm.models or CONTROL in arm.models else ())}
        served = [label for label, model in self.models.items() if model.endpoint and label in children]
        if served and (arm.thinking or (arm.decoding or self.decoding) == "closed"):
            raise ValueError(f"{where}: {served[0]} has an endpoint, which takes `decoding: free` and no thinking")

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


def _arms(experiment: Any) -> Any:
    """The arms that it names, or one for each combination of the values under `vary`."""
    if "vary" not in experiment:
        if not (arms := experiment.get("arms", {"": {}})):
            raise ValueError("arms is empty")
        return arms
    vary = experiment["vary"]
    if "arms" in experiment or not all(isinstance(v, list) and set(map(type, v)) == {str} for v in vary.values()):
        raise ValueError("vary takes a list of single values for each setting, and stands in place of arms")
    if prod(map(len, vary.values())) > MAX_ARMS:
        raise ValueError(f"vary makes more arms than the limit of {MAX_ARMS}")
    return {"/".join(values): dict(zip(vary, values, strict=True)) for values in product(*vary.values())}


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
    if (arm.thinking or arm.curator != "none") and tasks - {*TASKS, OWN}:
        raise ValueError(f"{where}: MuSiQue and HotpotQA take no thinking and no curator, as their text is not stored")
    if arm.parent and arm.curator != "none":
        raise ValueError(f"{where}: a parent's notes take no curator")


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
        return Study.model_validate({"name": name, **fields, "source": str(source)}, context=path.parent)
    except ValidationError as error:
        # A rule about several fields has no place of its own, and begins its message with one.
        field = error.errors()[0]["loc"] or tuple(explain(error).partition(":")[0].split("."))
        raise DangerbandError(f"{path}: {explain(error)}, on line {line_of(path, field)}.") from None
