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
from multiprocessing import forkserver, get_context, parent_process, set_start_method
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
from traitlets import Dict
from traitlets.config import Config

from dangerband_core.errors import DangerbandError

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
MAX_KERNELS = 4
WARM = [__name__, "ipykernel.kernelapp", "ipykernel.debugger", "seaborn", "pandas.io.formats.style"]
WARM += [f"matplotlib.backends.backend_{kind}" for kind in ("agg", "pdf")]
"""What every notebook imports. That takes longer than most of them compute."""
_started: list[Any] = []
_ONE_AT_A_TIME = Lock()


class _Forked:
    """A kernel forked from one warm process, with as much of `Popen` as a provisioner uses."""

    stdin = stdout = stderr = None

    def __init__(self, arguments: list[str], environment: dict[str, str], folder: str) -> None:
        self._process = get_context("forkserver").Process(
            target=_kernel, args=(arguments, environment, folder)
        )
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
                os.killpg(self._process.pid, number)  # and whatever its cells have started

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)


def _kernel(arguments: list[str], environment: dict[str, str], folder: str) -> None:
    """Become a kernel, in a process that has just been forked."""
    import matplotlib
    import numpy
    from ipykernel.kernelapp import IPKernelApp

    def end_with_the_command() -> None:
        command = parent_process()
        if command:
            command.join()
            os.killpg(0, signal.SIGKILL)

    # matplotlib was imported before any kernel could choose its backend.
    matplotlib.rcParams["backend"] = "module://matplotlib_inline.backend_inline"
    # A kernel that was not forked would have a random state of its own, and the usual start method.
    numpy.random.seed()
    set_start_method(None, force=True)
    os.setsid()
    Thread(target=end_with_the_command, daemon=True).start()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    # It lives for seconds, and searching the libraries for garbage would take a sixth of that.
    gc.freeze()
    gc.set_threshold(200_000)
    IPKernelApp.launch_instance(arguments)


class _Forking(LocalProvisioner):
    """The provisioner that starts a kernel by forking."""

    async def launch_kernel(self, cmd: list[str], **kwargs: Any) -> Any:
        self.process = _Forked(cmd[3:], kwargs["env"], kwargs["cwd"])  # type: ignore[assignment]
        return self.connection_info


class _Manager(AsyncKernelManager):
    """The manager of one notebook's kernel.

    It sets that kernel's variables, and forks it on Linux.
    """

    variables = Dict().tag(config=True)

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if sys.platform == "linux":
            self.provisioner = _Forking(kernel_spec=self.kernel_spec, parent=self)
        _started.append(self)

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        await super().start_kernel(**options, env=os.environ | self.variables)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder for the kernels' files, with everything made ready to start them."""
    # A socket's path may have only about 100 bytes.
    if len(tempfile.gettempdir()) > 50 and os.name == "posix":
        tempfile.tempdir = "/tmp"
    with tempfile.TemporaryDirectory() as at:
        # Another environment may have registered itself as `python3`. JUPYTER_PATH comes before it.
        spec = Path(at, "kernels", KERNEL["name"], "kernel.json")
        spec.parent.mkdir(parents=True)
        # A kernel logs its own shutdown as an error. Those of a cell reach us by another way.
        argv = [
            sys.executable,
            "-m",
            "ipykernel_launcher",
            "-f",
            "{connection_file}",
            "--log-level=CRITICAL",
        ]
        spec.write_text(json.dumps({**KERNEL, "argv": argv}))
        logging.getLogger("papermill").setLevel(logging.CRITICAL)  # each fault is raised as well
        # Several run at once, so each keeps to one core. None is debugged.
        os.environ.update(
            JUPYTER_PATH=at, OPENBLAS_NUM_THREADS="1", PYDEVD_DISABLE_FILE_VALIDATION="1"
        )
        if sys.platform == "linux":
            forkserver.set_forkserver_preload(WARM)
            forkserver.ensure_running()
        yield Path(at)


def in_parallel(work: Callable[[Path], None], notebooks: Sequence[Path]) -> None:
    """Do the work on each notebook, several at once. After a fault, no kernel is left running."""
    # There is one more than the cores, since a kernel also waits, as it starts and ends.
    pool = ThreadPoolExecutor(min(cpu_count() + 1, MAX_KERNELS))
    jobs = [pool.submit(work, path) for path in notebooks]
    try:
        for job in jobs:
            job.result()
    finally:
        # A kernel is in a process group of its own, which the terminal's Ctrl-C does not reach.
        pool.shutdown(wait=False, cancel_futures=True)
        while not all(job.done() for job in jobs):
            for manager in list(_started):
                process = getattr(manager.provisioner, "process", None)
                if process:
                    process.kill()
            time.sleep(0.1)
        _started.clear()


def execute(
    notebook: Any, path: Path, parameters: dict[str, Any], variables: dict[str, str], scratch: Path
) -> Any:
    """A notebook, executed with these parameters and environment variables.

    `path` is not written.
    """
    copy = scratch / f"{uuid4().hex[:8]}.ipynb"
    nbformat.write(notebook, copy)
    manager: dict[str, Any] = {"variables": variables}
    if os.name == "posix":  # private files, in place of open ports
        manager |= {"transport": "ipc", "ip": str(copy.with_suffix(""))}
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
            config=Config(KernelManager=manager),
        )
    except papermill.PapermillExecutionError as error:
        raise DangerbandError(
            f"{path.name}, cell {error.exec_count}: {error.ename}: {error.evalue}"
        ) from None
    except DeadKernelError:
        raise DangerbandError(
            f"{path.name}: its kernel was killed or crashed, as when memory runs out."
        ) from None
    except RuntimeError as error:
        if not str(error).startswith("Kernel "):
            raise
        raise DangerbandError(
            f"{path.name}: its kernel did not start ({error}). An IPython startup file may be the"
            " cause."
        ) from None
