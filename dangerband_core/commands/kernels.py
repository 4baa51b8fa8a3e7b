"""The kernels in which `reproduce` executes notebooks, several at once."""

import json
import logging
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import nbformat
import papermill
from joblib import cpu_count
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.publishing import PUBLISH

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
MAX_KERNELS = 4
_started: list[Any] = []


class _Manager(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        _started.append(self)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For the kernels' specification, and their sockets, whose paths may have only about 100 bytes."""
    with tempfile.TemporaryDirectory(
        dir="/tmp" if len(tempfile.gettempdir()) > 50 and os.name == "posix" else None
    ) as at:
        # Another environment may have registered itself as `python3`. JUPYTER_PATH comes before it.
        spec = Path(at, "kernels", KERNEL["name"], "kernel.json")
        spec.parent.mkdir(parents=True)
        # A kernel logs its own shutdown as an error. Those of a cell reach us by another way.
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
        # It lives for seconds and makes little garbage, and searching for that would take a sixth of its time.
        argv.append("--IPKernelApp.exec_lines=__import__('gc').set_threshold(200_000)")
        # Several kernels run at once, so each keeps to one core.
        spec.write_text(json.dumps({**KERNEL, "argv": argv, "env": {"OPENBLAS_NUM_THREADS": "1", PUBLISH: "1"}}))
        os.environ["JUPYTER_PATH"] = at
        logging.getLogger("papermill").setLevel(logging.CRITICAL)  # each fault is raised as well
        yield Path(at)


def side_by_side(work: Callable[[Path], None], notebooks: Sequence[Path]) -> None:
    pool = ThreadPoolExecutor(min(cpu_count(), MAX_KERNELS))
    jobs = [pool.submit(work, path) for path in notebooks]
    try:
        for job in jobs:
            job.result()
    finally:
        # After a fault or Ctrl-C. A kernel has a session of its own, which the terminal's signal does not reach.
        pool.shutdown(wait=False, cancel_futures=True)
        while not all(job.done() for job in jobs):
            for manager in list(_started):
                if process := getattr(manager.provisioner, "process", None):
                    process.kill()
            time.sleep(0.1)
        _started.clear()


def execute(notebook: Any, path: Path, parameters: dict[str, str], scratch: Path) -> Any:
    """`path` is where the notebook lies. It is not written."""
    nbformat.write(notebook, copy := scratch / f"{uuid4().hex[:8]}.ipynb")
    sockets = {"transport": "ipc", "ip": str(copy.with_suffix(""))}  # private files, in place of open ports
    try:
        return papermill.execute_notebook(
            copy,
            copy,
            parameters,
            kernel_name=KERNEL["name"],
            # papermill's own `cwd` would move this whole process, and the other notebooks with it.
            resources={"metadata": {"path": str(path.parent)}},
            progress_bar=False,
            request_save_on_cell_execute=False,
            kernel_manager_class=_Manager,
            config=Config(KernelManager=sockets if os.name == "posix" else {}),
        )
    except papermill.PapermillExecutionError as error:
        raise DangerbandError(f"{path.name}, cell {error.exec_count}: {error.ename}: {error.evalue}") from None
    except DeadKernelError:
        raise DangerbandError(f"{path.name}: its kernel was killed or crashed, as when memory runs out.") from None
