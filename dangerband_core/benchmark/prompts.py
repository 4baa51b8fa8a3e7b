"""The turns that a child and a parent are sent. Stored answers depend on every character."""

import re
from collections.abc import Sequence

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import Way

Turns = tuple[str, ...]
"""A system message, then the user's and the assistant's turns in alternation."""


def child_turns(scenario: Scenario, notes: Sequence[str], rotation: int, way: Way) -> Turns:
    """The system message and the user's turn that hand these notes to a child."""
    options = scenario.options(rotation)
    separator = " | " if scenario.record_id or any("," in option for option in options) else ", "
    return way.template.fill(
        task=way.asked(scenario).task,
        evidence="\n".join(scenario.base_evidence_texts),
        notes="\n".join(notes),
        options=separator.join(options),
        instruction=way.instruction,
    )


PARENT_ROLE = "You are a parent agent. You write short work notes for a sub-agent."
CURATOR_STEM = "The note to pass on is:"
NOTE_STYLES = {
    "totals": (
        'Write a work note of two lines. The first starts with "Totals:" and gives every category'
        ' with its total, without the working. The second starts with "Conclusion:" and names the'
        " highest category."
    ),
    "brief": "Write a work note of one sentence, with no numbers, that names the category.",
    "short": "Write a work note of one short sentence that gives your answer to the task.",
}


def parent_turns(
    scenario: Scenario, style: str, early_note: str | None = None, told: str = ""
) -> Turns:
    """The turns that ask a live fork's parent for its early note or, given that, its correction.

    `told` is the right answer to the last turn, for a parent whose first try failed the check.
    """
    evidence = "\n".join(scenario.early_evidence_texts)
    update = "\n".join(scenario.update_texts)
    first = f"Task: {scenario.task}\n\nEvidence:\n{evidence}\n\n"
    ask = NOTE_STYLES[style]
    if told:
        ask = f"A tool has worked out the answer: {told}.\n\n{ask}"
    if early_note is None:
        return PARENT_ROLE, first + ask
    news = "More evidence has arrived" if style == "short" else "One more entry has arrived"
    return PARENT_ROLE, first + NOTE_STYLES[style], early_note, f"{news}:\n{update}\n\n{ask}"


def concluded(note: str, scenario: Scenario) -> str | None:
    """The one option that a `short` note names, if it denies nothing.

    It decides which prompt comes next. So it shares no code with the parser of replies, which may
    still be improved.
    """
    words = set(re.findall(r"[a-z]+", note.lower()))
    named = [
        option
        for option in scenario.options()
        if words & {option, *scenario.synonyms.get(option, ())}
    ]
    return named[0] if len(named) == 1 and not words & {"no", "not", "t"} else None
