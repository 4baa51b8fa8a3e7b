"""Notebook parameters. papermill passes lists as text and only warns of a misspelt name."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import DirectoryPath, Field, ValidationError, field_validator

from dangerband_core.errors import DangerbandError, explain
from dangerband_core.notebook.kernel import assigned_parameters
from dangerband_core.paths import DEFAULT_STUDY
from dangerband_core.records import Record
from dangerband_core.study import Count, Dose


class Parameters(Record):
    study: str | Path = DEFAULT_STUDY
    data: DirectoryPath | None = None
    figures: Path | None = None
    n: Count | None = None
    draws: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    seed: Annotated[int, Field(ge=0)] = 0
    simulations: Annotated[int, Field(ge=20, le=100_000)] = 400
    model: str | None = None
    endpoint: str | None = None
    tasks: Path | None = None
    out: Path | None = None
    doses: Annotated[tuple[Dose, ...], Field(min_length=1)] | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _no_booleans(cls, value: Any) -> Any:
        if any(isinstance(item, bool) for item in (value if isinstance(value, list | tuple) else [value])):
            raise ValueError("a true or false value does not fit")
        return value

    @field_validator("data", "figures", "tasks", "out", mode="before")
    @classmethod
    def _at_home(cls, value: Any) -> Any:
        return os.path.expanduser(value) if isinstance(value, str | Path) else value

    @field_validator("doses", mode="before")
    @classmethod
    def _list(cls, value: Any) -> Any:
        if isinstance(value, str):
            return value.strip("[]() ").replace(",", " ").split()
        return [value] if isinstance(value, int) else value

    def doses_among(self, measured: Iterable[int]) -> list[int]:
        """The `doses` parameter, or by default the three highest."""
        known = sorted(set(measured) - {0})
        doses = sorted(set(self.doses or known[-3:]))
        if not doses or set(doses) - set(known):
            raise DangerbandError(f"Bad parameter. doses: got {doses}, and the study has {known}.")
        return doses


def read_parameters(given: Mapping[str, Any]) -> Parameters:
    for name in sorted(assigned_parameters() - set(given)):
        raise DangerbandError(f"This notebook has no parameter {name!r}. It has {', '.join(given)}.")
    try:
        return Parameters(**given)
    except ValidationError as error:
        raise DangerbandError(f"Bad parameter. {explain(error)}") from None
