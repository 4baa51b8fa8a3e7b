"""Inheriting breaks a share b of the answers that were right alone, and rescues a share r of the wrong ones.

So Δ = r(1 − C) − bC. If b and r do not depend on difficulty, that forecasts Δ at any level from its C alone.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from dangerband_core.statistics.bootstrap import Array, Estimate, Statistic, bootstrap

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
    misses = rows.pivot(index="number", columns=["arm", "model"], values=["ours", "rival"]).dropna()

    def measures(resamples: Array) -> Array:
        ours, rival = (half.mean(axis=1) for half in np.split(np.abs(resamples.mean(axis=1)), 2, axis=1))
        return np.stack([ours - TOLERATED, ours - rival], axis=1)

    return resample(misses, measures).pointwise().set_axis(["beyond_the_limit", "beyond_the_rival"])
