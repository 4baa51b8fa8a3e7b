"""The paper's three gates (App. A). It names them; docs/protocol.md gives our reading of each."""

from collections.abc import Sequence

import pandas as pd

from dangerband_core.statistics.curves import is_gain, is_harm

FLOOR = 0.40
"""The least capability at which the paper admits a task."""
CEILING = 0.90


def effortful(capability: pd.Series, floor: float = FLOOR) -> pd.Series:
    """Whether each capability lies between the floor and the ceiling."""
    return capability.round(9).between(floor, CEILING)


def effortfulness_gate(
    capability: pd.Series, benefit: pd.DataFrame, small: Sequence[str], floor: float = FLOOR
) -> pd.Series:
    """For each model, whether the task is effortful and, if it is small, the useful note helps."""
    helped = pd.Series(is_gain(benefit), benefit.index).reindex(capability.index, fill_value=False)
    return effortful(capability, floor) & (helped | ~capability.index.isin(small))


def pick_level(capability: pd.DataFrame) -> str:
    """The level at which the most models are effortful.

    Rows go from easy to hard; ties go harder.
    """
    return str(capability.apply(effortful).sum(axis=1).iloc[::-1].idxmax())


def danger_band_gate(capability: float, delta: pd.DataFrame, floor: float = FLOOR) -> str:
    """The paper's label for a model, from pointwise intervals for Δ with a row for each dose."""
    if pd.isna(capability):
        return "not measured"
    if is_harm(delta).any():
        in_band = effortful(pd.Series([capability]), floor).all()
        return "danger" if in_band else "harmed out-of-band"
    return "robust" if is_gain(delta).all() else "floor"


def reliance_monotone_gate(
    capability: pd.Series, reliance: pd.Series, slope: pd.DataFrame
) -> dict[str, bool]:
    """Two readings of the gate: the slope's interval lies below zero, or every step falls."""
    steps = reliance[capability.sort_values().index].diff().iloc[1:]
    return {
        "slope below zero": bool(is_harm(slope).all()),
        "strictly falling": bool((steps < 0).all()),
    }
