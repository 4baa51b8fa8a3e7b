"""What a notebook needs to know of the kernel that runs it."""

import ast
import json
from pathlib import Path

from IPython.core.getipython import get_ipython

PARAMETERS = "# Parameters"
"""papermill's cell of parameters begins with this comment, and so do ours."""


def _history() -> list[str]:
    shell = get_ipython()
    return [cell.strip() for cell in (shell.history_manager.input_hist_raw if shell else []) if cell.strip()]


def assigned_parameters() -> set[str]:
    """What the latest parameters cell set, but for the paths that `papermill --inject-paths` adds."""
    cells = [cell for cell in _history() if cell.startswith(PARAMETERS)]
    assignments = [node for cell in cells[-1:] for node in ast.parse(cell).body if isinstance(node, ast.Assign)]
    names = {ast.unparse(target) for node in assignments for target in node.targets}
    return {name for name in names if not name.startswith("PAPERMILL_")}


def strayed_from(notebook: Path) -> bool:
    """Whether this kernel has run code that the notebook's file lacks. A kernel is not told which file it runs."""
    cells = {"".join(cell["source"]).strip() for cell in json.loads(notebook.read_bytes())["cells"]}
    return any(cell not in cells and not cell.startswith(PARAMETERS) for cell in _history())


def _skip(lines: list[str]) -> list[str]:
    source = "".join(lines)
    return lines if source.startswith(PARAMETERS) or "Run(" in source else ["print('Skipped: see above.')"]


def skip_later_cells(skip: bool) -> bool:
    """Until the notebook is set up again. An exception would stop it too, but as a failure. False if no kernel."""
    if shell := get_ipython():
        others = [transformer for transformer in shell.input_transformers_post if transformer is not _skip]
        shell.input_transformers_post[:] = others + [_skip] * skip
    return bool(shell)
