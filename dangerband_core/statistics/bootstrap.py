"""One bootstrap for every statistic.

It resamples scenarios, whole, so every column (a model, a policy, a dose) stays paired with every
other. Its intervals cover the choice of scenarios and, where each draws its own, of ways of asking.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from dangerband_core.errors import DangerbandError

Array = NDArray[np.float64]
Statistic = Callable[[Array], Array]
"""A function from resamples (draws, scenarios, columns) to values (draws,) or (draws, outputs)."""

POWER = 0.8
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """A statistic's outputs on the sample, and on each resample.

    Its tables of intervals have `detectable`: the smallest effect that is told from zero four
    times in five.
    """

    value: pd.Series
    draws: Array
    """The outputs on the resamples, shaped (draws, outputs)."""
    n: int
    """The number of scenarios."""
    strata: int
    extent: float = 0
    """The largest score behind a mean, or the largest draw of another statistic, unsigned."""

    def pointwise(self, level: float = 0.95) -> pd.DataFrame:
        """The paper's percentile intervals, each valid on its own."""
        tail = (1 - level) / 2
        # There is no interpolation, so a draw may be infinite. Draws with no value sort last.
        ordered = np.sort(self.draws.T)
        known = (~np.isnan(self.draws)).sum(axis=0)
        places = np.ceil(known[:, None] * np.array([tail, 1 - tail]) - 1).astype(int).clip(0)
        limits = np.take_along_axis(ordered, places, axis=1)
        if self.n <= self.strata:  # no resample can differ from the sample
            limits = np.full_like(limits, np.nan)
        low, high = limits.T
        with np.errstate(invalid="ignore"):
            detectable = (high - low) / 2 * (1 - special.ndtri(POWER) / special.ndtri(tail))
        return self._table(low, high, detectable)

    def simultaneous(self, by: Any = None, level: float = 0.95, bound: float = 1) -> pd.DataFrame:
        """Intervals that hold together, for all outputs or within each group of index level `by`.

        They are the ones that verdicts use. The scores must lie within ±`bound`, which for
        shares and their differences is 1.
        """
        if self.extent > bound + 1e-9:
            raise DangerbandError(
                f"These scores reach {self.extent:g}. Give the most that they could be as `bound`."
            )
        value = self.value.to_numpy()
        freedom = self.n - self.strata
        if freedom < 1:
            unknown = value * np.nan
            return self._table(unknown, unknown, unknown)
        spread = self._spread()
        # A bootstrap takes the sample's spread for the truth. Student's t puts that doubt back.
        coverage = np.maximum(special.ndtr(self._critical(spread, by, level)), (1 + level) / 2)
        error = spread * np.sqrt(self.n / freedom)
        width = special.stdtrit(freedom, coverage) * error
        # Nor can it imagine a scenario unlike all it has seen, though this share of them could
        # have been missed. Allowing for those keeps an interval wide when all scores agree.
        unseen = 1 - ((1 - level) / 2) ** (1 / self.n)
        low = value - np.maximum(width, unseen * (bound + value))
        high = value + np.maximum(width, unseen * (bound - value))
        detectable = np.maximum(width, unseen * bound) + special.ndtri(POWER) * error
        return self._table(low.clip(-bound), high.clip(max=bound), detectable)

    def _spread(self) -> Any:
        """The standard deviation of each output's finite draws."""
        if np.isfinite(self.draws).all():
            return self.draws.std(axis=0)
        return np.ma.masked_invalid(self.draws).std(axis=0).filled(np.nan)

    def _critical(self, spread: Array, by: Any, level: float) -> Array:
        """For each output, how many spreads hold all of its group in `level` of the resamples."""
        distance = np.abs(self.draws - self.value.to_numpy())
        deviation = np.nan_to_num(distance / np.where(spread > 1e-12, spread, np.inf))
        groups = np.zeros(len(spread), int)
        if by is not None:
            groups = self.value.groupby(level=by, sort=False, dropna=False).ngroup().to_numpy()
        largest = [deviation[:, groups == group].max(axis=1) for group in range(groups.max() + 1)]
        return np.asarray(np.quantile(largest, level, axis=1)[groups])

    def _table(self, low: Array, high: Array, detectable: Array) -> pd.DataFrame:
        value = self.value.to_numpy()
        n = np.where(np.isnan(value), 0, self.n)
        columns = {"value": value, "ci_low": low, "ci_high": high, "n": n, "detectable": detectable}
        return pd.DataFrame(columns, self.value.index)


def bootstrap(
    scores: pd.DataFrame | pd.Series,
    statistic: Statistic | None = None,
    *,
    draws: int = 10_000,
    seed: int = 0,
) -> Estimate:
    """A statistic of `scores`, which has a row for each scenario, with its resamples.

    Rows are resampled within each `dataset`, if the index has that level. The default statistic is
    each column's mean, and another's outputs are numbered. Calls with the same seed and rows share
    their resamples. A column with no scores at all is not measured, nor is what depends on it.
    """
    frame = pd.DataFrame(scores)
    data = frame.to_numpy(dtype=float)
    absent = np.isnan(data)
    if not data.size or (absent.any(axis=0) != absent.all(axis=0)).any():
        raise DangerbandError(
            "A paired bootstrap needs a score for every scenario in every column."
        )
    n = len(data)
    strata = (0,) * n
    if "dataset" in frame.index.names:
        strata = tuple(pd.factorize(frame.index.get_level_values("dataset"))[0].tolist())

    # In `outputs`, the sample itself comes first, and then its resamples.
    if statistic is None:
        weights = [np.ones((1, n), np.uint8), *_counts(strata, draws, seed)]
        # Rounding removes what the order of summing leaves.
        outputs = np.concatenate(
            [(counts.astype(float) @ data).round(10) / n for counts in weights]
        )
        value = pd.Series(outputs[0], frame.columns)
        reached = data
    else:
        samples = chain([np.arange(n)[None]], _resamples(strata, draws, seed, data.size))
        parts = (np.reshape(statistic(data[picks]), (len(picks), -1)) for picks in samples)
        outputs = np.concatenate(list(parts), dtype=float)
        value = pd.Series(outputs[0])
        reached = outputs
    extent = float(np.abs(reached[np.isfinite(reached)]).max(initial=0))
    return Estimate(value, outputs[1:], n, len(set(strata)), extent)


def _resamples(
    strata: tuple[int, ...], draws: int, seed: int, cells: int
) -> Iterator[NDArray[np.intp]]:
    """The rows that each resample picks, in batches that fit in memory at `cells` numbers each.

    A resample replaces each row by one of its own stratum.
    """
    stratum = np.array(strata)
    rows = np.argsort(stratum, kind="stable")
    sizes = np.bincount(stratum)
    start = (np.cumsum(sizes) - sizes)[stratum]
    size = sizes[stratum]
    generator = np.random.default_rng(seed)
    step = max(1, CELLS_AT_ONCE // cells)
    for done in range(0, draws, step):
        uniform = generator.random((min(step, draws - done), len(rows)))
        yield rows[start + (uniform * size).astype(int)]


@lru_cache(maxsize=12)
def _counts(strata: tuple[int, ...], draws: int, seed: int) -> list[NDArray[np.uint8]]:
    """How often each resample picks each row, which is all that a mean needs."""
    counts = []
    for picks in _resamples(strata, draws, seed, len(strata)):
        cells = picks + len(strata) * np.arange(len(picks))[:, None]
        counts.append(
            np.bincount(cells.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.uint8)
        )
    return counts
