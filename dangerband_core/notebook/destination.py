"""Where a notebook's files go. Published results are written only by the published notebook, as published."""

from pathlib import Path

from dangerband_core import paths
from dangerband_core.notebook.parameters import Parameters
from dangerband_core.notebook.publishing import may_write
from dangerband_core.records import sha256
from dangerband_core.study import Study, load_study

EXPLORED, EDITED = "explored", "edited"


def study_folder(parameters: Parameters, study: Study) -> Path:
    """It holds a folder for each notebook that was run with these parameters."""
    if parameters.figures:
        return paths.writable(parameters.figures, "the parameter `figures`") / study.name
    root = paths.writable(paths.root(), "the parameter `figures`")
    changed = _changes(parameters, study) if _is_published(study.name) else ""
    return (root / EXPLORED / changed if changed else root / "figures") / study.name


def notebook_folder(parameters: Parameters, home: Path, name: str) -> Path:
    if not parameters.figures and home.parent.name == "figures" and not may_write(home / name):
        home = paths.root() / EXPLORED / EDITED / home.name
    if home.is_relative_to(paths.root() / EXPLORED):
        explored(paths.root())
    return home / name


def explored(root: Path) -> Path:
    """The folder for whatever is not published, which git ignores."""
    if not (ignore := root / EXPLORED / ".gitignore").exists():
        ignore.parent.mkdir(exist_ok=True)
        ignore.write_text("*\n")
    return ignore.parent


def _is_published(name: str) -> bool:
    return all((paths.SHIPPED / part).exists() for part in (f"params/{name}.yaml", f"frozen_data/scenarios/{name}"))


def _changes(parameters: Parameters, study: Study) -> str:
    """A folder name such as `n-40_seed-1`, or nothing if all is as published."""
    changed = parameters.model_dump(exclude_defaults=True, exclude={"study"})
    if paths.data_folder(parameters.data) == paths.data_folder():
        changed.pop("data", None)
    if study.model_dump(exclude={"source"}) != load_study(study.name).model_dump(exclude={"source"}):
        changed["study"] = study.model_dump_json()
    return "_".join(f"{name}-{v if isinstance(v, int) else sha256(str(v))[:6]}" for name, v in changed.items())
