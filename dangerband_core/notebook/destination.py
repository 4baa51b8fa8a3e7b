"""Where a notebook's files go. Published results are written only by the published notebook, as published."""

from pathlib import Path

from dangerband_core import paths
from dangerband_core.notebook.kernel import strayed_from
from dangerband_core.notebook.parameters import Parameters
from dangerband_core.records import sha256
from dangerband_core.study import Study, load_study

EXPLORED = "explored"


def study_folder(parameters: Parameters, study: Study) -> Path:
    """It holds a folder for each notebook that was run with these parameters."""
    if parameters.figures:
        return paths.writable(parameters.figures, "the parameter `figures`") / study.name
    root = paths.writable(paths.root(), "the parameter `figures`")
    changed = _changes(parameters, study) if _is_published(study.name) else ""
    return (root / EXPLORED / changed if changed else root / "figures") / study.name


def notebook_folder(parameters: Parameters, home: Path, name: str) -> Path:
    notebook = next((p for p in sorted(paths.root().glob("notebooks/*.ipynb")) if paths.notebook_name(p) == name), None)
    published = not parameters.figures and home.parent.name == "figures" and _is_published(home.name)
    if published and notebook and strayed_from(notebook):
        home = paths.root() / EXPLORED / "edited" / home.name
    if home.is_relative_to(explored := paths.root() / EXPLORED) and not (explored / ".gitignore").exists():
        explored.mkdir(exist_ok=True)
        (explored / ".gitignore").write_text("*\n")
    return home / name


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
