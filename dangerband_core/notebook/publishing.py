"""Where a notebook's files go. Only `dangerband reproduce` changes a published one."""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from dangerband_core import files, paths
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.parameters import Parameters
from dangerband_core.records import Record, sha256

EXPLORED = "explored"
"""The folder for whatever is not published, which git ignores."""
EDITED = "edited"
"""The folder within that for files that would have changed a published one."""
NOTEBOOK_VARIABLE = "DANGERBAND_NOTEBOOK"
LOG_VARIABLE = "DANGERBAND_LOG"
"""`reproduce` sets these for a kernel: its notebook's name, and a file that lists what it saves."""


class Publication(Record):
    """What `reproduce` last wrote into a notebook's folder. It is kept there, as `.published`."""

    notebook: str = ""
    files: tuple[str, ...] = ()

    @classmethod
    def read(cls, folder: Path) -> "Publication":
        saved = json.loads(files.read(folder / ".published") or "{}")
        return cls(notebook=saved.get("notebook", ""), files=saved.get("files", ()))

    def write(self, folder: Path) -> None:
        files.replace(folder / ".published", f"{self.model_dump_json()}\n".encode())


def is_reproducing() -> bool:
    """Whether this kernel was started by `dangerband reproduce`."""
    return LOG_VARIABLE in os.environ


def explored(root: Path) -> Path:
    """A collection's folder for whatever is not published. It is made if it is not there."""
    ignore = root / EXPLORED / ".gitignore"
    if not ignore.exists():
        ignore.parent.mkdir(exist_ok=True)
        ignore.write_text("*\n")
    return ignore.parent


def study_folder(parameters: Parameters, study: Study) -> Path:
    """The folder that holds a folder for each notebook that is run with these parameters."""
    if parameters.figures:
        return paths.writable(parameters.figures, "the parameter `figures`") / study.name
    root = paths.writable(paths.root(), "the parameter `figures`")
    changes = _changes(parameters, study)
    return (root / EXPLORED / changes if changes else root / "figures") / study.name


def is_published_run(parameters: Parameters, study: Study) -> bool:
    """Whether these are the study and the parameters about which the findings were written."""
    return study.name == paths.DEFAULT_STUDY and not _changes(parameters, study)


def _is_published(study: Study) -> bool:
    """Whether the collection ships answers to a study of this name."""
    has_answers = (paths.SHIPPED / "frozen_data" / "scenarios" / study.name).exists()
    return study.name in paths.SHIPPED_STUDIES and has_answers


def _changes(parameters: Parameters, study: Study) -> str:
    """A folder's name such as `n-40_seed-1`, or nothing if all is at its default."""
    changed = parameters.model_dump(exclude_defaults=True, exclude={"study", "figures"})
    # A study of one's own has no default folder of answers to depart from.
    if not _is_published(study) or paths.data_folder(parameters.data) == paths.data_folder():
        changed.pop("data", None)
    if _is_published(study) and not study.is_shipped:
        fields = study.model_dump_json(exclude={"source"})
        if fields != load_study(study.name).model_dump_json(exclude={"source"}):
            changed["study"] = fields
    return "_".join(
        f"{name}-{value if isinstance(value, int | float) else sha256(str(value))[:6]}"
        for name, value in changed.items()
    )


class Destination:
    """One notebook's folder of tables and figures."""

    def __init__(self, parameters: Parameters, study: Study, name: str) -> None:
        self.folder = study_folder(parameters, study) / name
        in_place = not parameters.figures and not _changes(parameters, study)
        self._is_guarded = in_place and _is_published(study) and not is_reproducing()
        if is_reproducing():
            self._refuse_another_notebooks_folder()

    def save(
        self, contents: Mapping[str, bytes], differs: Callable[[Path, bytes], bool] | None = None
    ) -> Path:
        """Save some files that belong together, and return the folder that they went to.

        If any would change a published file, all go to `explored/edited/`. `differs` says whether
        one would, where its bytes may vary for no reason.
        """
        folder = self.folder
        if self._is_guarded:
            present = {name: new for name, new in contents.items() if (folder / name).exists()}
            differs = differs or _has_other_bytes
            if any(differs(folder / name, new) for name, new in present.items()):
                folder = paths.root() / EXPLORED / EDITED / folder.parent.name / folder.name
            else:
                contents = {name: new for name, new in contents.items() if name not in present}
        if folder.is_relative_to(paths.root() / EXPLORED):
            explored(paths.root())
        for name, content in contents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            files.replace(folder / name, content)
        if is_reproducing():
            with Path(os.environ[LOG_VARIABLE]).open("a", encoding="utf-8") as log:
                log.writelines(json.dumps([str(folder), name]) + "\n" for name in contents)
        return folder

    def _refuse_another_notebooks_folder(self) -> None:
        """A copy of a notebook would otherwise publish over its original."""
        this = os.environ[NOTEBOOK_VARIABLE]
        name = self.folder.name
        shipped = paths.SHIPPED / "figures" / paths.DEFAULT_STUDY / name
        owner = Publication.read(self.folder).notebook or Publication.read(shipped).notebook
        if owner not in ("", this) and (paths.root() / "notebooks" / owner).exists():
            raise DangerbandError(
                f"{owner} and {this} would both write the folder {name}. "
                f'In {this}, change the name "{name}" in the cell that sets it up.'
            )


def _has_other_bytes(path: Path, content: bytes) -> bool:
    return files.read(path) != files.with_unix_ends(content)


def record_publication(log: Path, notebook: str) -> None:
    """Note what a notebook has saved under `reproduce`, and remove what it no longer makes."""
    saved: dict[Path, set[str]] = {}
    for line in files.read(log).splitlines():
        folder, name = json.loads(line)
        saved.setdefault(Path(folder), set()).add(name)
    for folder, names in saved.items():
        for name in set(Publication.read(folder).files) - names:
            (folder / name).unlink(missing_ok=True)
        Publication(notebook=notebook, files=tuple(sorted(names))).write(folder)
