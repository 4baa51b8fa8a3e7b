"""Lines, crossings and the forecast.

The functions of arrays work along the last axis, so they serve as statistics of a bootstrap.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dangerband_core.statistics.bootstrap import Array, Estimate, Statistic, bootstrap
from dangerband_core.statistics.non_answers import intervals_both_ways


def slope(x: ArrayLike, y: ArrayLike) -> Array:
    """The slope of the least-squares line. NaN where x does not vary."""
    x = np.asarray(x, dtype=float)
    y = np.asarray(y, dtype=float)
    x = x - x.mean(axis=-1, keepdims=True)
    variation = (x * x).sum(axis=-1)
    return np.asarray((x * y).sum(axis=-1) / np.where(variation > 1e-12, variation, np.nan))


def spearman(x: pd.Series, y: pd.Series) -> float:
    """The correlation of the ranks. NaN where either does not vary."""
    return float(x.corr(y, method="spearman")) if min(x.nunique(), y.nunique()) > 1 else np.nan


def fitted_crossing(delta: ArrayLike, doses: ArrayLike) -> Array:
    """ρ̂ as the paper defines it: where a line through Δ against log2(dose) falls to zero.

    A line that does not fall gives 0 if it lies below zero on average, and infinity otherwise.
    """
    x = np.log2(np.asarray(doses))
    delta = np.asarray(delta, dtype=float)
    gradient = slope(x, delta)
    mean = delta.mean(axis=-1)
    with np.errstate(all="ignore"):
        root = 2 ** (x.mean() - mean / gradient)
    return np.select([np.isnan(mean), gradient < -1e-12, mean < 0], [np.nan, root, 0], np.inf)


def first_crossing(delta: ArrayLike, doses: ArrayLike) -> Array:
    """ρ̂ as the paper's printed values imply it: where Δ first turns negative, linear in dose.

    It is the lowest dose if Δ is negative from the start, and infinity if it never is.
    """
    delta = np.asarray(delta, dtype=float)
    doses = np.asarray(doses, dtype=float)
    after = (delta < 0).argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    above, below = (
        np.take_along_axis(delta, i[..., None], axis=-1)[..., 0] for i in (before, after)
    )
    share = above / np.where(after > 0, above - below, np.inf)
    return np.where(below >= 0, np.inf, doses[before] + share * (doses[after] - doses[before]))


def is_harm(intervals: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether each interval lies below zero. One of no width shows only a small sample."""
    harm = np.ones(len(intervals), bool)
    for counted in intervals_both_ways(intervals):
        low = counted.ci_low.to_numpy()
        high = counted.ci_high.to_numpy()
        harm &= (high < 0) & (low < high)
    return harm


def is_gain(intervals: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether each interval lies above zero."""
    gains = [is_harm(mirrored(counted)) for counted in intervals_both_ways(intervals)]
    return np.asarray(np.all(gains, axis=0))


def mirrored(intervals: pd.DataFrame) -> pd.DataFrame:
    """The intervals of the opposite effect."""
    return intervals.assign(ci_low=-intervals.ci_high, ci_high=-intervals.ci_low)


def rho_star(delta: pd.DataFrame) -> float:
    """ρ*: the smallest dose whose interval for Δ lies below zero, or infinity."""
    if delta.value.isna().all():
        return np.nan
    return float(min(delta.reset_index().dose[is_harm(delta)], default=np.inf))


TOLERATED = 0.10
"""The preregistered limit on the forecast's mean absolute error."""


def forecast_test(
    scores: pd.DataFrame,
    known: pd.DataFrame,
    resample: Callable[[pd.DataFrame, Statistic], Estimate] = bootstrap,
) -> pd.DataFrame:
    """Intervals for the forecast's two preregistered measures. Each should be negative.

    `scores` has an arm for each level, and `known` has each model's b, r and `full` at another
    level. The rival forecast is that Full's accuracy stays as it was there.
    """
    rows = scores.join(known.rename(columns={"full": "full_known"}), on="model")
    rows = rows.assign(
        ours=(rows.full - rows.reset) - (rows.r * (1 - rows.reset) - rows.b * rows.reset),
        rival=rows.full - rows.full_known,
    )
    # Scenarios of one number share colors and template at every level, so they stay together.
    misses = rows.pivot(index="number", columns=["arm", "model"], values=["ours", "rival"])
    misses = misses[misses.rival.notna().all(axis=1)]

    def measures(resamples: Array) -> Array:
        errors = np.abs(resamples.mean(axis=1))
        ours, rival = (half.mean(axis=1) for half in np.split(errors, 2, axis=1))
        return np.stack([ours - TOLERATED, ours - rival], axis=1)

    return resample(misses, measures).pointwise().set_axis(["beyond_the_limit", "beyond_the_rival"])
