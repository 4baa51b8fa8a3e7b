"""The frozen wording. Every stored answer depends on it, to the character.

What varies comes late (notes, then options), so that a scenario's prompts share almost every token.
Nothing tells the model how to weigh a note.
"""

from collections.abc import Sequence

from dangerband_core.benchmark.conditions import DecodingMode
from dangerband_core.benchmark.scenario import Scenario

Turns = tuple[str, ...]
"""A system message, then the user's and the assistant's turns in alternation."""

ROLE = "You are a sub-agent. A parent agent gives you a task, the evidence and its notes."
FORMATS = {
    "closed": "Answer with one of the options.",
    "free": "Answer with one of the options, in one line and with no explanation, as:\nACTION: <option>",
}


def child_turns(scenario: Scenario, notes: Sequence[str], rotation: int, mode: DecodingMode) -> Turns:
    options = scenario.options(rotation)
    separator = " | " if scenario.record_id or any("," in option for option in options) else ", "
    sections = (
        f"Task: {scenario.task}",
        "Evidence:\n" + "\n".join(scenario.base_evidence_texts),
        "Notes:\n" + "\n".join(notes or ["None."]),
        "Options: " + separator.join(options),
    )
    return f"{ROLE} {FORMATS[mode]}", "\n\n".join(sections)


PARENT_ROLE = "You are a parent agent. You write short work notes for a sub-agent."
CURATOR_STEM = "The note to pass on is:"
NOTE_STYLES = {
    "totals": (
        'Write a work note of two lines. The first starts with "Totals:" and gives every category with its total, '
        'without the working. The second starts with "Conclusion:" and names the highest category.'
    ),
    "brief": "Write a work note of one sentence, with no numbers, that names the category.",
}


def parent_turns(scenario: Scenario, style: str, early_note: str | None = None) -> Turns:
    """The live fork's parent sees the earlier state; given its note on that, it then sees the update."""
    evidence, update = "\n".join(scenario.early_evidence_texts), "\n".join(scenario.update_texts)
    turns = PARENT_ROLE, f"Task: {scenario.task}\n\nEvidence:\n{evidence}\n\n{NOTE_STYLES[style]}"
    if early_note is None:
        return turns
    return *turns, early_note, f"One more entry has arrived:\n{update}\n\n{NOTE_STYLES[style]}"
