"""An experiment's answers as one table, and its rates per scenario."""

from typing import Any

import pandas as pd

from dangerband_core.plan import Incomplete, Size, answered, run_command, trials
from dangerband_core.scoring.parse import answer_row
from dangerband_core.storage.archive import Archive


class NotMeasured(Incomplete):
    """No model has been asked yet."""


def answer_table(archive: Archive, experiment: str, size: Size) -> pd.DataFrame:
    """A row per instance. Every instance must have its answer: a partial run is never averaged."""
    wanted = trials(archive, experiment, size)
    rows = [
        {
            **answer_row(trial, exchanges[-1].answer),
            "model": trial.model,
            "thought_truncated": trial.condition.thinking and exchanges[-2].answer.truncated,
        }
        for trial, exchanges in answered(archive, wanted)
    ]
    if len(rows) < len(wanted):
        raise (Incomplete if rows else NotMeasured)(
            f"{len(wanted) - len(rows):,} of the {len(wanted):,} answers of {experiment} are missing. "
            f"To generate them: {run_command(archive, experiment)}"
        )
    table = pd.DataFrame(rows)
    arms = list(archive.study.arms(experiment))
    table["model"] = pd.Categorical(table.model, [m for m in archive.study.models if m in set(table.model)])
    table["arm"] = pd.Categorical(table.arm, arms)
    return table


def rate(answers: pd.DataFrame, outcome: str, policy: str, by: Any = None) -> pd.DataFrame:
    """The share of rotations with this outcome: a row per scenario, and a column per model.

    Under Full there is a column per model and dose. `by` names other columns to split by.
    """
    by = by or (["model", "dose"] if policy == "full" else ["model"])
    by = [by] if isinstance(by, str) else list(by)
    rows = answers[answers.policy == policy]
    hits = (rows.outcome == outcome).groupby([rows[key] for key in ("dataset", "scenario_id", *by)]).mean()
    wide = hits.unstack(by).dropna(axis=1, how="all").sort_index(axis=1)
    # Categories have put the ladder in order. Plain labels are easier to compute with.
    labels = wide.columns.tolist()
    wide.columns = pd.MultiIndex.from_tuples(labels, names=by) if by[1:] else pd.Index(labels, name=by[0])
    return wide
