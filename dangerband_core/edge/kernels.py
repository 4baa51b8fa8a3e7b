"""The kernels in which `reproduce` executes notebooks, several at once."""

import gc
import json
import logging
import os
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import forkserver, get_context, parent_process
from pathlib import Path
from threading import Lock, Thread
from typing import Any
from uuid import uuid4

import nbformat
import papermill
from joblib import cpu_count
from jupyter_client.manager import AsyncKernelManager
from jupyter_client.provisioning.local_provisioner import LocalProvisioner
from nbclient.exceptions import DeadKernelError
from traitlets.config import Config

from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.publishing import PUBLISH

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
MAX_KERNELS = 4
WARM = [__name__, "ipykernel.kernelapp", "ipykernel.debugger", "seaborn", "pandas.io.formats.style"]
WARM += [f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf")]
"""What every notebook imports. That takes longer than most of them compute."""
_started: list[Any] = []
_ONE_AT_A_TIME = Lock()


class _Forked:
    """A kernel that is forked from one warm process, with as much of `Popen` as a provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], environment: dict[str, str], folder: str) -> None:
        self._process = get_context("forkserver").Process(target=_kernel, args=(arguments, environment, folder))
        with _ONE_AT_A_TIME:
            self._process.start()

    def poll(self) -> int | None:
        with _ONE_AT_A_TIME:  # the exit status can be read only once
            return self._process.exitcode

    wait = poll

    def send_signal(self, number: int) -> None:
        if self._process.pid and self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _kernel(arguments: list[str], environment: dict[str, str], folder: str) -> None:
    import matplotlib
    from ipykernel.kernelapp import IPKernelApp

    def end_with_the_command() -> None:
        if command := parent_process():
            command.join()
            os._exit(1)

    Thread(target=end_with_the_command, daemon=True).start()
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"  # it was imported before any kernel
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    gc.freeze()  # it lives for seconds, and searching the libraries for garbage would take a sixth of that
    gc.set_threshold(200_000)
    IPKernelApp.launch_instance(arguments)


class _Forking(LocalProvisioner):
    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        self.process = _Forked(cmd[3:], kwargs["env"], kwargs["cwd"])  # type: ignore[assignment]
        return self.connection_info


class _Manager(AsyncKernelManager):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if sys.platform == "linux":
            self.provisioner = _Forking(kernel_spec=self.kernel_spec, parent=self)
        _started.append(self)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """For the kernels' specification, and their sockets, whose paths may have only about 100 bytes."""
    if len(tempfile.gettempdir()) > 50 and os.name == "posix":
        tempfile.tempdir = "/tmp"
    with tempfile.TemporaryDirectory() as at:
        # Another environment may have registered itself as `python3`. JUPYTER_PATH comes before it.
        spec = Path(at, "kernels", KERNEL["name"], "kernel.json")
        spec.parent.mkdir(parents=True)
        # A kernel logs its own shutdown as an error. Those of a cell reach us by another way.
        argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}", "--log-level=CRITICAL"]
        spec.write_text(json.dumps({**KERNEL, "argv": argv, "env": {PUBLISH: "1"}}))
        logging.getLogger("papermill").setLevel(logging.CRITICAL)  # each fault is raised as well
        # Several run at once, so each keeps to one core. None is debugged.
        os.environ.update(JUPYTER_PATH=at, OPENBLAS_NUM_THREADS="1", PYDEVD_DISABLE_FILE_VALIDATION="1")
        if sys.platform == "linux":
            forkserver.set_forkserver_preload(WARM)
            forkserver.ensure_running()
        yield Path(at)


def side_by_side(work: Callable[[Path], None], notebooks: Sequence[Path]) -> None:
    pool = ThreadPoolExecutor(min(cpu_count() + 1, MAX_KERNELS))  # a kernel also waits, as it starts and ends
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
