"""The parts of a study's file: its models, and each experiment's arms."""

import os
from copy import copy
from functools import cached_property
from itertools import product
from math import prod
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, field_validator, model_validator

from dangerband_core.benchmark.conditions import Condition, Handoff, Policy
from dangerband_core.benchmark.phrasing import Format
from dangerband_core.records import Name, Record

AZURE = "For Azure, give the URL that ends in /openai/v1, and the deployment's name as the model"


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
        if "api-version=" in url.query:
            raise ValueError(f"endpoint must hold no query. {AZURE}")
        if "@" in url.netloc + url.path or url.query or url.fragment:
            raise ValueError("endpoint must hold no password or query. A key goes in DANGERBAND_API_KEY")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("endpoint must be a URL such as http://127.0.0.1:8080/v1")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return {**fields, "endpoint": f"{url.scheme}://{url.netloc}{path}"}

    @cached_property
    def label(self) -> str:
        return Path(self.name).name.removesuffix("-Instruct")


def locate(models: Any, beside: str | Path) -> Any:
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
            and (folder := Path(beside, os.path.expanduser(name))).is_dir()
        ):
            model["name"] = os.path.abspath(folder)
    return models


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
    formats: tuple[Format, ...] = ()
    """In place of `templates`: these take turns, and each scenario draws the rest of its way."""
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

    def conditions(self) -> list[Condition]:
        handoff = self.model_dump(include=set(Handoff.model_fields))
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
