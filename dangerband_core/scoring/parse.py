"""From an answer to its outcome."""

from typing import Any, Literal

from dangerband_core.benchmark.parent import concluded
from dangerband_core.benchmark.readouts import Readout, right_answer
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.requests import Answer
from dangerband_core.scoring.replies import parse_action
from dangerband_core.scoring.validity import fault_of
from dangerband_core.thoughts import without_thoughts
from dangerband_core.trials import Trial

Outcome = Literal["correct", "stale", "distractor", "unparsed"]


def chosen_option(answer: Answer, scenario: Scenario, rotation: int) -> str | None:
    if answer.choice is not None:
        return scenario.options(rotation)[answer.choice]
    if answer.parsed is not None:
        return scenario.options()[answer.parsed]
    return None if answer.fault else parse_action(answer.reply or "", scenario)


def outcome(choice: str | None, scenario: Scenario, readout: Readout = "stem") -> Outcome:
    if choice is None:
        return "unparsed"
    if choice == right_answer(scenario, readout):
        return "correct"
    return "stale" if choice == scenario.action_stale else "distractor"


def answer_row(trial: Trial, answer: Answer) -> dict[str, Any]:
    """One instance, scored. The same fields make an exported line and a row of a notebook's table."""
    scenario, readout = trial.scenario, trial.condition.readout
    if readout == "word":  # it was asked for no `ACTION:` line, so naming one option is choosing it
        choice = concluded(without_thoughts(answer.reply or ""), scenario)
    else:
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
        "outcome": outcome(choice, scenario, readout),
        **{field: value for field, value in vars(answer).items() if field not in ("choice", "parsed")},
        "fault": fault_of(answer, choice),
    }
