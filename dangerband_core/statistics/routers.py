"""Routers: rules that choose between Full and Reset from what can be seen before the hand-off.

A cell is one model on one stratum at one dose, with its `capability`, `delta` and `reliance`.
"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

ROUTERS = ("fixed_tau", "learned", "learned_probe")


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
    learned = (_logistic(features(train, p), harmful, features(test, p)) for p in (False, True))
    return pd.concat([threshold, *learned], axis=1, keys=ROUTERS)


def leave_one_out(cells: pd.DataFrame, by: str) -> pd.DataFrame:
    """Each cell's routing, by routers that were fitted without its group and shown only what is observable."""
    folds = (
        route(cells[cells[by] != held_out], test[["model", "dose", "capability"]])
        for held_out, test in cells.groupby(by)
    )
    return pd.concat(folds).loc[cells.index]
