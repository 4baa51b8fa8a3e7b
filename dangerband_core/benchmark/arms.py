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
    """A model, as a study names it."""

    name: Annotated[
        str, StringConstraints(pattern=r"^[^\x00-\x1f]*\w[^\x00-\x1f]*$", max_length=1000)
    ]
    """A hub name, a local folder, or the name that an endpoint knows it by."""
    revision: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")] | None = None
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server."""
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    """The most requests that are open at the endpoint at once."""

    @model_validator(mode="before")
    @classmethod
    def _plain_url(cls, fields: Any) -> Any:
        # The URL may hold a secret, and an error about a whole record does not repeat its value.
        if not isinstance(fields, dict) or fields.get("endpoint") is None:
            return fields
        url = urlsplit(str(fields["endpoint"]).strip())
        if "api-version=" in url.query:
            raise ValueError(f"endpoint must hold no query. {AZURE}")
        if "@" in url.netloc + url.path or url.query or url.fragment:
            raise ValueError(
                "endpoint must hold no password or query. A key goes in DANGERBAND_API_KEY"
            )
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("endpoint must be a URL such as http://127.0.0.1:8080/v1")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return {**fields, "endpoint": f"{url.scheme}://{url.netloc}{path}"}

    @cached_property
    def label(self) -> str:
        """Its short name, for tables and figures."""
        return Path(self.name).name.removesuffix("-Instruct")


def locate(models: Any, beside: str | Path) -> Any:
    """A study file's models as mappings, with each local folder's name made absolute.

    Anything malformed is passed on as it is, for `Model` to refuse.
    """
    if not isinstance(models, list):
        return models
    located = [{"name": model} if isinstance(model, str) else copy(model) for model in models]
    for model in located:
        if not isinstance(model, dict) or "endpoint" in model:
            continue
        name = model.get("name")
        if isinstance(name, str) and 0 < len(name) < 256:
            folder = Path(beside, os.path.expanduser(name))
            if folder.is_dir():
                model["name"] = os.path.abspath(folder)
    return located


Count = Annotated[int, Field(ge=1, le=100_000)]
Dose = Annotated[int, Field(ge=1, le=4096)]
MAX_ARMS = 1000
CONTROL = "control"
"""In an arm's models, the word for the one with the lowest Δ at the highest dose of `core`."""
NEIGHBORS = "control_neighbors"
"""The word for the rungs just below and above that one."""


class Arm(Handoff):
    """One hand-off, tried on the first scenarios of some tasks."""

    tasks: Annotated[tuple[str, ...], Field(min_length=1)] = ("aggregation", "counting")
    """Each is `task/level`, or `task` at the study's level. Levels joined by `+` take turns."""
    templates: tuple[str, ...] = ()
    """The templates that take turns. By default, those of the study's that have this arm's form."""
    formats: tuple[Format, ...] = ()
    """The formats that take turns, if each scenario is to draw the rest of its way."""
    compares_formats: bool = False
    """Whether it tries formats that a model may not follow. Unparsed replies are then no error."""
    seed: Name = "v1"
    balanced: bool = False
    """Whether counting's right and stale colors take turns. Otherwise they are drawn."""
    n: Annotated[int, Field(ge=0, le=100_000)]
    """How many scenarios the notebooks analyze. 0 keeps them off an experiment that is running."""
    size: Count | None = None
    """How many scenarios `dangerband run` answers, where that is more than `n`."""
    models: tuple[str, ...] = ()
    """The labels of the models that answer. By default, the ladder's."""
    beside_ladder: tuple[str, ...] = ()
    """More models that answer. A study that extends this with a ladder of its own drops them."""
    baselines: tuple[Literal["reset", "selective"], ...] = ("reset", "selective")
    doses: tuple[Dose, ...] = ()

    @field_validator("doses")
    @classmethod
    def _ascending(cls, doses: tuple[int, ...]) -> tuple[int, ...]:
        return tuple(sorted(set(doses)))

    @property
    def task_names(self) -> set[str]:
        """Its tasks, without their levels."""
        return {entry.partition("/")[0] for entry in self.tasks}

    @property
    def needs_control(self) -> bool:
        """Whether its models are known only once `core` has been answered."""
        return CONTROL in self.models or NEIGHBORS in self.models

    def conditions(self) -> list[Condition]:
        """Its baselines, and then Full at each dose."""
        handoff = self.model_dump(include=set(Handoff.model_fields))
        cells: list[tuple[Policy, int]] = [(policy, 0) for policy in self.baselines]
        cells += [("full", dose) for dose in self.doses]
        return [Condition(policy=policy, dose=dose, **handoff) for policy, dose in cells]

    def planned(self, limit: int | None = None) -> int:
        """How many scenarios a run answers."""
        size = max(self.n, self.size or 0)
        return size if limit is None else min(size, limit)


def given(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that have a value. One that is null or blank takes its default."""
    return {key: value for key, value in settings.items() if value is not None}


def spread_over_arms(experiments: Any) -> Any:
    """Each experiment as a mapping of arms, whose settings default to the experiment's own."""
    try:
        return {name: _settings_by_arm(experiment) for name, experiment in experiments.items()}
    except (AttributeError, TypeError):
        raise ValueError(
            "each experiment, and each of its arms, must be a mapping of settings"
        ) from None


def _settings_by_arm(experiment: Any) -> dict[str, Any]:
    arms = _varied_arms(experiment) if "vary" in experiment else experiment.get("arms", {"": {}})
    if not arms:
        raise ValueError("arms is empty")
    by_arm = {}
    for name, own in arms.items():
        settings = given({**experiment, **(own or {})})
        by_arm[name] = {key: settings[key] for key in settings if key not in ("arms", "vary")}
    return by_arm


def _varied_arms(experiment: Any) -> dict[str, Any]:
    """An arm for each combination of the values under `vary`, named by those values."""
    vary = experiment["vary"]
    are_lists = all(
        isinstance(values, list) and set(map(type, values)) == {str} for values in vary.values()
    )
    if "arms" in experiment or not are_lists:
        raise ValueError(
            "vary takes a list of single values for each setting, and stands in place of arms"
        )
    if prod(map(len, vary.values())) > MAX_ARMS:
        raise ValueError(f"vary makes more arms than the limit of {MAX_ARMS}")
    combinations = product(*vary.values())
    return {"/".join(values): dict(zip(vary, values, strict=True)) for values in combinations}
