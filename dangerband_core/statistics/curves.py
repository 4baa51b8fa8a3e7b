"""Lines and crossings. The array functions work along the last axis, so they serve as statistics."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dangerband_core.statistics.bootstrap import Array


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


def harmed(intervals: pd.DataFrame) -> pd.Series:
    """Whether each interval lies below zero. One of no width shows only that the sample was small."""
    low, high = intervals.ci_low.to_numpy(), intervals.ci_high.to_numpy()
    return pd.Series((high < 0) & (low < high), intervals.index)


def rho_star(delta: pd.DataFrame) -> float:
    """The smallest dose whose interval for Δ lies below zero, or infinity. `delta` has a row per dose."""
    if delta.value.isna().all():
        return np.nan
    return float(min(delta.reset_index().dose[harmed(delta).to_numpy()], default=np.inf))
