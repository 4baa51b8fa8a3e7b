"""What a notebook needs to know of the kernel that runs it."""

import ast
from contextlib import suppress

from IPython.core.getipython import get_ipython

PARAMETERS = "# Parameters"
"""papermill's cell of parameters begins with this comment, and so do ours."""

_ran: list[str] = []
if _shell := get_ipython():
    # IPython's own history is not enough: nbval runs cells without it.
    _ran += _shell.history_manager.input_hist_raw
    if hasattr(_shell, "get_parent"):  # a kernel knows the request that is importing this
        _ran.append(_shell.get_parent().get("content", {}).get("code", ""))
    _shell.events.register("pre_run_cell", lambda cell: _ran.append(cell.raw_cell))


def history() -> list[str]:
    """The cells that this kernel has run, the present one last. A kernel is not told which file they come from."""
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
