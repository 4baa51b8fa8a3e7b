"""The paper's three gates (App. A). It names them; docs/protocol.md gives our reading of each."""

from collections.abc import Sequence

import pandas as pd

from dangerband_core.statistics.curves import harmed

EFFORTFUL = (0.40, 0.90)


def effortful(capability: pd.Series) -> pd.Series:
    return capability.round(9).between(*EFFORTFUL)


def effortfulness_gate(capability: pd.Series, benefit: pd.DataFrame, small: Sequence[str]) -> pd.Series:
    """Per model: the task is solvable but effortful, and the useful note helps if the model is small."""
    helped = (benefit.ci_low > 0) & (benefit.ci_low < benefit.ci_high)
    return effortful(capability) & (helped.reindex(capability.index, fill_value=False) | ~capability.index.isin(small))


def pick_level(capability: pd.DataFrame) -> str:
    """The level with the most models in the effortful range. Rows go from easy to hard; ties go harder."""
    return str(capability.apply(effortful).sum(axis=1).iloc[::-1].idxmax())


def danger_band_gate(capability: float, delta: pd.DataFrame) -> str:
    """The paper's label for a model, from pointwise intervals for Δ with a row per dose."""
    if pd.isna(capability):
        return "not measured"
    if harmed(delta).any():
        return "danger" if effortful(pd.Series([capability])).all() else "harmed out-of-band"
    return "robust" if ((delta.ci_low > 0) & (delta.ci_low < delta.ci_high)).all() else "floor"


def reliance_monotone_gate(capability: pd.Series, reliance: pd.Series, slope: pd.DataFrame) -> dict[str, bool]:
    """The test (the slope's interval lies below zero), and strict monotonicity as a description."""
    steps = reliance[capability.sort_values().index].diff().iloc[1:]
    return {"slope below zero": bool(harmed(slope).all()), "strictly falling": bool((steps < 0).all())}
