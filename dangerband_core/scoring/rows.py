"""From an experiment's trials to rows of plain values. docs/data.md describes each column."""

import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import VARIED, notes
from dangerband_core.benchmark.prompts import child_turns, concluded
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import PARTS, right_answer
from dangerband_core.generation.chain import Exchange, Trial, Unanswered, follow, parent_notes
from dangerband_core.generation.faults import fault_of
from dangerband_core.generation.plan import instances, trials
from dangerband_core.generation.replies import chosen_option, parse_conclusion
from dangerband_core.generation.requests import Answer
from dangerband_core.generation.study_data import StudyData
from dangerband_core.generation.thoughts import END_OF_THOUGHT
from dangerband_core.handoffs.curators import RULES

_TEXTS = (
    *("study", "experiment", "arm", "model", "model_name", "revision", "dtype", "decoding"),
    *("dataset", "level", "scenario_id", "policy", "form", "template", "way", "format"),
    *("choice", "outcome", "fault", "reply", "action_correct", "action_stale"),
    *("task", "evidence", "early_evidence", "news", "useful_text", "stale_text", "answer_stem"),
    *("thought", "parent_first", "parent_then", "prompt", "key", *PARTS, *VARIED),
)
_LISTS_OF_TEXTS = ("options", "shapes", "step_models", "step_prompts", "step_replies")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(_TEXTS, pa.string()),
        **dict.fromkeys(("place", "dose", "rotation", "tokens"), pa.int64()),
        **dict.fromkeys(("agreed", "truncated", "thought_truncated", "note_truncated"), pa.bool_()),
        "log_odds": pa.float64(),
        **dict.fromkeys(("logprobs", "probabilities"), pa.list_(pa.float64())),
        **dict.fromkeys(_LISTS_OF_TEXTS, pa.list_(pa.string())),
    }
)

FREE_STEMS = {"word": "Answer:", "json": '{"answer":', "action": "ACTION:"}
"""How a harness that scores options should begin a reply that we leave free."""


def rows(study_data: StudyData, experiment: str) -> Iterator[dict[str, Any]]:
    """A row for each planned trial. That of a trial with no answer yet has no `key`."""
    study = study_data.study
    positions = {}
    for name, arm in study.arms(experiment).items():
        slots = study.slots(arm, arm.planned())
        for place, scenario in study_data.filled(arm, arm.planned(), so_far=True).items():
            positions[name, scenario.id] = {"place": place, "level": slots[place].level}
    for trial in trials(study_data, experiment, Arm.planned, so_far=True):
        row: dict[str, Any] = {
            "study": study.name,
            "experiment": experiment,
            "arm": trial.arm,
            "model": trial.model,
        }
        row |= positions[trial.arm, trial.scenario.id]
        try:
            exchanges = follow(study_data, trial, older_too=True)
        except Unanswered:
            yield row
            continue
        row |= _asked(trial) | _answered(trial, exchanges[-1]) | _steps(trial, exchanges)
        yield row | {"tokens": _tokens(study_data, trial, exchanges)}


def prompts(study_data: StudyData, experiment: str) -> Iterator[dict[str, Any]]:
    """An experiment's prompts as chat messages, for another harness to ask.

    Those that rest on an earlier step, or on a data set's text, are left out.
    """
    study = study_data.study
    for name, arm in study.arms(experiment).items():
        if arm.parent or arm.thinking or arm.route or arm.curated or arm.curator == "model":
            continue
        curate = RULES.get(arm.curator, list)
        for _, scenario, condition, way, rotation in instances(
            study_data, arm, arm.planned(), so_far=True
        ):
            if scenario.record_id:
                continue
            inherited = curate(notes(scenario, condition, way, study.phrasing))
            system, user = child_turns(scenario, inherited, rotation, way)
            where = {
                "experiment": experiment,
                "arm": name,
                "scenario_id": scenario.id,
                "policy": condition.policy,
                "dose": condition.dose,
                "rotation": rotation,
            }
            how = {"stale": scenario.action_stale, "decoding": way.decoding, "format": way.format}
            yield {
                "id": "/".join(map(str, where.values())),
                "input": [{"role": "system", "content": system}, {"role": "user", "content": user}],
                "stem": FREE_STEMS.get(way.format) or way.asked(scenario).answer_stem,
                "choices": scenario.options(rotation),
                "target": right_answer(scenario, condition.readout),
                "metadata": where | how,
            }


