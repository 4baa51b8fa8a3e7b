"""A notebook's parameters."""

import ast
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from IPython.core.getipython import get_ipython
from pydantic import DirectoryPath, Field, ValidationError, field_validator

from dangerband_core.benchmark.arms import Count, Dose
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.paths import DEFAULT_STUDY
from dangerband_core.records import Record
from dangerband_core.statistics.gates import CEILING, FLOOR
from dangerband_core.statistics.verdicts import MARGIN

COMMON = ("study", "data", "figures", "n", "draws", "seed", "floor", "margin", "confidence")
"""The parameters that any notebook may have, and that `Run` finds among its variables."""
FIRST_LINE = "# Parameters"
"""Our cell of parameters begins with this comment, and so does the one that papermill adds."""


class Parameters(Record):
    """The parameters that the package acts on. docs/notebooks.md describes each."""

    study: str | Path = DEFAULT_STUDY
    data: DirectoryPath | None = None
    figures: Path | None = None
    n: Count | None = None
    draws: Annotated[int, Field(ge=100, le=1_000_000)] = 10_000
    seed: Annotated[int, Field(ge=0)] = 0
    floor: Annotated[float, Field(ge=0, le=CEILING)] = FLOOR
    margin: Annotated[float, Field(gt=0, lt=1)] = MARGIN
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    simulations: Annotated[int, Field(ge=20, le=100_000)] = 400
    model: str | None = None
    endpoint: str | None = None
    tasks: Path | None = None
    out: Path | None = None
    doses: Annotated[tuple[Dose, ...], Field(min_length=1)] | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _no_booleans(cls, value: Any) -> Any:
        """pydantic would take True for 1."""
        items = value if isinstance(value, list | tuple) else [value]
        if any(isinstance(item, bool) for item in items):
            raise ValueError("a true or false value does not fit")
        return value

    @field_validator("data", "figures", "tasks", "out", mode="before")
    @classmethod
    def _with_home_expanded(cls, value: Any) -> Any:
        return os.path.expanduser(value) if isinstance(value, str | Path) else value

    @field_validator("doses", mode="before")
    @classmethod
    def _as_list(cls, value: Any) -> Any:
        """papermill's command line gives a list as text."""
        if isinstance(value, str):
            return value.strip("[]() ").replace(",", " ").split()
        return [value] if isinstance(value, int) else value

    def doses_among(self, measured: Iterable[int]) -> list[int]:
        """The `doses` parameter, or by default the three highest that were measured."""
        known = sorted(set(measured) - {0})
        doses = sorted(set(self.doses or known[-3:]))
        if not doses or set(doses) - set(known):
            raise DangerbandError(f"Bad parameter. doses: got {doses}, and the study has {known}.")
        return doses


def read_parameters(variables: Mapping[str, Any], keywords: Mapping[str, Any]) -> Parameters:
    """The parameters among a notebook's variables and `Run`'s keywords. Any other is its own."""
    _refuse_misspelt_parameters()
    given = {name: variables[name] for name in COMMON if name in variables}
    given |= {name: value for name, value in keywords.items() if name in Parameters.model_fields}
    try:
        return Parameters(**given)
    except ValidationError as error:
        raise DangerbandError(f"Bad parameter. {explain(error)}") from None


def _refuse_misspelt_parameters() -> None:
    """papermill sets whatever name it is given, and the notebook would then run on its default."""
    shell = get_ipython()
    history = shell.history_manager.input_hist_raw if shell else []
    cells = [cell for cell in history if cell.startswith(FIRST_LINE)]
    if len(cells) < 2:
        return
    own, last = (_assigned_names(cell) for cell in cells[-2:])
    # A reader who runs the notebook's own cell again keeps its names, or its comments.
    is_injected = not set(own) <= set(last) and "  # " not in cells[-1]
    unknown = [name for name in last if name not in own and not name.startswith("PAPERMILL_")]
    if is_injected and unknown:
        raise DangerbandError(
            f"This notebook has no parameter {unknown[0]!r}. It has {', '.join(own)}."
        )


def _assigned_names(cell: str) -> list[str]:
    statements = ast.parse(get_ipython().transform_cell(cell)).body
    targets = (statement.targets for statement in statements if isinstance(statement, ast.Assign))
    annotated = (
        statement.target for statement in statements if isinstance(statement, ast.AnnAssign)
    )
    return [ast.unparse(target) for target in (*(t for each in targets for t in each), *annotated)]
