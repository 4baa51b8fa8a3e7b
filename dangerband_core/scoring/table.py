"""An experiment's answers as one table, and its rates per scenario."""

import gc
import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import pandas as pd

from dangerband_core.benchmark.conditions import Policy
from dangerband_core.benchmark.parent import concluded
from dangerband_core.benchmark.readouts import right_answer
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured
from dangerband_core.paths import data_folder
from dangerband_core.plan import Size, answered, run_command, trials, unanswered
from dangerband_core.requests import Answer
from dangerband_core.scoring.parse import Outcome, answer_row, outcome
from dangerband_core.scoring.replies import parse_conclusion
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.tokens import read_token_counts
from dangerband_core.study import Arm, Study, load_study
from dangerband_core.thoughts import END_OF_THOUGHT
from dangerband_core.trials import Exchange, Trial, parent_notes

COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["experiment", "model", "dataset", "scenario_id", "arm", "policy", "form", "template"], str),
    **dict.fromkeys(["choice", "outcome", "action_correct", "action_stale", "evidence"], str),
    **dict.fromkeys(["fault", "thought", "parent_first", "parent_then"], str),
    **dict.fromkeys(["options", "agreed", "note_truncated", "scenario", "exchanges"], object),
    **{"dose": int, "rotation": int, "log_odds": float},
}
"""Those that a notebook can count on, whatever the experiment."""


def load_answers(study: str | Path, experiment: str, *, data: str | Path | None = None) -> pd.DataFrame:
    """An experiment's scored answers, a row per instance, for the n scenarios that the study pins."""
    table = answer_table(Archive(load_study(study), data_folder(data)), experiment, lambda arm: arm.n)
    return table.drop(columns=["scenario", "exchanges"])


def answer_table(
    archive: Archive,
    experiment: str,
    size: Size,
    policies: Sequence[str] = get_args(Policy),
    finished_models: bool = False,
) -> pd.DataFrame:
    """A row per instance. Every instance must have its answer: a partial run is never averaged.

    `finished_models` makes do with those that have given all their answers.
    """
    wanted = [trial for trial in trials(archive, experiment, size) if trial.condition.policy in policies]
    if finished_models:
        unfinished = {trial.model for trial, _ in unanswered(archive, wanted)}
        wanted = [trial for trial in wanted if trial.model not in unfinished]
    with _no_garbage_collection():
        table = _frame(_row(experiment, trial, exchanges) for trial, exchanges in answered(archive, wanted))
    if not wanted:
        raise NotMeasured(f"Study {archive.study.name} pins no scenarios of {experiment}: its n is 0.")
    if len(table) < len(wanted):
        # An experiment that was never run may still find some answers, shared with another.
        stores = filter(None, map(archive.store, {trial.model for trial in wanted}))
        started = any(f"{archive.study.name}/{experiment}" in store.manifest.scenarios for store in stores)
        raise (Incomplete if started else NotMeasured)(
            f"{len(wanted) - len(table):,} of the {len(wanted):,} answers of {experiment} are missing. "
            f"To generate them: {run_command(archive, experiment)}"
        )
    return _in_order(_with_columns(table), archive.study, archive.study.arms(experiment))


@contextmanager
def _no_garbage_collection() -> Iterator[None]:
    """Loading makes millions of objects and no garbage. The collector would search them all, again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def _frame(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """As `pd.DataFrame(rows)`, without holding them all: as dicts they take several times the table's memory."""
    columns: dict[str, list[Any]] = {}
    for i, row in enumerate(rows):
        for name in () if row.keys() == columns.keys() else [name for name in row if name not in columns]:
            columns[name] = [math.nan] * i
        for name, values in columns.items():
            values.append(row.get(name, math.nan))
    with pd.option_context("mode.string_storage", "python"):  # rows share their strings, which pyarrow would copy
        return pd.DataFrame({name: pd.Series(columns.pop(name)) for name in list(columns)}, copy=False)


