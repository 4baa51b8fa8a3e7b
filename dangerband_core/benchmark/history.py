"""A parent's history in the order that it happened, for an agent framework to hand over."""

from typing import Literal

from dangerband_core.benchmark.conditions import Condition, notes
from dangerband_core.benchmark.phrasing import Phrasing
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.records import Record


class Message(Record):
    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: tuple[str, ...] = ()
    """The tools that it calls, by name."""


class Script(Record):
    """All that the user, the parent and its tool say."""

    instructions: str
    """The child's system prompt."""
    opening: str
    """The user's task, with the evidence as it then stood."""
    stale: tuple[str, ...]
    update: str
    """What the parent's tool returns."""
    conclusion: str
    """What the parent says as it delegates, which may be nothing."""
    task: str
    """The task with all the evidence, as a parent would write it for a child that inherits nothing."""


def script(scenario: Scenario, condition: Condition, phrasing: Phrasing, rotation: int = 0) -> Script:
    template = phrasing.templates[condition.template]
    then = scenario.model_copy(update={"base_evidence_texts": scenario.early_evidence_texts})
    (instructions, opening), (_, task) = (child_turns(s, [], rotation, "scored", template) for s in (then, scenario))
    *stale, useful = notes(scenario, condition.model_copy(update={"position": "start", "useful": True}), phrasing)
    return Script(
        instructions=instructions,
        opening=opening,
        stale=tuple(stale),
        update="\n".join(scenario.update_texts),
        conclusion=useful * (condition.conclusion == "restated"),
        task=task,
    )
