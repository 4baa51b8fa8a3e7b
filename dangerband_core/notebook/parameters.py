"""A notebook's parameters, and what it needs to know of the kernel that runs it."""

import ast
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from IPython.core.getipython import get_ipython
from pydantic import DirectoryPath, Field, ValidationError, field_validator

from dangerband_core.benchmark.arms import Count, Dose
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.paths import DEFAULT_STUDY
from dangerband_core.records import Record

PARAMETERS = "# Parameters"
"""papermill's cell of parameters begins with this comment, and so do ours."""

_ran: list[str] = []


def history() -> list[str]:
    """The cells that this kernel has run, the present one last. A kernel is not told which file they come from."""
    if not _ran and (shell := get_ipython()):
        # IPython's own history is not enough: nbval runs cells without it.
        _ran.extend(["", *shell.history_manager.input_hist_raw])
        if hasattr(shell, "get_parent"):  # a kernel knows the request that it is working on
            _ran.append(shell.get_parent().get("content", {}).get("code", ""))
        shell.events.register("pre_run_cell", lambda cell: _ran.append(cell.raw_cell))
    return [cell.strip() for cell in _ran if cell.strip()]


def sets_parameters(cell: str) -> bool:
    """Whether it does that and nothing else."""
    with suppress(SyntaxError, ValueError):
        body = ast.parse(cell).body
        plain = [node for node in body if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)]
        for node in plain:
            ast.literal_eval(node.value)
        return cell.strip().startswith(PARAMETERS) and plain == body
    return False


def assigned_parameters() -> set[str]:
    """What the latest parameters cell set, but for the paths that `papermill --inject-paths` adds."""
    cells = [cell for cell in history() if cell.startswith(PARAMETERS)]
    assignments = [node for cell in cells[-1:] for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
    names = {ast.unparse(target) for node in assignments for target in node.targets}
    return {name for name in names if not name.startswith("PAPERMILL_")}


def _skip(lines: list[str]) -> list[str]:
    source = "".join(lines)
    return lines if source.startswith(PARAMETERS) or "Run(" in source else ["print('Skipped: see above.')"]


def skip_later_cells(skip: bool) -> bool:
    """Until the notebook is set up again. An exception would stop it too, but as a failure. False if no kernel."""
    if shell := get_ipython():
        others = [transformer for transformer in shell.input_transformers_post if transformer is not _skip]
        shell.input_transformers_post[:] = others + [_skip] * skip
    return bool(shell)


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
