"""The arms of an experiment, and the shorthands by which a study's file gives them."""

from itertools import product
from math import prod
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from dangerband_core.benchmark.conditions import Condition, Handoff, Policy
from dangerband_core.records import Name

Count = Annotated[int, Field(ge=1, le=100_000)]
Dose = Annotated[int, Field(ge=1, le=4096)]
MAX_ARMS = 1000
CONTROL = "control"
"""Stands for the model with the lowest Δ at the highest dose of `core`."""
NEIGHBORS = "control_neighbors"
"""Stands for the rungs just below and above it."""


class Arm(Handoff):
    """One hand-off, tried on the first scenarios of some tasks."""

    tasks: Annotated[tuple[str, ...], Field(min_length=1)] = ("aggregation", "counting")
    """Each as `task/level`, or as `task` for the study's level. Levels joined by `+` take turns."""
    templates: tuple[str, ...] = ()
    """They take turns over the scenarios. By default, those of the study's that have this arm's form."""
    seed: Name = "v1"
    balanced: bool = False
    """Whether counting's right and stale colors take turns. Otherwise they are drawn."""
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

    @property
    def task_names(self) -> set[str]:
        return {entry.partition("/")[0] for entry in self.tasks}

    @property
    def needs_control(self) -> bool:
        return CONTROL in self.models or NEIGHBORS in self.models

    def conditions(self, **settled: str) -> list[Condition]:
        handoff = self.model_dump(include=set(Handoff.model_fields)) | settled
        cells: list[tuple[Policy, int]] = [(policy, 0) for policy in self.baselines]
        cells += [("full", dose) for dose in self.doses]
        return [Condition(policy=policy, dose=dose, **handoff) for policy, dose in cells]

    def planned(self, limit: int | None = None) -> int:
        size = max(self.n, self.size or 0)
        return size if limit is None else min(size, limit)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """A setting that is null or blank takes its default."""
    return {key: value for key, value in settings.items() if value is not None}


def spread_over_arms(experiments: Any) -> Any:
    """What an experiment sets is the default for its arms. Without `arms` it has one, unnamed."""
    try:
        return {
            name: {
                arm: {
                    key: value for key, value in given({**shared, **(own or {})}).items() if key not in ("arms", "vary")
                }
                for arm, own in _arms(shared).items()
            }
            for name, shared in experiments.items()
        }
    except (AttributeError, TypeError):
        raise ValueError("each experiment, and each of its arms, must be a mapping of settings") from None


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
