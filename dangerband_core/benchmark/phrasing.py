"""The words around a scenario, as data: templates, wordings, fillers and the grammar of ways."""

from collections.abc import Iterable
from functools import cache, cached_property, partial
from pathlib import Path
from string import Formatter
from typing import Annotated, Literal, Self, TypeVar

from pydantic import AfterValidator, Field, ValidationError, model_validator

from dangerband_core import files, paths
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.userfiles import line_of, read_yaml

Form = Literal["listed", "cloze"]
"""Whether a prompt prints the options."""
BegunFormat = Literal["begun", "listed"]
FreeFormat = Literal["word", "json", "action"]
Format = Literal[BegunFormat, FreeFormat]
"""How the answer is asked for: begun with a stem, or as a free reply."""
ANY_TASK = "any"


def _blanks(text: str) -> list[str]:
    """The names in braces. One with a conversion or a format gets a "!", so that it is unknown."""
    return [
        f"{name}!" if conversion or spec else name
        for _, name, spec, conversion in Formatter().parse(text)
        if name is not None
    ]


def _check_blanks(text: str, needed: Iterable[str] = (), optional: Iterable[str] = ()) -> str:
    found = _blanks(text)
    known = (*needed, *optional)
    unknown = [name for name in found if name not in known]
    if unknown:
        others = ", only " + ", ".join(f"{{{name}}}" for name in known) if known else ""
        raise ValueError(
            f"there is no blank {{{unknown[0]}}}{others}. For a brace itself, write two"
        )
    missing = [name for name in needed if name not in found]
    if missing:
        raise ValueError(f"it needs the blank {{{missing[0]}}}")
    return text


def _needs(blank: str) -> AfterValidator:
    return AfterValidator(partial(_check_blanks, needed=[blank]))


def _allows(*blanks: str) -> AfterValidator:
    return AfterValidator(partial(_check_blanks, optional=blanks))


T = TypeVar("T")
Some = Annotated[tuple[T, ...], Field(min_length=1)]
PlainText = Annotated[str, _allows()]
NoteText = Annotated[str, _needs("note")]
FillerText = Annotated[str, _allows("option")]


class Template(Record):
    """A system message, and the layout of the user's turn."""

    system: Annotated[str, _allows("instruction")]
    sections: tuple[str, ...]
    """The parts of the user's turn, with an empty line between them."""
    no_notes: str = ""
    """What stands for the notes under Reset. Without it, their section is left out."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        whole = "\n".join(self.sections)
        _check_blanks(whole, ["task", "evidence", "notes"], ["options", "instruction"])
        shared = any("notes" in names and len(names) > 1 for names in map(_blanks, self.sections))
        if shared and not self.no_notes:
            raise ValueError(
                "{notes} needs a section to itself, which Reset leaves out, or else no_notes"
            )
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
    """The labels around the useful note and around each stale one."""

    useful: NoteText
    stale: NoteText


class Grammar(Record):
    """The choices for each part of a way of asking. A file need give only the parts it changes."""

    system: Some[PlainText] = ()
    evidence_heading: Some[Annotated[str, _needs("evidence")]] = ()
    notes_heading: Some[Annotated[str, _needs("notes")]] = ()
    question_heading: Some[Annotated[str, _needs("task")]] = ()
    options_heading: Some[Annotated[str, _needs("options")]] = ()
    labels: Some[Wording] = ()
    sentence: dict[str, Some[Annotated[str, _needs("option")]]] = {}
    """By task: how a note states its conclusion. Any other task keeps its own notes."""
    question: dict[str, Some[Annotated[str, _allows("task")]]] = {}
    """By task. Any other task keeps its own question."""
    stem: dict[BegunFormat, Some[Annotated[str, _allows("stem")]]] = {}
    instruction: dict[FreeFormat, Some[PlainText]] = {}
    option_instruction: dict[FreeFormat, Some[PlainText]] = {}
    """In place of `instruction`, for a task with no sentences here. Its options may be long."""
    advice: Some[PlainText] = ()
    aside: Some[PlainText] = ()

    def __or__(self, other: "Grammar") -> "Grammar":
        """This grammar, with each list of choices that the other gives in place of its own."""
        parts = {}
        for part, ours in self:
            theirs = getattr(other, part)
            parts[part] = ours | theirs if isinstance(ours, dict) else theirs or ours
        return self.model_copy(update=parts)


class Phrasing(Record):
    """All the words that a study can draw on."""

    templates: dict[Name, Template] = {}
    wordings: dict[Name, Wording] = {}
    fillers: dict[Name, dict[str, Some[FillerText]]] = {}
    """The lines that take turns in place of the stale note: for each task, or for `any`."""
    grammar: Grammar = Grammar()

    def __or__(self, other: "Phrasing") -> "Phrasing":
        """Both together. Where they use one name, the other's entry wins."""
        merged = {kind: ours | getattr(other, kind) for kind, ours in self}
        for name, by_task in other.fillers.items():
            if ANY_TASK not in by_task:  # the tasks that it does not name keep their lines
                merged["fillers"][name] = self.fillers.get(name, {}) | by_task
        return self.model_copy(update=merged)

    def filler(self, name: str, task: str) -> tuple[str, ...]:
        """The lines of this filler for a task, or none."""
        by_task = self.fillers.get(name, {})
        return by_task.get(task) or by_task.get(ANY_TASK, ())


def read_phrasing(root: Path) -> Phrasing:
    """The words of every file in a collection's `params/prompts/`."""
    found = Phrasing()
    for path in files.matching(root, "params/prompts/*.yaml"):
        try:
            found |= Phrasing.model_validate(read_yaml(path) or {})
        except ValidationError as error:
            line = line_of(path, error.errors()[0]["loc"])
            raise DangerbandError(f"{path}: {explain(error)}, on line {line}.") from None
    return found


@cache
def shipped_phrasing() -> Phrasing:
    """The words that come with the collection."""
    return read_phrasing(paths.SHIPPED)
