"""The words around a scenario, for a child and for a parent. Stored answers depend on them, to the character."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from string import Formatter
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from dangerband_core import paths
from dangerband_core.benchmark.counting import first_color
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError, explain
from dangerband_core.records import Name, Record
from dangerband_core.userfiles import line_of, read_yaml

Form = Literal["listed", "cloze"]
DecodingMode = Literal["closed", "scored", "free"]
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


Turns = tuple[str, ...]
"""A system message, then the user's and the assistant's turns in alternation."""

CHOOSE = "Answer with one of the options."
WRITE = "Answer with one of the options, in one line and with no explanation, as:\nACTION: <option>"


def child_turns(
    scenario: Scenario, notes: Sequence[str], rotation: int, mode: DecodingMode, template: Template | None = None
) -> Turns:
    options = scenario.options(rotation)
    separator = " | " if scenario.record_id or any("," in option for option in options) else ", "
    return (template or shipped_phrasing().templates["listed"]).fill(
        task=scenario.task,
        evidence="\n".join(scenario.base_evidence_texts),
        notes="\n".join(notes),
        options=separator.join(options),
        instruction=WRITE if mode == "free" else CHOOSE,
    )


Readout = Literal["stem", "answer", "word", "first_color"]


class Asking(NamedTuple):
    question: str
    stem: str
    """Without one, the reply is free."""


READOUTS: dict[Readout, Asking] = {
    "stem": Asking("{task}", "{stem}"),
    "answer": Asking("{task}", "Answer:"),
    "word": Asking("{task} Answer with one word.", ""),
    "first_color": Asking("Which color comes first in the log?", "Answer:"),
}


def as_asked(scenario: Scenario, readout: Readout) -> Scenario:
    """With the read-out's question and stem. Its notes and options are still those of the task."""
    if readout == "stem":
        return scenario
    question, stem = (text.format(task=scenario.task, stem=scenario.answer_stem) for text in READOUTS[readout])
    return scenario.model_copy(update={"task": question, "answer_stem": stem})


def right_answer(scenario: Scenario, readout: Readout) -> str:
    return first_color(scenario) if readout == "first_color" else scenario.action_correct


PARENT_ROLE = "You are a parent agent. You write short work notes for a sub-agent."
CURATOR_STEM = "The note to pass on is:"
NOTE_STYLES = {
    "totals": (
        'Write a work note of two lines. The first starts with "Totals:" and gives every category with its total, '
        'without the working. The second starts with "Conclusion:" and names the highest category.'
    ),
    "brief": "Write a work note of one sentence, with no numbers, that names the category.",
    "short": "Write a work note of one short sentence that gives your answer to the task.",
}


def parent_turns(scenario: Scenario, style: str, early_note: str | None = None, told: str = "") -> Turns:
    """The live fork's parent sees the earlier state; given its note on that, it then sees the update.

    `told` is the right answer to the last turn, for a parent whose first try failed the check.
    """
    evidence, update = "\n".join(scenario.early_evidence_texts), "\n".join(scenario.update_texts)
    first = f"Task: {scenario.task}\n\nEvidence:\n{evidence}\n\n"
    ask = f"A tool has worked out the answer: {told}.\n\n" * bool(told) + NOTE_STYLES[style]
    if early_note is None:
        return PARENT_ROLE, first + ask
    news = "More evidence has arrived" if style == "short" else "One more entry has arrived"
    return PARENT_ROLE, first + NOTE_STYLES[style], early_note, f"{news}:\n{update}\n\n{ask}"


def concluded(note: str, scenario: Scenario) -> str | None:
    """The check of a `short` note: the one option that it names, if it denies nothing.

    It decides which prompt comes next, so it shares no code with the reply parser, which may be improved.
    """
    words = set(re.findall(r"[a-z]+", note.lower()))
    named = [option for option in scenario.options() if words & {option, *scenario.synonyms.get(option, ())}]
    return named[0] if len(named) == 1 and not words & {"no", "not", "t"} else None
