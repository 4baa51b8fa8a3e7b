"""Tidy scores: a row per scenario, with the three policies side by side."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from dangerband_core.errors import DangerbandError

WHO = ["experiment", "arm", "model", "dataset", "scenario_id"]
POLICIES = ["reset", "selective", "full"]
OUTCOMES = ["correct", "stale", "distractor", "unparsed"]
SYNTHETIC = {
    "aggregation",
    "counting",
    "grouping",
    "tracking",
    "scheduling",
    "best_deal",
    "signed_balance",
    "budget_breach",
}
"""The tasks that we generate, which the paper pools under that name."""


def per_scenario(answers: pd.DataFrame, of: pd.Series | None = None) -> pd.DataFrame:
    """A row per arm, model, scenario and dose, with its accuracy under `reset`, `selective` and `full`.

    `stale` is the share of stale answers under Full. `of` is a value per answer to average in place of accuracy,
    which then has no `chance`.
    `number` counts the scenarios of each arm and data set, and `source` has the answers that a row adds or subtracts.
    """
    values = answers[[*WHO, "template", "policy", "dose"]].assign(
        score=(answers.outcome == "correct" if of is None else of).astype(float),
        stale=answers.outcome == "stale",
        chance=1 / answers.options.map(len).astype(float) if of is None else float("nan"),
    )
    conditions = values.groupby([*WHO, "template", "policy", "dose"], sort=False)
    means = conditions[["score", "stale", "chance"]].mean().reset_index()
    scores = means.drop_duplicates(WHO)[[*WHO, "template", "chance"]]
    for policy in POLICIES:
        columns = [*WHO, "score", *(["dose", "stale"] if policy == "full" else [])]
        scores = scores.merge(means.loc[means.policy == policy, columns].rename(columns={"score": policy}), "left", WHO)
    scores = scores.assign(dose=scores.dose.fillna(0).astype(int))
    scores = scores.sort_values(["arm", "model", "dose"], kind="stable", ignore_index=True)
    sources = scores[["experiment", "arm", "model", "dose", "scenario_id"]].itertuples(index=False, name=None)
    return scores.astype({"arm": str, "model": str}).assign(
        stratum=scores.dataset,
        number=scores.groupby(["experiment", "arm", "model", "dataset", "dose"]).cumcount(),
        source=pd.Series([((1, *source),) for source in sources], dtype=object),
    )


def pooled_name(datasets: Iterable[str]) -> str:
    names = set(datasets)
    return "synthetic" if names <= {*SYNTHETIC, "synthetic"} else names.pop() if len(names) == 1 else "all"


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """Several tasks as one data set. Each is still resampled apart, as a `stratum`."""
    return scores.assign(dataset=pooled_name(scores.dataset)) if scores.dataset.nunique() > 1 else scores


def side_by_side(scores: pd.DataFrame, expression: str, columns: str | list[str] = "model") -> pd.DataFrame:
    """A row per scenario and a column per model, in the order in which they come."""
    values = scores.assign(dataset=scores.stratum, value=scores.eval(expression))
    return values.pivot_table("value", ["dataset", "scenario_id"], columns, sort=False).sort_index()


def difference(scores: pd.DataFrame, **sides: tuple[Any, Any]) -> pd.DataFrame:
    """One arm's or model's scores minus another's, scenario by scenario: `arm=("stale", "neutral")`.

    The result's `arm` is `stale_minus_neutral`. Between models, an unnamed arm becomes `minus_` and the second.
    """
    ((field, (first, second)),) = sides.items()
    for name in (first, second):
        if len(scores) and name not in (known := list(scores[field].unique())):
            raise DangerbandError(f"These scores have no {field} {name!r}. They have {', '.join(map(repr, known))}.")
    on, values = [key for key in (*WHO, "dose") if key != field], [*POLICIES, "stale"]
    both = scores[scores[field] == first].merge(scores[scores[field] == second], on=on, suffixes=("", "_other"))
    if len(scores) and both.empty:
        raise DangerbandError(f"{first!r} and {second!r} share no scenario, so they cannot be paired.")
    return both.assign(
        **{value: both[value] - both[f"{value}_other"] for value in values},
        arm=f"{first}_minus_{second}" if field == "arm" else both.arm.replace("", f"minus_{second}"),
        source=both.source + both.source_other.map(lambda its: tuple((-sign, *rest) for sign, *rest in its)),
    )[scores.columns]


def rate(answers: pd.DataFrame, outcome: str, policy: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
    """The share of rotations with this outcome: a row per scenario, and a column per model.

    Under Full there is a column per model and dose. `by` names other columns to split by.
    """
    for name, value, known in (("outcome", outcome, OUTCOMES), ("policy", policy, POLICIES)):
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


def unforced(answers: pd.DataFrame) -> pd.DataFrame:
    """How often the option that we read is what a model was about to say, by data set and model.

    Where it seldom is, an accuracy ranks options that were all unlikely. A free reply has no such share.
    """
    return answers.agreed.astype(float).groupby([answers.dataset, answers.model], sort=False).mean().unstack(sort=False)
