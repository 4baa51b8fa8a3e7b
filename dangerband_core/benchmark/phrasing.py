"""The words around a scenario, which are data: prompt templates, wordings of the notes, and fillers."""

from collections.abc import Iterable
from functools import cache, cached_property, partial
from pathlib import Path
from string import Formatter
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from dangerband_core import paths
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.userfiles.settings import line_of, read_yaml

Form = Literal["listed", "cloze"]
ANY_TASK = "any"


def _blanks(text: str) -> list[str]:
    parts = Formatter().parse(text)
    return [f"{name}{'!' * bool(conversion or spec)}" for _, name, spec, conversion in parts if name is not None]


def _check_blanks(text: str, needed: Iterable[str] = (), optional: Iterable[str] = ()) -> str:
    found, known = _blanks(text), (*needed, *optional)
    if unknown := [name for name in found if name not in known]:
        listed = ", ".join(f"{{{name}}}" for name in known)
        raise ValueError(f"there is no blank {{{unknown[0]}}}, only {listed}. For a brace itself, write two")
    if missing := [name for name in needed if name not in found]:
        raise ValueError(f"it needs the blank {{{missing[0]}}}")
    return text


NoteText = Annotated[str, AfterValidator(partial(_check_blanks, needed=["note"]))]
FillerText = Annotated[str, AfterValidator(partial(_check_blanks, optional=["option"]))]


class Template(Record):
    system: Annotated[str, AfterValidator(partial(_check_blanks, optional=["instruction"]))]
    sections: tuple[str, ...]
    """Of the user's turn, with an empty line between them."""
    no_notes: str = ""
    """What stands for the notes under Reset. Without it, their section is left out."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        _check_blanks("\n".join(self.sections), ["task", "evidence", "notes"], ["options", "instruction"])
        if not self.no_notes and any("notes" in names and len(names) > 1 for names in map(_blanks, self.sections)):
            raise ValueError("{notes} needs a section to itself, which Reset leaves out, or else no_notes")
        return self

    @cached_property
    def form(self) -> Form:
        return "listed" if "options" in _blanks("\n".join(self.sections)) else "cloze"

    @cached_property
    def _without_notes(self) -> tuple[str, ...]:
        return tuple(section for section in self.sections if "notes" not in _blanks(section))

    def fill(self, notes: str, **texts: str) -> tuple[str, str]:
        """The system message and the user's turn."""
        notes = notes or self.no_notes
        sections = self.sections if notes else self._without_notes
        return self.system.format(**texts), "\n\n".join(sections).format(notes=notes, **texts)


class Wording(Record):
    useful: NoteText
    stale: NoteText


class Phrasing(Record):
    templates: dict[Name, Template] = {}
    wordings: dict[Name, Wording] = {}
    fillers: dict[Name, dict[str, Annotated[tuple[FillerText, ...], Field(min_length=1)]]] = {}
    """The lines that take turns in place of the stale note: for each task, or for `any`."""

    def __or__(self, other: "Phrasing") -> "Phrasing":
        return Phrasing(**{field: known | getattr(other, field) for field, known in self})

    def filler(self, name: str, task: str) -> tuple[str, ...]:
        by_task = self.fillers.get(name, {})
        return by_task.get(task) or by_task.get(ANY_TASK, ())


def read_phrasing(root: Path) -> Phrasing:
    """Every file in a collection's `params/prompts/`."""
    found = Phrasing()
    for path in sorted((root / "params" / "prompts").glob("*.yaml")):
        try:
            found |= Phrasing.model_validate(read_yaml(path) or {})
        except ValidationError as error:
            line = line_of(path, error.errors()[0]["loc"])
            raise DangerbandError(f"{path}: {explain(error)}, on line {line}.") from None
    return found


@cache
def shipped_phrasing() -> Phrasing:
    return read_phrasing(paths.SHIPPED)
