"""`dangerband reproduce`: execute notebooks in place, leaving nothing that varies by run."""

import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
from papermill.translators import PythonTranslator

from dangerband_core import files, paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook import publishing, scoreboard
from dangerband_core.notebook.parameters import Parameters
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.tools import findings, kernels
from dangerband_core.tools.report import write_report
from dangerband_core.tools.working_copy import is_injected, lay_out, parameters_of

FRONT_PAGE = "start_here"


def reproduce(
    names: Sequence[str], study: str | None, into: Path | None, data: Path | None, n: int | None
) -> None:
    """Execute these notebooks, or all, and bring up to date whatever quotes them."""
    root = paths.writable(into.expanduser().resolve() if into else paths.root(), "--into")
    folders_own = parameters_of(root)
    parameters = _study_and_data(root, study, data)
    if into and root != paths.SHIPPED:
        lay_out(root, parameters)
        folders_own = parameters
    study_name = Path(parameters.get("study", paths.DEFAULT_STUDY)).stem
    # A folder's notebooks show its own study in full, whatever else is run from it.
    in_place = parameters == folders_own and n is None
    target = (
        root / "notebooks" if in_place else publishing.explored(root) / "notebooks" / study_name
    )
    is_published_run = not parameters and n is None
    # A notebook's own default gives way to a study that was named, even if that is `confirm`.
    given: dict[str, Any] = ({"study": paths.DEFAULT_STUDY} if study else {}) | parameters
    if n:
        given["n"] = n

    chosen = _notebooks_named(root, names)
    print(f"Executing study {study_name} into {target}", flush=True)
    with kernels.scratch_folder() as scratch:
        chosen += [
            path for path in _outdated(root, given, build_all=not names) if path not in chosen
        ]
        execution = _Execution(given, target, scratch, is_published_run)
        # The front page collects the others' verdicts, so it waits for them.
        front = [path for path in chosen if paths.notebook_name(path) == FRONT_PAGE]
        others = [path for path in chosen if path not in front]
        kernels.in_parallel(execution.rebuild, others[::-1])  # the slowest come last by name
        kernels.in_parallel(execution.rebuild, front)
    if in_place:
        execution.faults += _update_pages(root, check=is_published_run)
    if execution.faults:
        raise DangerbandError("\n".join(execution.faults))
    # The owner of a working copy may have changed what the report quotes.
    if root == paths.SHIPPED and is_published_run:
        write_report(root, root / paths.REPORT)


def _study_and_data(root: Path, study: str | None, data: Path | None) -> dict[str, str]:
    """The study and the data to analyze, as far as they are not the published ones.

    Notebooks run in their own folder, so each path is made absolute.
    """
    parameters = parameters_of(root) if study is None else {}
    if data:
        parameters["data"] = str(data.expanduser().resolve())
    if study is None:
        return parameters
    if Path(study).expanduser().is_file() or not (root / "params" / f"{study}.yaml").is_file():
        found = load_study(study)  # a bad study fails once, before any kernel starts
        study = found.name if found.is_shipped else str(found.files[0].resolve())
        # `--into` copies no answers of a user's study, so `data` points at where they are.
        own_answers = paths.data_folder() / found.name
        if not found.is_shipped and root != paths.root() and own_answers.is_dir():
            parameters.setdefault("data", str(own_answers))
    return parameters if study == paths.DEFAULT_STUDY else {**parameters, "study": study}


def _notebooks_named(root: Path, names: Sequence[str]) -> list[Path]:
    """The notebooks of these names, or all if there are none."""
    every = files.matching(root, "notebooks/*.ipynb")
    known = [paths.notebook_name(path) for path in every]
    wanted = [paths.notebook_name(name) for name in names] or known
    unknown = [name for name in wanted if name not in known]
    if unknown:
        raise DangerbandError(f"No notebook {unknown[0]!r}. There are {', '.join(known)}.")
    return [path for path in every if paths.notebook_name(path) in wanted]


