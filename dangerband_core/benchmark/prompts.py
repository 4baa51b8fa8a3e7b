"""The child's prompt. Nothing in it tells the model how to weigh a note."""

from collections.abc import Sequence

from dangerband_core.benchmark.conditions import DecodingMode
from dangerband_core.benchmark.phrasing import Template, shipped_phrasing
from dangerband_core.benchmark.scenario import Scenario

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
