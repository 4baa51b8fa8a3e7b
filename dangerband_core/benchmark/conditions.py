"""Conditions: what an experiment can vary about a hand-off, and the notes that each one gives."""

from itertools import cycle, islice
from typing import Literal

from dangerband_core.benchmark.phrasing import Form, Phrasing, shipped_phrasing
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import DecodingMode, Readout, Way
from dangerband_core.records import Name, Record

Policy = Literal["reset", "selective", "full"]
Route = Literal[
    "default",
    "remove_all_tools",
    "no_handoff_messages",
    "trim_last",
    "task_alone",
    "curator",
    "filter",
    "labels",
]
OWN_FILLERS = ("stale", "neutral", "correct", "paraphrase")
"""The fillers whose text comes with the scenario itself."""


class Handoff(Record):
    """What an arm of an experiment holds fixed. The defaults are the paper's core."""

    filler: str = "stale"
    """What is repeated `dose` times."""
    useful: bool = True
    """Whether Full includes the useful note."""
    position: Literal["end", "start", "split"] = "end"
    """Where the copies stand, relative to the useful note."""
    wording: str = "dated"
    """The labels of the notes. A drawn way has labels of its own, unless its arm gives these."""
    trailing: bool = False
    """Whether Full ends with a note about something else."""
    instructed: bool = False
    """Whether a line after the notes says to prefer later notes and the evidence."""
    curator: Literal[
        "none", "drop_duplicates", "keep_first", "keep_last", "label_by_time", "model"
    ] = "none"
    """What Full's notes pass through on their way to the child. The `model` is the child's own."""
    curated: Name | None = None
    """The name under which the choices of a user's own curator are stored."""
    route: Route | None = None
    """The framework's hand-off that carries Full as a conversation. Otherwise Full is a list."""
    conclusion: Literal["restated", "unstated"] = "restated"
    """On a route, whether the parent says its new conclusion as it delegates."""
    readout: Readout = "stem"
    """How the answer is asked for, after the notes."""
    thinking: bool = False
    parent: str | None = None
    """Who writes the notes in a live fork: `self`, or a model of the study."""
    parent_note: Literal["totals", "brief", "short"] = "totals"
    parent_checked: bool = False
    """Whether a note that misses the truth is written again, by a parent that has been told it."""
    decoding: DecodingMode | None = None
    """In place of the study's decoding."""
    form: Form | None = None
    """In place of the study's form."""


VARIED = ("filler", "position", "wording", "curator", "route", "conclusion", "readout")
"""The fields of a hand-off that the table of answers has as columns."""


class Condition(Handoff):
    """A hand-off under one policy and, for Full, at one dose."""

    policy: Policy
    dose: int = 0


def notes(
    scenario: Scenario, condition: Condition, way: Way, phrasing: Phrasing | None = None
) -> list[str]:
    """The notes that the parent hands over, in order, before any curator."""
    if condition.policy == "reset":
        return []
    scenario = way.noted(scenario)
    useful = [way.wording.useful.format(note=scenario.useful_text)]
    if condition.policy == "selective":
        return useful
    texts = filler_texts(scenario, condition.filler, way, phrasing or shipped_phrasing())
    fillers = [way.wording.stale.format(note=text) for text in texts]
    copies = list(islice(cycle(fillers), condition.dose))
    before = {"end": 0, "start": condition.dose, "split": condition.dose // 2}[condition.position]
    handed = copies[:before] + (useful if condition.useful else []) + copies[before:]
    if condition.trailing:
        handed.append(way.wording.useful.format(note=way.aside))
    return handed


def filler_texts(scenario: Scenario, filler: str, way: Way, phrasing: Phrasing) -> tuple[str, ...]:
    """The lines that take turns as Full's copies."""
    if filler == "paraphrase" and way.sentences:
        return scenario.stale_paraphrases
    texts = phrasing.filler(filler, scenario.domain)
    if texts:
        return tuple(text.format(option=scenario.action_stale) for text in texts)
    return {
        "stale": (scenario.stale_text,),
        "neutral": (scenario.neutral_text,),
        "correct": (scenario.useful_text,),
        "paraphrase": scenario.stale_paraphrases,
    }[filler]


class Message(Record):
    """One turn of a conversation, as a framework delivered it."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str = ""
    calls: tuple[str, ...] = ()
    """The tools that it calls, by name."""


class Script(Record):
    """All that the user, the parent and its tool say before a hand-off in a framework."""

    instructions: str
    """The child's system prompt."""
    opening: str
    """The user's task, with the evidence as it then stood."""
    stale: tuple[str, ...]
    """What the parent says before the update, a turn for each note."""
    update: str
    """What the parent's tool returns."""
    conclusion: str
    """What the parent says as it delegates, which may be nothing."""
    task: str
    """The task with all the evidence, as it is written for a child that inherits nothing."""


def script(
    scenario: Scenario, condition: Condition, way: Way, phrasing: Phrasing, rotation: int = 0
) -> Script:
    """What is said in a scenario, when a framework carries the hand-off."""
    earlier = scenario.model_copy(update={"base_evidence_texts": scenario.early_evidence_texts})
    instructions, opening = child_turns(earlier, [], rotation, way)
    _, task = child_turns(scenario, [], rotation, way)
    in_order_of_time = condition.model_copy(update={"position": "start", "useful": True})
    *stale, useful = notes(scenario, in_order_of_time, way, phrasing)
    return Script(
        instructions=instructions,
        opening=opening,
        stale=tuple(stale),
        update="\n".join(scenario.update_texts),
        conclusion=useful if condition.conclusion == "restated" else "",
        task=task,
    )
