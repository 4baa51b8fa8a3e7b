"""An experiment's answers as one table, and its rates per scenario."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import pandas as pd

from dangerband_core.benchmark.conditions import Policy
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured
from dangerband_core.paths import data_folder
from dangerband_core.plan import Size, answered, run_command, trials
from dangerband_core.scoring.parse import Outcome, answer_row
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.scenarios import scenario_file
from dangerband_core.study import CONTROL, Arm, Study, load_study
from dangerband_core.trials import END_OF_THOUGHT


def load_answers(study: str | Path, experiment: str, *, data: str | Path | None = None) -> pd.DataFrame:
    """An experiment's scored answers, a row per instance, for the n scenarios that the study pins."""
    table = answer_table(Archive(load_study(study), data_folder(data)), experiment, lambda arm: arm.n)
    return table.drop(columns=["scenario", "exchanges"])


def answer_table(archive: Archive, experiment: str, size: Size) -> pd.DataFrame:
    """A row per instance. Every instance must have its answer: a partial run is never averaged."""
    wanted = trials(archive, experiment, size)
    rows = [
        {
            **answer_row(trial, exchanges[-1].answer),
            "model": trial.model,
            "thought_truncated": trial.condition.thinking and END_OF_THOUGHT not in str(exchanges[-2].answer.reply),
            "scenario": trial.scenario,
            "exchanges": exchanges,
        }
        for trial, exchanges in answered(archive, wanted)
    ]
    if not wanted:
        raise NotMeasured(f"Study {archive.study.name} pins no scenarios of {experiment}: its n is 0.")
    if len(rows) < len(wanted):
        # An experiment that was never run may still find some answers, shared with another.
        started = scenario_file(archive.data, archive.study.name, experiment).exists()
        raise (Incomplete if started else NotMeasured)(
            f"{len(wanted) - len(rows):,} of the {len(wanted):,} answers of {experiment} are missing. "
            f"To generate them: {run_command(archive, experiment)}"
        )
    return _in_order(pd.DataFrame(rows), archive.study, archive.study.arms(experiment))


def blank_table(study: Study, arms: dict[str, Arm], control: str = CONTROL) -> pd.DataFrame:
    """The shape of an experiment with no outcomes, on which an analysis runs and finds nothing."""
    rows = [
        (slot.task, slot.id, name, condition.policy, condition.dose, 0, model)
        for name, arm in arms.items()
        for slot in study.slots(arm, len(arm.tasks))
        for model in dict.fromkeys(control if m == CONTROL else m for m in arm.models or study.rungs)
        for condition in arm.conditions()
    ]
    table = pd.DataFrame(rows, columns=["dataset", "scenario_id", "arm", "policy", "dose", "rotation", "model"])
    unknown = ("outcome", "options", "choice", "agreed", "truncated", "thought_truncated", "scenario", "exchanges")
    return _in_order(table.assign(**dict.fromkeys(unknown)), study, arms)


def _in_order(table: pd.DataFrame, study: Study, arms: dict[str, Arm]) -> pd.DataFrame:
    present = set(table.model.unique())
    models = [model for model in (CONTROL, *study.models) if model in present]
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
