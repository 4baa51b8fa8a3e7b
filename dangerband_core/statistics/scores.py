"""Scores: a row for each scenario, with the three policies side by side."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from dangerband_core.benchmark.conditions import VARIED
from dangerband_core.benchmark.tasks import TASKS
from dangerband_core.benchmark.ways import PARTS
from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.non_answers import POLICIES, UNANSWERED

WHO = ["experiment", "arm", "model", "dataset", "scenario_id"]
"""The columns that, with the dose, name a row of scores."""
DESCRIPTIONS = [
    *("level", "task", "evidence", "action_correct", "action_stale", "useful_text", "stale_text"),
    *("template", "way", "format", *PARTS, *VARIED),
]
"""The columns of answers that describe a scenario in its arm, and that its scores keep."""
OUTCOMES = ["correct", "stale", "distractor", "unparsed"]
Source = tuple[int, str, str, str, int, str]
"""Answers that a row of scores adds or subtracts: a sign, experiment, arm, model, dose, scenario.
"""


def per_scenario(answers: pd.DataFrame, of: pd.Series | None = None) -> pd.DataFrame:
    """A row for each arm, model, scenario and dose, with its accuracy under each policy.

    `of` is a value for each answer to average in place of accuracy. docs/notebooks.md lists the
    other columns.
    """
    is_accuracy = of is None
    values = answers[[*WHO, "policy", "dose"]].assign(
        score=(answers.outcome == "correct" if of is None else of).astype(float),
        stale=answers.outcome == "stale",
        unanswered=answers.outcome == "unparsed" if is_accuracy else False,
    )
    means = values.groupby([*WHO, "policy", "dose"], sort=False).mean().reset_index()

    first = answers.drop_duplicates(WHO)
    chance = 1 / first.options.map(len).astype(float) if is_accuracy else float("nan")
    scores = first.filter([*WHO, *DESCRIPTIONS]).assign(chance=chance)
    for policy in POLICIES:
        columns = [*WHO, "score", "unanswered", *(["dose", "stale"] if policy == "full" else [])]
        names = {"score": policy, "unanswered": UNANSWERED[policy]}
        of_policy = means.loc[means.policy == policy, columns].rename(columns=names)
        scores = scores.merge(of_policy, "left", WHO)
    scores = scores.assign(dose=scores.dose.fillna(0).astype(int))
    scores = scores.sort_values(["arm", "model", "dose"], kind="stable", ignore_index=True)

    sources = scores[["experiment", "arm", "model", "dose", "scenario_id"]]
    return scores.astype({"arm": str, "model": str}).assign(
        stratum=scores.dataset,
        number=scores.groupby(["experiment", "arm", "model", "dataset", "dose"]).cumcount(),
        source=pd.Series([((1, *row),) for row in sources.itertuples(index=False)], dtype=object),
    )


def pooled_name(datasets: Iterable[str]) -> str:
    """The name of some data sets together. The paper calls the generated ones `synthetic`."""
    names = set(datasets)
    if names <= {*TASKS, "synthetic"}:
        return "synthetic"
    return names.pop() if len(names) == 1 else "all"


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """The scores with their tasks as one data set.

    Each is still resampled apart, as a `stratum`.
    """
    if scores.dataset.nunique() > 1:
        return scores.assign(dataset=pooled_name(scores.dataset))
    return scores


def side_by_side(
    scores: pd.DataFrame, expression: str, columns: str | list[str] = "model"
) -> pd.DataFrame:
    """An expression's values, with a row for each scenario and a column for each model."""
    values = scores.assign(dataset=scores.stratum, value=scores.eval(expression))
    return values.pivot_table("value", ["dataset", "scenario_id"], columns, sort=False).sort_index()


def difference(scores: pd.DataFrame, **sides: tuple[Any, Any]) -> pd.DataFrame:
    """One arm's or model's scores minus another's, scenario by scenario.

    With `arm=("stale", "neutral")`, the result's `arm` is `stale_minus_neutral`. Between models, an
    unnamed arm becomes `minus_` and the second model.
    """
    ((field, (first, second)),) = sides.items()
    known = list(scores[field].unique())
    for name in (first, second):
        if known and name not in known:
            listed = ", ".join(map(repr, known))
            raise DangerbandError(f"These scores have no {field} {name!r}. They have {listed}.")
    on = [key for key in (*WHO, "dose") if key != field]
    minuend, subtrahend = (scores[scores[field] == name] for name in (first, second))
    both = minuend.merge(subtrahend, on=on, suffixes=("", "_other"))
    if known and both.empty:
        raise DangerbandError(f"{first!r} and {second!r} share no scenario, so cannot be paired.")

    values = [name for name in (*POLICIES, *UNANSWERED.values(), "stale") if name in scores]
    arm = f"{first}_minus_{second}" if field == "arm" else both.arm.replace("", f"minus_{second}")
    return both.assign(
        **{value: both[value] - both[f"{value}_other"] for value in values},
        arm=arm,
        source=both.source + both.source_other.map(_negated),
    )[scores.columns]


def _negated(sources: tuple[Source, ...]) -> tuple[Any, ...]:
    return tuple((-sign, *rest) for sign, *rest in sources)


def rate(
    answers: pd.DataFrame, outcome: str, policy: str, by: str | Sequence[str] = ()
) -> pd.DataFrame:
    """The share of answers with this outcome: a row for each scenario, and a column for each model.

    Under Full there is a column for each model and dose. `by` names other columns to split by.
    """
    for name, value, known in (("outcome", outcome, OUTCOMES), ("policy", policy, POLICIES)):
        if value not in known:
            raise DangerbandError(f"No {name} {value!r}. There are {', '.join(known)}.")
    by = [by] if isinstance(by, str) else list(by)
    by = by or (["model", "dose"] if policy == "full" else ["model"])
    rows = answers[answers.policy == policy]
    if rows.empty:
        raise DangerbandError(f"These answers have no {policy} rows.")
    if "arm" not in by and (rows.groupby(["scenario_id", *by]).arm.nunique() > 1).any():
        raise DangerbandError("These answers mix several arms. Select one, or add 'arm' to `by`.")
    hits = (rows.outcome == outcome).astype(float).where(rows.outcome.notna())
    shares = hits.groupby([rows[key] for key in (*by, "dataset", "scenario_id")]).mean()
    # Categories have put the ladder and the arms in order. Plain labels are easier to compute with.
    groups = shares.groupby(level=by if len(by) > 1 else by[0])
    columns = {label: column.droplevel(by) for label, column in groups}
    return pd.concat(columns, axis=1, names=by).sort_index()


def unforced(answers: pd.DataFrame) -> pd.DataFrame:
    """How often the option that we read is what a model was about to say, by data set and model.

    Where it seldom is, an accuracy ranks options that were all unlikely. A free reply has no such
    share.
    """
    agreed = answers.agreed.astype(float)
    return agreed.groupby([answers.dataset, answers.model], sort=False).mean().unstack(sort=False)
