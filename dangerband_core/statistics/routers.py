"""Routers: rules that choose between Full and Reset from what can be seen before the hand-off.

A cell is one model on one stratum at one dose, with its `capability`, `delta` and `reliance`.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.scores import per_scenario

ROUTERS = ("fixed_tau", "learned", "learned_probe")


def with_oracle(answers: pd.DataFrame) -> pd.DataFrame:
    """Scores with `reset_or_full`: the accuracy of a router that sees both outcomes."""
    right = answers.outcome == "correct"
    instance = [answers[key] for key in ("arm", "model", "scenario_id", "rotation")]
    fresh = (right & (answers.policy == "reset")).groupby(instance).transform("any")
    return per_scenario(answers).assign(reset_or_full=per_scenario(answers, of=right | fresh).full)


def fit_threshold(capability: pd.Series, delta: pd.Series) -> float:
    """The τ for which "Reset if C_m < τ" gains the most. A tie goes to Full."""
    if capability.isna().any():
        return np.nan
    known = np.unique(capability)
    candidates = [0.0, *(known[1:] + known[:-1]) / 2, 1.01]  # from "never" to "always"
    return float(max(candidates, key=lambda tau: round(-delta[capability < tau].sum(), 9)))


def _logistic(train: pd.DataFrame, harmful: pd.Series, test: pd.DataFrame) -> pd.Series:
    if harmful.nunique() == 1:
        return pd.Series(harmful.iloc[0], test.index)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=10)).fit(train, harmful)
    return pd.Series(model.predict(test), test.index)


def route(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    """Whether each router, fitted on `train`, resets each cell of `test`."""
    probe = train.groupby("model").reliance.mean()

    def features(cells: pd.DataFrame, with_probe: bool) -> pd.DataFrame:
        table = pd.DataFrame({"capability": cells.capability, "log_dose": np.log2(cells.dose)})
        return table.assign(probe=cells.model.map(probe)) if with_probe else table

    harmful = train.delta.round(9) < 0
    threshold = test.capability < fit_threshold(train.capability, train.delta)
    learned = [
        _logistic(features(train, with_probe), harmful, features(test, with_probe))
        for with_probe in (False, True)
    ]
    return pd.concat([threshold, *learned], axis=1, keys=ROUTERS)


def leave_one_out(cells: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each cell's routing, by routers fitted without its group and shown only what is visible."""
    folds = (
        route(cells[cells[by] != held_out], test[["model", "dose", "capability"]])
        for held_out, test in cells.groupby(by)
    )
    return pd.concat(folds).loc[cells.index]


def paired_router(delta: pd.DataFrame, k: int, splits: int = 4000, seed: int = 0) -> pd.Series:
    """The gain over Full of routing each cell on its mean Δ in k scenarios, scored on the rest.

    `delta` has a column for each cell. The result has a score for each scenario, and their mean is
    that gain over many choices of the k. They are jackknife pseudo-values, so an interval made
    from them covers the luck of the decisions as well as that of the scoring.
    """
    scores = delta.to_numpy()
    n, cells = scores.shape
    if not 0 < k <= n - 2:
        raise DangerbandError(
            f"Routing on {k} scenarios takes at least {k + 2}, and there are {n}."
        )
    # Each of these has a row for each split, and `resets` a column for each cell.
    is_scored = np.random.default_rng(seed).permuted(
        np.tile(np.arange(n) >= k, (splits, 1)), axis=1
    )
    resets = (~is_scored @ scores).round(9) < 0
    gain = np.where(is_scored, -(resets @ scores.T) / cells, 0)
    total = gain.sum(axis=1, keepdims=True)

    mean_gain = total.mean() / (n - k)
    others_gain = np.where(is_scored, total - gain, 0)
    without_each = others_gain.sum(axis=0) / is_scored.sum(axis=0) / (n - k - 1)
    return pd.Series(mean_gain - (n - 1) * (without_each - without_each.mean()), delta.index)
