"""Ways to read an answer out of one context. A cloze prompt asks last, so they all share the context's tokens."""

from typing import Literal, NamedTuple

from dangerband_core.benchmark.counting import first_color
from dangerband_core.benchmark.scenario import Scenario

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
