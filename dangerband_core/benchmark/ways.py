"""A way of asking: everything about a prompt but the scenario and the hand-off.

An arm either fixes its way, by a template, a wording and a read-out, or lets each scenario draw
one from the grammar. Stored answers depend on both, to the character.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeVar, get_args

from dangerband_core.benchmark.counting import first_color
from dangerband_core.benchmark.phrasing import Format, FreeFormat, Grammar, Template, Wording
from dangerband_core.benchmark.scenario import Dice, Scenario

T = TypeVar("T")
DecodingMode = Literal["closed", "scored", "free"]
Readout = Literal["stem", "answer", "word", "first_color"]
FREE_FORMATS: tuple[Format, ...] = get_args(FreeFormat)
LISTING_FORMATS: tuple[Format, ...] = ("listed", "action")
PARTS = (
    "system",
    "evidence_heading",
    "notes_heading",
    "question_heading",
    "options_heading",
    "labels",
    "sentence",
    "question",
    "instruction",
)
"""The parts of a drawn way that the table of answers has as columns."""

CHOOSE = "Answer with one of the options."
WRITE = "Answer with one of the options, in one line and with no explanation, as:\nACTION: <option>"


class Asking(NamedTuple):
    """A read-out's question, and the stem that begins its reply, if any."""

    question: str
    stem: str


READOUTS: dict[Readout, Asking] = {
    "stem": Asking("{task}", "{stem}"),
    "answer": Asking("{task}", "Answer:"),
    "word": Asking("{task} Answer with one word.", ""),
    "first_color": Asking("Which color comes first in the log?", "Answer:"),
}


@dataclass(frozen=True, eq=False)
class Way:
    """How one scenario is put to a child."""

    name: str
    format: Format
    decoding: DecodingMode
    template: Template
    wording: Wording
    asking: Asking
    instruction: str
    """What fills the template's `{instruction}`."""
    sentences: tuple[str, ...] = ()
    """The sentence in which the notes state a conclusion, and then its rewordings, in order."""
    advice: str = ""
    aside: str = ""
    parts: Mapping[str, str] = field(default_factory=dict)
    """What it drew for each of `PARTS`. A fixed way has none."""

    @property
    def is_drawn(self) -> bool:
        return bool(self.parts)

    @property
    def rotates(self) -> bool:
        """Whether the options are listed in every rotation. A drawn way lists them in one order."""
        return self.template.form == "listed" and not self.is_drawn

    def with_advice(self) -> "Way":
        """The same drawn way, with its advice in a section of its own after the notes."""
        evidence, notes, *rest = self.template.sections
        sections = (evidence, notes, self.advice, *rest)
        return replace(self, template=Template(system=self.template.system, sections=sections))

    def asked(self, scenario: Scenario) -> Scenario:
        """The scenario with this way's question and stem."""
        if self.asking == READOUTS["stem"]:
            return scenario
        question = self.asking.question.format(task=scenario.task)
        stem = self.asking.stem.format(stem=scenario.answer_stem)
        return scenario.model_copy(update={"task": question, "answer_stem": stem})

    def noted(self, scenario: Scenario) -> Scenario:
        """The scenario with its notes in this way's sentences."""
        if not self.sentences:
            return scenario
        stale, *rewordings = (_stating(scenario.action_stale, text) for text in self.sentences)
        notes = {
            "useful_text": _stating(scenario.action_correct, self.sentences[0]),
            "stale_text": stale,
            "stale_paraphrases": tuple(rewordings) or (stale,),
        }
        return scenario.model_copy(update=notes)


def _stating(option: str, sentence: str) -> str:
    text = sentence.format(option=option)
    return text[0].upper() + text[1:]


def right_answer(scenario: Scenario, readout: Readout) -> str:
    """The option that answers the read-out's question."""
    return first_color(scenario) if readout == "first_color" else scenario.action_correct


def fixed_way(
    name: str, template: Template, wording: Wording, readout: Readout, decoding: DecodingMode
) -> Way:
    """The way that a template, a wording and a read-out make together."""
    format: Format
    if template.form == "listed":
        format = "action" if decoding == "free" else "listed"
    else:
        format = "word" if decoding == "free" else "begun"
    instruction = WRITE if decoding == "free" else CHOOSE
    return Way(name, format, decoding, template, wording, READOUTS[readout], instruction)


class _Draws:
    """One scenario's draws. Each part has dice of its own, so changing one list moves no other."""

    def __init__(self, scenario_id: str) -> None:
        self._scenario_id = scenario_id
        self.numbers: dict[str, int] = {}

    def dice(self, part: str) -> Dice:
        return Dice(f"way/{part}/{self._scenario_id}")

    def pick(self, part: str, choices: Sequence[T]) -> T:
        self.numbers[part] = self.dice(part).pick(range(len(choices)))
        return choices[self.numbers[part]]


def drawn_way(
    grammar: Grammar, scenario_id: str, task: str, format: Format, wording: Wording | None = None
) -> Way:
    """The way that a scenario's id draws in this format. A `wording` replaces the drawn labels.

    It is never shown the scenario itself, so no part can depend on which option is right.
    """
    draws = _Draws(scenario_id)
    parts = {
        part: draws.pick(part, getattr(grammar, part))
        for part in ("system", "evidence_heading", "notes_heading", "question_heading")
    }
    # Only the grammar's own tasks are known to have options of one word, which the evidence shows.
    is_known = task in grammar.sentence
    if format in LISTING_FORMATS or not is_known:
        parts["options_heading"] = draws.pick("options_heading", grammar.options_heading)
    system, *sections = parts.values()

    wording = wording or draws.pick("labels", grammar.labels)
    parts["labels"] = f"{wording.useful} / {wording.stale}"
    sentences = []
    if is_known:
        parts["sentence"] = draws.pick("sentence", grammar.sentence[task])
        others = [text for text in grammar.sentence[task] if text != parts["sentence"]]
        sentences = [parts["sentence"], *draws.dice("rewordings").shuffled(others)]
    parts["question"] = draws.pick("question", grammar.question.get(task, ["{task}"]))

    if format == "begun" or format == "listed":
        parts["instruction"] = draws.pick("instruction", grammar.stem[format])
        stem = parts["instruction"]
    else:
        instructions = grammar.instruction | ({} if is_known else grammar.option_instruction)
        parts["instruction"] = draws.pick("instruction", instructions[format])
        sections.append(parts["instruction"])
        stem = ""
    numbers = (str(draws.numbers.get(part, "x")) for part in PARTS)
    return Way(
        name=f"{format}/{'.'.join(numbers)}",
        format=format,
        decoding="free" if format in FREE_FORMATS else "scored",
        template=Template(system=system, sections=tuple(sections)),
        wording=wording,
        asking=Asking(parts["question"], stem),
        instruction="",
        sentences=tuple(sentences),
        advice=draws.dice("advice").pick(grammar.advice),
        aside=draws.dice("aside").pick(grammar.aside).format(),
        parts=parts,
    )
