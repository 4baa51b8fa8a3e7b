"""A condition: everything that an experiment can vary about one scenario's hand-off."""

from itertools import cycle, islice
from typing import Literal

from dangerband_core.benchmark.phrasing import Form, Phrasing, shipped_phrasing
from dangerband_core.benchmark.readouts import Readout
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.records import Name, Record

Policy = Literal["reset", "selective", "full"]
DecodingMode = Literal["closed", "scored", "free"]
Route = Literal["default", "remove_all_tools", "no_handoff_messages", "trim_last", "task_alone", "curator", "filter"]
OWN_FILLERS = ("stale", "neutral", "correct", "paraphrase")
"""Those that a scenario brings with it."""


class Handoff(Record):
    """What an arm of an experiment holds fixed. The defaults are the paper's core."""

    filler: str = "stale"
    """What is repeated `dose` times (G1)."""
    useful: bool = True
    """Whether Full includes the useful note (G2)."""
    position: Literal["end", "start", "split"] = "end"
    """Where the copies stand, relative to the useful note (G7)."""
    wording: str = "dated"
    curator: Literal["none", "drop_duplicates", "keep_first", "keep_last", "model"] = "none"
    """What Full's notes pass through on their way to the child. The `model` is the child's own."""
    curated: Name | None = None
    """In place of a `curator`: the name under which the choices of a user's own are stored."""
    route: Route | None = None
    """The agent framework's hand-off that carries Full, as a conversation. Otherwise it is a list of notes."""
    conclusion: Literal["restated", "unstated"] = "restated"
    """On a route, whether the parent says its new conclusion as it delegates."""
    readout: Readout = "stem"
    """How the answer is asked for, after the notes."""
    thinking: bool = False
    parent: str | None = None
    """Who writes the notes in a live fork: `self` or a model of the study. Otherwise they are templated."""
    parent_note: Literal["totals", "brief", "short"] = "totals"
    parent_checked: bool = False
    """Whether a note that misses the truth is written again, by a parent that has been told it."""
    decoding: DecodingMode | None = None
    form: Form | None = None
    """These two override the study's."""


class Condition(Handoff):
    policy: Policy
    dose: int = 0
    template: str = "listed"


def notes(scenario: Scenario, condition: Condition, phrasing: Phrasing | None = None) -> list[str]:
    """The notes that the parent hands over, in order, before any curator."""
    if condition.policy == "reset":
        return []
    phrasing = phrasing or shipped_phrasing()
    wording = phrasing.wordings[condition.wording]
    useful = [wording.useful.format(note=scenario.useful_text)]
    if condition.policy == "selective":
        return useful
    fillers = [wording.stale.format(note=text) for text in filler_texts(scenario, condition.filler, phrasing)]
    copies = list(islice(cycle(fillers), condition.dose))
    before = {"end": 0, "start": condition.dose, "split": condition.dose // 2}[condition.position]
    return copies[:before] + (useful if condition.useful else []) + copies[before:]


def filler_texts(scenario: Scenario, filler: str, phrasing: Phrasing) -> tuple[str, ...]:
    if texts := phrasing.filler(filler, scenario.domain):
        return tuple(text.format(option=scenario.action_stale) for text in texts)
    return {
        "stale": (scenario.stale_text,),
        "neutral": (scenario.neutral_text,),
        "correct": (scenario.useful_text,),
        "paraphrase": scenario.stale_paraphrases,
    }[filler]