def _row(experiment: str, trial: Trial, exchanges: list[Exchange]) -> dict[str, Any]:
    scenario, condition = trial.scenario, trial.condition
    row = {"experiment": experiment, "model": trial.model, **answer_row(trial, exchanges[-1].answer)}
    right = right_answer(scenario, condition.readout)
    row |= {
        "action_correct": right,
        "action_stale": scenario.action_stale,
        "evidence": sys.intern("\n".join(scenario.base_evidence_texts)),
        "log_odds": _log_odds(exchanges[-1].answer, *map(row["options"].index, (right, scenario.action_stale))),
        "thought_truncated": False,
        "scenario": scenario,
        "exchanges": exchanges,
    }
    if condition.thinking and not exchanges[-1].request.decoding.thinking:
        thought, ended, _ = str(exchanges[-2].answer.reply).replace("<think>", "").partition(END_OF_THOUGHT)
        row["thought"] = "cut short" if not ended else "finished" if thought.strip() else "skipped"
        row["thought_truncated"] = not ended
    if condition.parent and condition.policy != "reset":
        read, written = (
            concluded if condition.parent_note == "short" else parse_conclusion,
            parent_notes(trial, exchanges),
        )
        row["parent_first"], row["parent_then"] = (
            outcome(read(note.reply or "", scenario), scenario) for note in written
        )
        row["note_truncated"] = any(note.truncated for note in written)
    return row


def _log_odds(answer: Answer, right: int, stale: int) -> float:
    """Of the right option against the stale one. Under `closed` it is unknown if they share their first token."""
    if answer.logprobs:
        return answer.logprobs[right] - answer.logprobs[stale]
    p = answer.probabilities
    return math.log(p[right] / p[stale]) if p and 0 != p[right] != p[stale] != 0 else math.nan


def no_answers() -> pd.DataFrame:
    """The table of an experiment that has not been run."""
    return _with_columns(pd.DataFrame())


def _with_columns(table: pd.DataFrame) -> pd.DataFrame:
    missing = {name: pd.Series(dtype=kind) for name, kind in COLUMNS.items() if name not in table}
    return table.assign(**missing)


def prompt_tokens(archive: Archive, answers: pd.DataFrame) -> pd.Series:
    """For each answer, the tokens of all the prompts behind it. They are counted in experiments with a curator."""
    stores = filter(None, map(archive.store, set(answers.model)))
    counts = {key: n for store in stores for key, n in read_token_counts(store.folder).items()}
    try:
        totals = (chain and sum(counts[e.request.key(e.identity)] for e in chain) for chain in answers.exchanges)
        return pd.Series(totals, answers.index, dtype=float)
    except KeyError:
        command = run_command(archive, answers.experiment.iloc[0])
        raise Incomplete(f"Some prompts have not had their tokens counted. Run: {command}") from None


def _in_order(table: pd.DataFrame, study: Study, arms: dict[str, Arm]) -> pd.DataFrame:
    present = set(table.model.unique())
    models = [model for model in study.models if model in present]
    return table.assign(model=pd.Categorical(table.model, models), arm=pd.Categorical(table.arm, list(arms)))


def rate(answers: pd.DataFrame, outcome: str, policy: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """The share of rotations with this outcome: a row per scenario, and a column per model.

    Under Full there is a column per model and dose. `by` names other columns to split by.
    """
    for name, value, known in (("outcome", outcome, get_args(Outcome)), ("policy", policy, get_args(Policy))):
        if value not in known:
            raise DangerbandError(f"No {name} {value!r}. There are {', '.join(known)}.")
    by = [by] if isinstance(by, str) else list(by) or (["model", "dose"] if policy == "full" else ["model"])
    rows = answers[answers.policy == policy]
    if rows.empty:
        raise DangerbandError(f"These answers have no {policy} rows.")
    if "arm" not in by and (rows.groupby(["scenario_id", *by]).arm.nunique() > 1).any():
        raise DangerbandError("These answers mix several arms. Select one, or add 'arm' to `by`.")
    hit = (rows.outcome == outcome).astype(float).where(rows.outcome.notna())
    shares = hit.groupby([rows[key] for key in (*by, "dataset", "scenario_id")]).mean()
    # Categories have put the ladder and the arms in order. Plain labels are easier to compute with.
    columns = shares.groupby(level=by if by[1:] else by[0])
    return pd.concat({label: column.droplevel(by) for label, column in columns}, axis=1, names=by).sort_index()


def baseline(answers: pd.DataFrame, full: pd.DataFrame, policy: str = "reset") -> pd.DataFrame:
    """Accuracy under Reset or Selective, repeated for each dose so that it lines up with `full`."""
    columns = full.columns.droplevel("dose")
    return rate(answers, "correct", policy, by=columns.names)[columns].set_axis(full.columns, axis=1)
