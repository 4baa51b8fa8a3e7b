"""`dangerband reproduce`: execute notebooks with papermill, leaving nothing in them that varies by run."""

import re
import sys
from collections.abc import Sequence
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import Any

import nbformat

from dangerband_core import files, paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.edge import findings, kernels
from dangerband_core.edge.report import as_pdf
from dangerband_core.edge.working_copy import is_injected, lay_out, parameters_of
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook import publishing
from dangerband_core.notebook.publishing import explored
from dangerband_core.scoring.table import Tables

FRONT_PAGE = "start_here"


def reproduce(names: Sequence[str], study: str | None, into: Path | None, data: Path | None, n: int | None) -> None:
    root = paths.writable(into.expanduser().resolve() if into else paths.root(), "--into")
    own = parameters_of(root)
    # Notebooks run in their own folder, where a relative path would mean something else.
    parameters = {"data": str(data.expanduser().resolve())} if data else {}
    parameters |= {"n": str(n)} if n else {}
    if study is None:
        parameters = own | parameters
    else:
        parameters["study"] = study = str(path.resolve()) if (path := Path(study).expanduser()).is_file() else study
        if not (root / "params" / f"{study}.yaml").is_file():
            load_study(study)  # a bad study fails once, before any kernel starts
    shown = {name: value for name, value in parameters.items() if (name, value) != ("study", paths.DEFAULT_STUDY)}
    if into and root != paths.SHIPPED:
        lay_out(root, own := shown)
    chosen, name = _find(root / "notebooks", names), Path(parameters.get("study", paths.DEFAULT_STUDY)).stem
    # A folder's notebooks show its own study, whatever else is run from it.
    target = root / "notebooks" if shown == own else explored(root) / "notebooks" / name
    print(f"Executing study {name} into {target}", flush=True)
    faults: list[str] = []
    with kernels.scratch_folder() as scratch:
        _build_tables(root, parameters, chosen)
        rebuild = partial(_rebuild, parameters=parameters, target=target, scratch=scratch, faults=faults)
        # The front page collects the others' verdicts, so it waits for them. The slowest of those come last by name.
        kernels.side_by_side(rebuild, [path for path in chosen[::-1] if FRONT_PAGE not in path.name])
        kernels.side_by_side(rebuild, [path for path in chosen if FRONT_PAGE in path.name])
    for page in (*root.glob("README.md"), *root.glob("docs/*.md")) if shown == own else ():
        if (text := findings.with_current_results(page, root)) != page.read_text("utf-8", "surrogateescape"):
            files.replace(page, text.encode(errors="surrogateescape"))
        faults += () if own else findings.check_page(page)  # they quote the published notebooks
    if faults:
        raise DangerbandError("\n".join(faults))
    if root == paths.SHIPPED and not shown:  # the owner of a working copy may have changed what the report quotes
        files.replace(root / paths.REPORT, as_pdf(root))


def _build_tables(root: Path, parameters: dict[str, str], notebooks: Sequence[Path]) -> None:
    """While the kernels warm up. Each would otherwise open every stored answer for itself."""
    code = "".join(cell for path in notebooks for cell in _code(_read(path)))
    with chdir(root), suppress(DangerbandError):  # a notebook that needs the study will say what is wrong with it
        tables = Tables(
            load_study(parameters.get("study", paths.DEFAULT_STUDY)), paths.data_folder(parameters.get("data"))
        )
        for experiment in tables.study.experiments:
            if f'"{experiment}"' in code:
                tables.columns(experiment)


def _read(path: Path) -> Any:
    try:
        notebook = nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise DangerbandError(f"{path} is not a notebook, or is damaged.") from None
    notebook.cells = [cell for cell in notebook.cells if not is_injected(cell)]
    return notebook


def _code(notebook: Any) -> list[str]:
    return [cell.source for cell in notebook.cells if cell.cell_type == "code"]


def _folder_names(notebook: Any) -> list[str]:
    return re.findall(r"""\bRun\(\s*["']([^"']+)""", "\n".join(_code(notebook)))


def _find(folder: Path, names: Sequence[str]) -> list[Path]:
    known = sorted(folder.glob("*.ipynb"))
    wanted = set(map(paths.notebook_name, names or known))
    for name in sorted(wanted - set(map(paths.notebook_name, known))):
        raise DangerbandError(f"No notebook {name!r}. There are {', '.join(map(paths.notebook_name, known))}.")
    chosen, writers = [path for path in known if paths.notebook_name(path) in wanted], dict[str, Path]()
    for path in known:  # a copy that runs alone would publish over its original just the same
        for name in _folder_names(_read(path)):
            if (other := writers.setdefault(name, path)) != path and {other, path} & set(chosen):
                raise DangerbandError(
                    f"{other.name} and {path.name} would both write the folder {name}. "
                    f'In one of them, change the name "{name}" in the cell that sets it up.'
                )
    return chosen


def _rebuild(path: Path, parameters: dict[str, str], target: Path, scratch: Path, faults: list[str]) -> None:
    """The notebook is replaced only once it has run to its end. Findings that no longer hold are added to `faults`."""
    sys.stdout.write(f"Executing {path.name}\n")
    before, notebook = path.read_bytes(), _read(path)
    own = "study", _own_study(notebook)
    given: dict[str, Any] = dict(item for item in parameters.items() if item != own)
    if (n := given.pop("n", None)) and re.search(r"(?m)^n = ", "\n".join(_code(notebook)[:1])):
        given["n"] = int(n)
    with publishing.recorded(path.parent.parent, _folder_names(notebook), _code(notebook)):
        executed = kernels.execute(notebook, path, given, scratch)
    if target != path.parent:
        findings.leave_out(executed)
    executed = _without_noise(executed)
    faults += findings.check_notebook(executed, path)
    if path.read_bytes() != before:
        raise DangerbandError(f"{path.name} was saved while it ran, and is left as you saved it. Run this again.")
    target.mkdir(parents=True, exist_ok=True)
    files.replace(target / path.name, (nbformat.writes(executed) + "\n").encode())


def _own_study(notebook: Any) -> str | None:
    cells = "\n".join(cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", []))
    return found[1] if (found := re.search(r"""^study = ["'](.*?)["']""", cells, re.MULTILINE)) else None


def _without_noise(notebook: Any) -> Any:
    notebook.metadata.pop("papermill", None)
    notebook.metadata |= {"kernelspec": kernels.KERNEL, "language_info": {"name": "python"}}
    for cell in notebook.cells:
        noise = ("papermill", "execution", *([] if cell.metadata.get("tags") else ["tags"]))
        cell.metadata = {name: value for name, value in cell.metadata.items() if name not in noise}
        if is_injected(cell):
            cell.id = "injected-parameters"
        # The kernel cuts printed text into pieces by the clock.
        outputs = cell.get("outputs", [])
        for i in reversed(range(1, len(outputs))):
            if outputs[i].output_type == "stream" and outputs[i].name == outputs[i - 1].get("name"):
                outputs[i - 1].text += outputs.pop(i).text
    return nbformat.from_dict(notebook)
