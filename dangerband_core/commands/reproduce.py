"""`dangerband reproduce`: execute notebooks with papermill, leaving nothing in them that varies by run."""

import json
import os
import re
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
import papermill
from traitlets.config import Config

from dangerband_core import paths
from dangerband_core.commands.passages import state_answer, with_current_results
from dangerband_core.commands.working_copy import lay_out
from dangerband_core.errors import DangerbandError
from dangerband_core.storage import files
from dangerband_core.study import load_study

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
FIRST_STUDY = "smollm"
SHOWN_STUDY = "confirm"
FRONT_PAGE = "start_here"
MAX_KERNELS = 4


def reproduce(names: Sequence[str], study: str | None, into: Path | None, data: Path | None) -> None:
    root = into.expanduser().resolve() if into else paths.writable(paths.root(), "--into")
    # Notebooks run in their own folder, where a relative path would mean something else.
    parameters = {"study": FIRST_STUDY, "data": str(data.expanduser().resolve())} if data else {}
    if study is not None:
        parameters["study"] = study = str(path.resolve()) if (path := Path(study).expanduser()).is_file() else study
        if not (root / "params" / f"{study}.yaml").is_file():
            load_study(study)  # a bad study fails once, before any kernel starts
    if into:
        lay_out(root, with_results=parameters in ({}, {"study": SHOWN_STUDY}))
    chosen = _find(root / "notebooks", names)
    with tempfile.TemporaryDirectory() as scratch:
        _use_this_python(Path(scratch))
        # The front page collects the others' verdicts, so it waits for them. The slowest of those come last by name.
        for group in (
            [p for p in chosen[::-1] if FRONT_PAGE not in p.name],
            [p for p in chosen if FRONT_PAGE in p.name],
        ):
            pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_KERNELS))
            try:
                list(pool.map(lambda path: _rebuild(path, parameters, Path(scratch) / path.name), group))
            finally:
                pool.shutdown(cancel_futures=True)
    if (readme := root / "README.md").exists():
        files.replace(readme, with_current_results(readme).encode())


def _find(folder: Path, names: Sequence[str]) -> list[Path]:
    known = sorted(folder.glob("*.ipynb"))
    wanted = set(map(paths.notebook_name, names or known))
    for name in sorted(wanted - set(map(paths.notebook_name, known))):
        raise DangerbandError(f"No notebook {name!r}. There are {', '.join(map(paths.notebook_name, known))}.")
    chosen, writers = [path for path in known if paths.notebook_name(path) in wanted], dict[str, Path]()
    for path in chosen:
        code = "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "code")
        for name in re.findall(r"""\b(?:Run|Notebook)\(\s*["']([^"']+)""", code):
            if (other := writers.setdefault(name, path)) != path:
                raise DangerbandError(
                    f"{other.name} and {path.name} would both write the folder {name}. "
                    f'In one of them, change the name "{name}" in the cell that sets it up.'
                )
    return chosen


def _use_this_python(scratch: Path) -> None:
    """Another environment may have registered itself as `python3`. JUPYTER_PATH comes before it."""
    spec = scratch / "kernels" / KERNEL["name"] / "kernel.json"
    spec.parent.mkdir(parents=True)
    # A kernel logs its own shutdown as an error. Those of a cell reach us by another way.
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
    # It lives for seconds and makes little garbage, and searching for that would take a sixth of its time.
    argv.append("--IPKernelApp.exec_lines=__import__('gc').set_threshold(200_000)")
    # Several kernels run at once, so each keeps to one core.
    spec.write_text(json.dumps({**KERNEL, "argv": argv, "env": {"OPENBLAS_NUM_THREADS": "1"}}))
    os.environ["JUPYTER_PATH"] = str(scratch)


def _rebuild(path: Path, parameters: dict[str, str], scratch: Path) -> None:
    """The notebook is replaced only once it has run to its end."""
    sys.stdout.write(f"Executing {path.name}\n")
    notebook = nbformat.read(path, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    own = _own_study(notebook)
    if not parameters and own == SHOWN_STUDY:
        _execute(notebook, path, {"study": FIRST_STUDY}, scratch)  # for its tables and figures alone
    executed = _execute(notebook, path, dict(item for item in parameters.items() if item != ("study", own)), scratch)
    state_answer(executed)
    files.replace(path, (nbformat.writes(_without_noise(executed)) + "\n").encode())


def _own_study(notebook: Any) -> str:
    cells = "\n".join(cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return found[1] if (found := re.search(r"""^study = ["'](.*?)["']""", cells, re.MULTILINE)) else FIRST_STUDY


def _execute(notebook: Any, path: Path, parameters: dict[str, str], scratch: Path) -> Any:
    nbformat.write(notebook, scratch)
    sockets = {"transport": "ipc", "ip": str(scratch.with_suffix(""))}  # private files, in place of open ports
    try:
        return papermill.execute_notebook(
            scratch,
            scratch,
            parameters,
            kernel_name=KERNEL["name"],
            # papermill's own `cwd` would move this whole process, and the other notebooks with it.
            resources={"metadata": {"path": str(path.parent)}},
            progress_bar=False,
            request_save_on_cell_execute=False,
            config=Config(KernelManager=sockets if os.name == "posix" else {}),
        )
    except papermill.PapermillExecutionError as error:
        raise DangerbandError(f"{path.name}, cell {error.exec_count}: {error.ename}: {error.evalue}") from None


def _without_noise(notebook: Any) -> Any:
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        tags = cell.metadata.get("tags")
        cell.metadata = {"tags": tags} if tags else {}
        if tags and "injected-parameters" in tags:
            cell.id = "injected-parameters"
        # The kernel cuts printed text into pieces by the clock.
        outputs = cell.get("outputs", [])
        for i in reversed(range(1, len(outputs))):
            if outputs[i].output_type == "stream" and outputs[i].name == outputs[i - 1].get("name"):
                outputs[i - 1].text += outputs.pop(i).text
    return nbformat.from_dict(notebook)