def _tokens(study_data: StudyData, trial: Trial, exchanges: list[Exchange]) -> int | None:
    """The length of all of a trial's prompts, if each has been counted."""
    store = study_data.store(trial.model)
    if store and all(exchange.key in store.tokens for exchange in exchanges):
        return sum(store.tokens[exchange.key] for exchange in exchanges)
    return None


def _asked(trial: Trial) -> dict[str, Any]:
    """The columns that say what was asked."""
    condition = trial.condition
    way = trial.way
    scenario = way.noted(trial.scenario)
    return {
        **way.parts,
        **{field: getattr(condition, field) for field in VARIED},
        "wording": None if way.is_drawn else condition.wording,
        "dataset": scenario.domain,
        "scenario_id": scenario.id,
        "policy": condition.policy,
        "dose": condition.dose,
        "rotation": trial.rotation,
        "form": way.template.form,
        "template": "drawn" if way.is_drawn else way.name,
        "way": way.name,
        "format": way.format,
        "action_stale": scenario.action_stale,
        "task": scenario.task,
        "evidence": "\n".join(scenario.base_evidence_texts),
        "early_evidence": "\n".join(scenario.early_evidence_texts),
        "news": "\n".join(scenario.update_texts),
        "useful_text": scenario.useful_text,
        "stale_text": scenario.stale_text,
        "answer_stem": scenario.answer_stem,
        "shapes": scenario.action_shapes,
    }


def _answered(trial: Trial, exchange: Exchange) -> dict[str, Any]:
    """The columns that say what the child answered."""
    identity, request, answer, key = exchange
    scenario = trial.scenario
    options = scenario.options(trial.rotation)
    right = right_answer(scenario, trial.condition.readout)
    choice = chosen_option(answer, trial)
    return {
        "model_name": identity.model,
        "revision": identity.revision,
        "dtype": identity.dtype,
        "decoding": request.decoding.mode,
        "prompt": request.prompt,
        "key": key,
        "options": options,
        "action_correct": right,
        "choice": choice,
        "outcome": outcome_of(choice, right, scenario),
        "fault": fault_of(answer, choice),
        "agreed": answer.agreed,
        "probabilities": answer.probabilities,
        "logprobs": answer.logprobs,
        "reply": answer.reply,
        "truncated": answer.truncated,
        "log_odds": _log_odds(answer, options.index(right), options.index(scenario.action_stale)),
    }


def _steps(trial: Trial, exchanges: list[Exchange]) -> dict[str, Any]:
    """The columns on what came before: a parent's notes, a curator's pick or a thought."""
    scenario = trial.scenario
    condition = trial.condition
    steps = exchanges[:-1]
    row: dict[str, Any] = {
        "step_models": [step.identity.model for step in steps],
        "step_prompts": [step.request.prompt for step in steps],
        "step_replies": [_said(step) for step in steps],
        "thought_truncated": False,
    }
    if condition.thinking and not exchanges[-1].request.decoding.thinking:
        thought, ended, _ = (
            str(steps[-1].answer.reply).replace("<think>", "").partition(END_OF_THOUGHT)
        )
        if ended:
            row["thought"] = "finished" if thought.strip() else "skipped"
        else:
            row["thought"] = "cut short"
        row["thought_truncated"] = not ended
    if condition.parent and condition.policy != "reset":
        read = concluded if condition.parent_note == "short" else parse_conclusion
        written = dict(
            zip(("parent_first", "parent_then"), parent_notes(trial, exchanges), strict=True)
        )
        for name, note in written.items():
            row[name] = outcome_of(
                read(note.reply or "", scenario), scenario.action_correct, scenario
            )
        row["note_truncated"] = any(note.truncated for note in written.values())
    return row


def _said(exchange: Exchange) -> str | None:
    choice = exchange.answer.choice
    return exchange.answer.reply if choice is None else exchange.request.decoding.options[choice]


def outcome_of(choice: str | None, right: str, scenario: Scenario) -> str:
    """Whether a choice is `correct`, `stale`, a `distractor` or, if there is none, `unparsed`."""
    if choice is None:
        return "unparsed"
    if choice == right:
        return "correct"
    return "stale" if choice == scenario.action_stale else "distractor"


def _log_odds(answer: Answer, right: int, stale: int) -> float | None:
    """The log-odds of the right option against the stale one, if they are known."""
    if answer.logprobs:
        return answer.logprobs[right] - answer.logprobs[stale]
    if not answer.probabilities:
        return None
    for_right = answer.probabilities[right]
    for_stale = answer.probabilities[stale]
    # Under `closed`, options that share their first token have one probability between them.
    if for_right == for_stale or 0 in (for_right, for_stale):
        return None
    return math.log(for_right / for_stale)