def _outdated(root: Path, given: dict[str, Any], build_all: bool) -> list[Path]:
    """The notebooks whose saved results rest on answers that have changed, and so must run again.

    Finding out builds tables of answers while the kernels warm up, which each kernel would
    otherwise do for itself.
    """
    # A notebook that needs the study will say what is wrong with it.
    with chdir(root), suppress(DangerbandError, ValueError):
        parameters = Parameters(**given)
        study = load_study(parameters.study)
        tables = AnswerTables(study, paths.data_folder(parameters.data))
        for experiment, arms in study.experiments.items():
            if build_all and any(arm.n for arm in arms.values()):
                tables.columns(experiment)
        names = scoreboard.outdated(publishing.study_folder(parameters, study), tables)
        return [path for path in _notebooks_named(root, ()) if paths.notebook_name(path) in names]
    return []


def _update_pages(root: Path, check: bool) -> list[str]:
    """Copy the saved tables into the pages that quote them, and return their findings' faults."""
    faults: list[str] = []
    for page in files.matching(root, "README.md") + files.matching(root, "docs/*.md"):
        text = findings.with_current_results(page, root)
        files.replace(page, text.encode(errors="surrogateescape"))
        if check:
            faults += findings.check_page(page)
    return faults


@dataclass
class _Execution:
    """What all the notebooks of one `reproduce` are executed with."""

    parameters: dict[str, Any]
    target: Path
    """The folder for the executed notebooks."""
    scratch: Path
    is_published_run: bool
    faults: list[str] = field(default_factory=list)
    """The findings that no longer hold."""

    def rebuild(self, path: Path) -> None:
        """Execute a notebook. It is saved only once it has run to its end."""
        sys.stdout.write(f"Executing {path.name}\n")
        before = path.read_bytes()
        notebook = _read(path)
        log = self.scratch / f"{path.name}.log"
        variables = {publishing.NOTEBOOK_VARIABLE: path.name, publishing.LOG_VARIABLE: str(log)}
        executed = kernels.execute(notebook, path, self._changes(notebook), variables, self.scratch)
        publishing.record_publication(log, path.name)
        if not self.is_published_run:
            findings.leave_out(executed, only_shipped=self.target == path.parent)
        executed = _without_noise(executed)
        self.faults += findings.check_notebook(executed, path)
        if path.read_bytes() != before:
            raise DangerbandError(
                f"{path.name} was saved while it ran, and is left as you saved it. Run this again."
            )
        self.target.mkdir(parents=True, exist_ok=True)
        files.replace(self.target / path.name, (nbformat.writes(executed) + "\n").encode())

    def _changes(self, notebook: Any) -> dict[str, Any]:
        """The parameters that this notebook has, and that differ from its own defaults."""
        cells = (cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
        defaults = {p.name: p.default for cell in cells for p in PythonTranslator.inspect(cell)}
        return {
            name: value
            for name, value in self.parameters.items()
            if name in defaults and defaults[name] != PythonTranslator.translate(value)
        }


def _read(path: Path) -> Any:
    """A notebook, without the parameters that an earlier run gave it."""
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise DangerbandError(f"{path} is not a notebook, or is damaged.") from None
    notebook.cells = [cell for cell in notebook.cells if not is_injected(cell)]
    return notebook


def _without_noise(notebook: Any) -> Any:
    """An executed notebook without times, ids and whatever else varies from run to run."""
    notebook.metadata.pop("papermill", None)
    notebook.metadata |= {"kernelspec": kernels.KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)
        if is_injected(cell):
            cell.id = "injected-parameters"
        if cell.cell_type == "code":
            # `Run.stop` has already said why the notebook ended.
            outputs = [output for output in cell.outputs if output.get("ename") != "SystemExit"]
            cell.outputs = _with_streams_joined(outputs)
    return nbformat.from_dict(notebook)


def _with_streams_joined(outputs: list[Any]) -> list[Any]:
    """The kernel cuts printed text into pieces by the clock. This puts them together again."""
    joined: list[Any] = []
    for output in outputs:
        if joined and output.output_type == "stream" and output.name == joined[-1].get("name"):
            joined[-1].text += output.text
        else:
            joined.append(output)
    return joined
