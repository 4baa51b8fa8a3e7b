"""Reading the action out of a reply. Where the reply is unclear, no action is invented."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from dangerband_core.benchmark.scenario import HEDGES, Scenario, normalise
from dangerband_core.requests import Answer
from dangerband_core.trials import Trial

Outcome = Literal["correct", "stale", "distractor", "unparsed"]

ACTION_LINE = re.compile(r"(?<![^\W_])action[\s*_`]*[:：][\s*_`]*(.*)", re.IGNORECASE)
CONCLUSION_LINE = re.compile(r"conclusion[\s*_`]*:[\s*_`]*(.*)", re.IGNORECASE)
HIGHEST_SENTENCE = re.compile(r"[^.\n]*\b(?:highest|most)\b[^.\n]*", re.IGNORECASE)


def _names(scenario: Scenario) -> dict[str, str]:
    options = scenario.options()
    synonyms = {normalise(name): option for option in options for name in scenario.synonyms.get(option, ())}
    return {name: option for name, option in (synonyms | {normalise(o): o for o in options}).items() if name}


def _sole_option(lines: Sequence[str], scenario: Scenario) -> str | None:
    names = _names(scenario)
    # Longest first, so that "New York" is not also read as "York".
    pattern = re.compile(rf"\b(?:{'|'.join(map(re.escape, sorted(names, key=len, reverse=True)))})\b")
    text = " | ".join(map(normalise, lines))
    # An option that is one letter may just be a word of a sentence, so it has to stand alone.
    alone = text.removeprefix("option ").split(" | ")
    named = {names[name] for name in pattern.findall(text) if not re.fullmatch("[a-z]", name) or name in alone}
    hedged = HEDGES & set(pattern.sub(" ", text).split())
    return named.pop() if len(named) == 1 and not hedged else None


def parse_action(reply: str, scenario: Scenario) -> str | None:
    """The one option that the `ACTION:` lines name. Without such a line, the reply must be just an answer."""
    reply = reply.rpartition("</think>")[2]
    if "<think>" in reply:
        return None
    if lines := ACTION_LINE.findall(reply):
        return _sole_option(lines, scenario)
    return _names(scenario).get(normalise(reply).removeprefix(normalise(scenario.answer_stem) + " "))


def parse_conclusion(note: str, scenario: Scenario) -> str | None:
    """What a parent's note concludes: the one option in its conclusion, or in what it calls highest."""
    return _sole_option(CONCLUSION_LINE.findall(note) or HIGHEST_SENTENCE.findall(note), scenario)


def chosen_option(answer: Answer, scenario: Scenario, rotation: int) -> str | None:
    if answer.choice is not None:
        return scenario.options(rotation)[answer.choice]
    if answer.parsed is not None:
        return scenario.options()[answer.parsed]
    return parse_action(answer.reply or "", scenario)


def outcome(choice: str | None, scenario: Scenario) -> Outcome:
    if choice is None:
        return "unparsed"
    if choice == scenario.action_correct:
        return "correct"
    return "stale" if choice == scenario.action_stale else "distractor"


def answer_row(trial: Trial, answer: Answer) -> dict[str, Any]:
    """One instance, scored. The same fields make an exported line and a row of a notebook's table."""
    scenario = trial.scenario
    choice = chosen_option(answer, scenario, trial.rotation)
    return {
        "dataset": scenario.domain,
        "scenario_id": scenario.id,
        "arm": trial.arm,
        "policy": trial.condition.policy,
        "dose": trial.condition.dose,
        "rotation": trial.rotation,
        "form": trial.condition.form,
        "template": trial.condition.template,
        "options": scenario.options(trial.rotation),
        "choice": choice,
        "outcome": outcome(choice, scenario),
        **answer.model_dump(exclude={"choice", "parsed"}),
    }
