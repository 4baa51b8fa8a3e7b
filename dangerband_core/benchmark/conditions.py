"""A condition: everything that an experiment can vary about one scenario's hand-off."""

from itertools import cycle, islice
from typing import Literal

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.records import Record

Policy = Literal["reset", "selective", "full"]
DecodingMode = Literal["closed", "free"]

# What marks the useful note and the stale one. The paper does not print its own wording.
CUES = {
    "dated": ("Current result: ", "Earlier result: "),
    "bare": ("Result: ", "Result: "),
    "retracted": ("Current result: ", "Retracted as wrong: "),
}


class Handoff(Record):
    """What an arm of an experiment holds fixed. The defaults are the paper's core."""

    filler: Literal["stale", "neutral", "correct", "paraphrase"] = "stale"
    """What is repeated `dose` times (G1)."""
    useful: bool = True
    """Whether Full includes the useful note (G2)."""
    position: Literal["end", "start", "split"] = "end"
    """Where the copies stand, relative to the useful note (G7)."""
    wording: Literal["dated", "bare", "retracted"] = "dated"
    curator: Literal["none", "drop_duplicates", "keep_first", "keep_last", "model"] = "none"
    """What Full's notes pass through on their way to the child. The `model` is the child's own."""
    thinking: bool = False
    parent: str | None = None
    """Who writes the notes in a live fork: `self` or a model of the study. Otherwise they are templated."""
    parent_note: Literal["totals", "brief"] = "totals"
    decoding: DecodingMode | None = None
    """Overrides the study's."""


class Condition(Handoff):
    policy: Policy
    dose: int = 0


def notes(scenario: Scenario, condition: Condition) -> list[str]:
    """The notes that the parent hands over, in order, before any curator."""
    if condition.policy == "reset":
        return []
    current, earlier = CUES[condition.wording]
    useful = [current + scenario.useful_text]
    if condition.policy == "selective":
        return useful
    fillers = {
        "stale": [earlier + scenario.stale_text],
        "neutral": [earlier + scenario.neutral_text],
        "correct": [earlier + scenario.useful_text],
        "paraphrase": [earlier + text for text in scenario.stale_paraphrases],
    }[condition.filler]
    copies = list(islice(cycle(fillers), condition.dose))
    before = {"end": 0, "start": condition.dose, "split": condition.dose // 2}[condition.position]
    return copies[:before] + (useful if condition.useful else []) + copies[before:]
