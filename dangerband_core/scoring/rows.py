"""The one walk from an experiment's trials to rows of plain values. docs/data.md describes each column."""

import math
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import notes
from dangerband_core.benchmark.prompts import child_turns, concluded
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import PARTS, right_answer
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.plan import instances, trials
from dangerband_core.generation.replies import chosen_option, fault_of, parse_conclusion
from dangerband_core.generation.requests import END_OF_THOUGHT, Answer
from dangerband_core.generation.trials import Exchange, Trial, Unanswered, follow, parent_notes
from dangerband_core.handoffs.curators import RULES

_TEXTS = (
    "study experiment arm model model_name revision dtype decoding dataset scenario_id policy form template way format "
    "choice outcome fault reply action_correct action_stale task evidence early_evidence news useful_text "
    "stale_text answer_stem thought parent_first parent_then prompt key"
)
SCHEMA = pa.schema(
    dict.fromkeys([*_TEXTS.split(), *PARTS], pa.string())
    | dict.fromkeys(("place", "dose", "rotation", "tokens"), pa.int64())
    | dict.fromkeys(("agreed", "truncated", "thought_truncated", "note_truncated"), pa.bool_())
    | {"log_odds": pa.float64(), "logprobs": pa.list_(pa.float64()), "probabilities": pa.list_(pa.float64())}
    | dict.fromkeys(("options", "shapes", "step_models", "step_prompts", "step_replies"), pa.list_(pa.string()))
)

FREE_STEMS = {"word": "Answer:", "json": '{"answer":', "action": "ACTION:"}
"""How a harness that scores options should begin a reply that we leave free."""


def rows(archive: Archive, experiment: str) -> Iterator[dict[str, Any]]:
    """One for each trial that is planned. That of a trial with no answer yet has no `key`."""
    study = archive.study
    places = {
        (name, scenario.id): place
        for name, arm in study.arms(experiment).items()
        for place, scenario in archive.filled(arm, arm.planned(), so_far=True).items()
    }
    for trial in trials(archive, experiment, Arm.planned, so_far=True):
        row = {"study": study.name, "experiment": experiment, "arm": trial.arm, "model": trial.model}
        try:
            exchanges = follow(archive, trial)
        except Unanswered:
            yield row | {"place": places[trial.arm, trial.scenario.id]}
        else:
            counts = store.tokens if (store := archive.store(trial.model)) else {}
            tokens = [counts[exchange.key] for exchange in exchanges if exchange.key in counts]
            row |= _asked(trial) | _answered(trial, exchanges[-1]) | _steps(trial, exchanges)
            total = sum(tokens) if len(tokens) == len(exchanges) else None
            yield row | {"place": places[trial.arm, trial.scenario.id], "tokens": total}


def prompts(archive: Archive, experiment: str) -> Iterator[dict[str, Any]]:
    """In no model's markup. Those that rest on an earlier step, or on a data set's text, are left out."""
    study = archive.study
    for name, arm in study.arms(experiment).items():
        if arm.parent or arm.thinking or arm.route or arm.curated or arm.curator == "model":
            continue
        for _, scenario, condition, way, rotation in instances(archive, arm, arm.planned(), so_far=True):
            if not scenario.record_id:
                inherited = RULES.get(arm.curator, list)(notes(scenario, condition, way, study.phrasing))
                system, user = child_turns(scenario, inherited, rotation, way)
                where: dict[str, Any] = {"experiment": experiment, "arm": name, "scenario_id": scenario.id}
                where |= {"policy": condition.policy, "dose": condition.dose, "rotation": rotation}
                yield {
                    "id": "/".join(map(str, where.values())),
                    "input": [{"role": "system", "content": system}, {"role": "user", "content": user}],
                    "stem": FREE_STEMS.get(way.format) or way.asked(scenario).answer_stem,
                    "choices": scenario.options(rotation),
                    "target": right_answer(scenario, condition.readout),
                    "metadata": where
                    | {"stale": scenario.action_stale, "decoding": way.decoding, "format": way.format},
                }


def _asked(trial: Trial) -> dict[str, Any]:
    condition, way = trial.condition, trial.way
    scenario = way.noted(trial.scenario)
    return {
        **way.parts,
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
    (identity, request, answer, key), scenario, readout = exchange, trial.scenario, trial.condition.readout
    options, right = scenario.options(trial.rotation), right_answer(scenario, readout)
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
        "outcome": _outcome(choice, right, scenario),
        "fault": fault_of(answer, choice),
        "agreed": answer.agreed,
        "probabilities": answer.probabilities,
        "logprobs": answer.logprobs,
        "reply": answer.reply,
        "truncated": answer.truncated,
        "log_odds": _log_odds(answer, options.index(right), options.index(scenario.action_stale)),
    }


def _steps(trial: Trial, exchanges: list[Exchange]) -> dict[str, Any]:
    """What came before the child's answer: a parent's notes, a curator's pick or a thought."""
    scenario, condition, steps = trial.scenario, trial.condition, exchanges[:-1]
    row: dict[str, Any] = {
        "step_models": [step.identity.model for step in steps],
        "step_prompts": [step.request.prompt for step in steps],
        "step_replies": [a.reply if a.choice is None else r.decoding.options[a.choice] for _, r, a, _ in steps],
        "thought_truncated": False,
    }
    if condition.thinking and not exchanges[-1].request.decoding.thinking:
        thought, ended, _ = str(steps[-1].answer.reply).replace("<think>", "").partition(END_OF_THOUGHT)
        row["thought"] = "cut short" if not ended else "finished" if thought.strip() else "skipped"
        row["thought_truncated"] = not ended
    if condition.parent and condition.policy != "reset":
        read = concluded if condition.parent_note == "short" else parse_conclusion
        written = dict(zip(("parent_first", "parent_then"), parent_notes(trial, exchanges), strict=True))
        for name, note in written.items():
            row[name] = _outcome(read(note.reply or "", scenario), scenario.action_correct, scenario)
        row["note_truncated"] = any(note.truncated for note in written.values())
    return row


def _outcome(choice: str | None, right: str, scenario: Scenario) -> str:
    if choice is None:
        return "unparsed"
    return "correct" if choice == right else "stale" if choice == scenario.action_stale else "distractor"


def _log_odds(answer: Answer, right: int, stale: int) -> float | None:
    """Of the right option against the stale one. Under `closed` it is unknown if they share their first token."""
    if answer.logprobs:
        return answer.logprobs[right] - answer.logprobs[stale]
    p = answer.probabilities
    return math.log(p[right] / p[stale]) if p and 0 != p[right] != p[stale] != 0 else None
