"""Lines, crossings and the forecast. The array functions work along the last axis, so they serve as statistics."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from dangerband_core.statistics.bootstrap import Array, Estimate, Statistic, bootstrap


def slope(x: ArrayLike, y: ArrayLike) -> Array:
    """Of the least-squares line. NaN where x does not vary."""
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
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
    x, delta = np.log2(np.asarray(doses)), np.asarray(delta, dtype=float)
    gradient, mean = slope(x, delta), delta.mean(axis=-1)
    with np.errstate(all="ignore"):
        root = 2 ** (x.mean() - mean / gradient)
    return np.select([np.isnan(mean), gradient < -1e-12, mean < 0], [np.nan, root, 0], np.inf)


def first_crossing(delta: ArrayLike, doses: ArrayLike) -> Array:
    """ρ̂ as the paper's printed values imply it: where Δ first turns negative, interpolated in raw dose.

    The lowest dose if Δ is negative from the start, and infinity if it never is.
    """
    delta, doses = np.asarray(delta, dtype=float), np.asarray(doses, dtype=float)
    after = (delta < 0).argmax(axis=-1)
    before = np.maximum(after - 1, 0)
    above, below = (np.take_along_axis(delta, i[..., None], axis=-1)[..., 0] for i in (before, after))
    share = above / np.where(after > 0, above - below, np.inf)
    return np.where(below >= 0, np.inf, doses[before] + share * (doses[after] - doses[before]))


def is_harm(intervals: pd.DataFrame) -> NDArray[np.bool_]:
    """Whether each interval lies below zero. One of no width shows only that the sample was small."""
    low, high = intervals.ci_low.to_numpy(), intervals.ci_high.to_numpy()
    return np.asarray((high < 0) & (low < high))


def harmed(intervals: pd.DataFrame) -> pd.Series:
    return pd.Series(is_harm(intervals), intervals.index)


def rho_star(delta: pd.DataFrame) -> float:
    """The smallest dose whose interval for Δ lies below zero, or infinity. `delta` has a row per dose."""
    if delta.value.isna().all():
        return np.nan
    return float(min(delta.reset_index().dose[is_harm(delta)], default=np.inf))


TOLERATED = 0.10
"""The preregistered limit on the forecast's mean absolute error."""


def rates(scores: pd.DataFrame) -> pd.DataFrame:
    """Each model's b and r, and its accuracy under Full, from a row per scenario at one dose."""
    shares = scores.assign(broken=scores.reset * (1 - scores.full), rescued=(1 - scores.reset) * scores.full)
    means = shares.groupby("model", sort=False)[["reset", "full", "broken", "rescued"]].mean()
    return pd.DataFrame({"b": means.broken / means.reset, "r": means.rescued / (1 - means.reset), "full": means.full})


def forecast_test(
    scores: pd.DataFrame, known: pd.DataFrame, resample: Callable[[pd.DataFrame, Statistic], Estimate] = bootstrap
) -> pd.DataFrame:
    """Intervals for the two preregistered measures, each of which its hypothesis says is negative.

    `scores` has an arm for each level, and `known` the `rates` from another. The rival says that Full's accuracy stays.
    """
    rows = scores.join(known.rename(columns={"full": "full_known"}), on="model")
    rows = rows.assign(
        ours=(rows.full - rows.reset) - (rows.r * (1 - rows.reset) - rows.b * rows.reset),
        rival=rows.full - rows.full_known,
    )
    # Scenarios of one number have the same colors and template at every level, so they are resampled together.
    misses = rows.pivot(index="number", columns=["arm", "model"], values=["ours", "rival"])
    misses = misses[misses.rival.notna().all(axis=1)]

    def measures(resamples: Array) -> Array:
        ours, rival = (half.mean(axis=1) for half in np.split(np.abs(resamples.mean(axis=1)), 2, axis=1))
        return np.stack([ours - TOLERATED, ours - rival], axis=1)

    return resample(misses, measures).pointwise().set_axis(["beyond_the_limit", "beyond_the_rival"])
