"""One bootstrap for every statistic.

It resamples scenarios, whole, so every column (a model, a policy, a dose) stays paired with every
other. Its intervals cover the choice of scenarios, not that of models or of wording.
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
"""From resamples, shaped (draws, scenarios, columns), to values, shaped (draws,) or (draws, outputs)."""

POWER = 0.8
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Estimate:
    """Its tables of intervals include `detectable`: the smallest effect told from zero four times in five."""

    value: pd.Series
    draws: Array
    """Shaped (draws, outputs)."""
    n: int
    strata: int
    extent: float = 0
    """The largest score behind a mean, or the largest draw of another statistic, without its sign."""

    def pointwise(self, level: float = 0.95) -> pd.DataFrame:
        """The paper's percentile intervals, each valid on its own."""
        tail = (1 - level) / 2
        # No interpolation, so that a draw may be infinite. Draws with no value are left out.
        ordered, known = np.sort(self.draws.T), (~np.isnan(self.draws)).sum(axis=0)
        places = np.ceil(known[:, None] * np.array([tail, 1 - tail]) - 1).astype(int).clip(0)
        limits = np.take_along_axis(ordered, places, axis=1)
        low, high = limits.T if self.n > self.strata else np.full_like(limits.T, np.nan)
        with np.errstate(invalid="ignore"):
            return self._table(low, high, (high - low) / 2 * (1 - special.ndtri(POWER) / special.ndtri(tail)))

    def simultaneous(self, by: Any = None, level: float = 0.95, bound: float = 1) -> pd.DataFrame:
        """Intervals that hold together, for all outputs or within each group of index level `by`.

        They are the ones that verdicts use. The scores must lie within ±`bound`, which for
        shares and their differences is 1.
        """
        if self.extent > bound + 1e-9:
            raise DangerbandError(f"These scores reach {self.extent:g}. Give the most that they could be as `bound`.")
        value, freedom = self.value.to_numpy(), self.n - self.strata
        if freedom < 1:
            return self._table(*[value * np.nan] * 3)
        finite = np.isfinite(self.draws).all()
        spread = self.draws.std(axis=0) if finite else np.ma.masked_invalid(self.draws).std(axis=0).filled(np.nan)
        deviation = np.nan_to_num(np.abs(self.draws - value) / np.where(spread > 1e-12, spread, np.inf))
        levels = [] if by is None else by if isinstance(by, list) else [by]
        labels = list(zip(range(len(value)), *map(self.value.index.get_level_values, levels), strict=True))
        numbers: dict[tuple[Any, ...], int] = {}
        groups = np.array([numbers.setdefault(label[1:], len(numbers)) for label in labels])
        largest = np.array([deviation[:, groups == group].max(axis=1) for group in range(len(numbers))])
        critical = np.quantile(largest, level, axis=1)[groups]
        # A bootstrap takes the sample's spread for the truth. Student's t puts back that uncertainty.
        critical = special.stdtrit(freedom, np.maximum(special.ndtr(critical), (1 + level) / 2))
        error = spread * np.sqrt(self.n / freedom)
        # Nor can it imagine a scenario unlike all it has seen, though this share of them could have
        # been missed. Allowing for those keeps an interval wide when all scores happen to agree.
        unseen = 1 - ((1 - level) / 2) ** (1 / self.n)
        low = value - np.maximum(critical * error, unseen * (bound + value))
        high = value + np.maximum(critical * error, unseen * (bound - value))
        detectable = np.maximum(critical * error, unseen * bound) + special.ndtri(POWER) * error
        return self._table(low.clip(-bound), high.clip(max=bound), detectable)

    def _table(self, low: Array, high: Array, detectable: Array) -> pd.DataFrame:
        value = self.value.to_numpy()
        columns = {"value": value, "ci_low": low, "ci_high": high, "n": self.n * ~np.isnan(value)}
        return pd.DataFrame({**columns, "detectable": detectable}, self.value.index)


def bootstrap(
    scores: pd.DataFrame | pd.Series,
    statistic: Statistic | None = None,
    *,
    draws: int = 10_000,
    seed: int = 0,
) -> Estimate:
    """Resample the rows of `scores`, one per scenario, within each `dataset` if the index has that level.

    The default statistic is each column's mean. Another's outputs are numbered.
    Calls with the same seed and rows share their resamples.
    A column with no scores at all is not measured, and so is what depends on it.
    """
    frame = pd.DataFrame(scores)
    data = frame.to_numpy(dtype=float)
    absent = np.isnan(data)
    if not data.size or (absent.any(axis=0) != absent.all(axis=0)).any():
        raise DangerbandError("A paired bootstrap needs a score for every scenario in every column.")
    named = "dataset" in frame.index.names
    stratum = pd.factorize(frame.index.get_level_values("dataset"))[0] if named else np.zeros(len(data), int)
    strata, whole = tuple(stratum.tolist()), np.arange(len(data))[None]
    # The sample itself comes first, and then its resamples.
    if statistic is None:
        weights = [np.ones_like(whole, np.uint8), *_counts(strata, draws, seed)]
        # Rounding removes what the order of summing leaves.
        found = [(counts.astype(float) @ data).round(10) / len(data) for counts in weights]
    else:
        samples = chain([whole], _resamples(strata, draws, seed, data.size))
        found = [np.asarray(statistic(data[picks]), dtype=float).reshape(len(picks), -1) for picks in samples]
    (value,), *drawn = found
    reached, index = (data, frame.columns) if statistic is None else (np.concatenate(found), None)
    extent = float(np.abs(reached[np.isfinite(reached)]).max(initial=0))
    return Estimate(pd.Series(value, index=index), np.concatenate(drawn), len(data), len(set(strata)), extent)


def _resamples(strata: tuple[int, ...], draws: int, seed: int, cells: int) -> Iterator[NDArray[np.intp]]:
    """Some at a time, if each will take this many cells. A resample replaces each row by one of its own stratum."""
    stratum = np.array(strata)
    rows, sizes = np.argsort(stratum, kind="stable"), np.bincount(stratum)
    start, size = (np.cumsum(sizes) - sizes)[stratum], sizes[stratum]
    generator, step = np.random.default_rng(seed), max(1, CELLS_AT_ONCE // cells)
    for done in range(0, draws, step):
        yield rows[start + (generator.random((min(step, draws - done), len(rows))) * size).astype(int)]


@lru_cache(maxsize=12)
def _counts(strata: tuple[int, ...], draws: int, seed: int) -> list[NDArray[np.uint8]]:
    """How often each resample draws each row, which is all that a mean needs. Most calls share them."""
    counts = []
    for picks in _resamples(strata, draws, seed, len(strata)):
        cells = picks + len(strata) * np.arange(len(picks))[:, None]
        counts.append(np.bincount(cells.ravel(), minlength=picks.size).reshape(picks.shape).astype(np.uint8))
    return counts
