"""The verdict rules, frozen before any Full answer. None rests on an interval of no width."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dangerband_core.statistics.bootstrap import Estimate, bootstrap
from dangerband_core.statistics.curves import is_harm
from dangerband_core.statistics.gates import EFFORTFUL

MARGIN = 0.05
"""A change in accuracy smaller than this counts as none."""

ModelVerdict = Literal["floor", "danger", "robust", "inconclusive", "not measured"]


class Finding(NamedTuple):
    verdict: Literal["supported", "contradicted", "inconclusive", "not testable", "not measured"]
    n: int = 0
    detectable: float = float("nan")
    """The smallest effect that n scenarios would show four times in five."""
    tested: dict[str, Any] = {}
    """The interval that came nearest to another verdict, as a row of results."""


def _above_margin(intervals: pd.DataFrame) -> Any:
    low, high = intervals.ci_low.to_numpy(), intervals.ci_high.to_numpy()
    return (low > -MARGIN) & (low < high)


def model_verdict(capability: float, delta: pd.DataFrame) -> ModelVerdict:
    """From C_m and the intervals for Δ, a row per dose. The first rule that holds wins."""
    if pd.isna(capability):
        return "not measured"
    if round(capability, 9) < EFFORTFUL[0]:
        return "floor"
    if is_harm(delta).any():
        return "danger"
    if _above_margin(delta).all():
        return "robust"
    return "inconclusive"


def noted_verdict(capability: float, delta: pd.DataFrame) -> str:
    """A model at the floor is not in the band, but its harm is still noted."""
    verdict = model_verdict(capability, delta)
    return verdict + ", harmed out of band" * (verdict == "floor" and bool(is_harm(delta).any()))


def _finding(intervals: pd.DataFrame, supported: Any, contradicted: Any, closest: ArrayLike) -> Finding:
    """`closest` is largest for the interval that decides."""
    if not (n := int(min(intervals.n, default=0))):
        return Finding("not measured")
    verdict: Any = "contradicted" if contradicted else "supported" if supported else "inconclusive"
    row = intervals.iloc[at := int(np.argmax(np.asarray(closest)))].to_dict()
    labels = zip(intervals.index.names, intervals.index[at], strict=True) if intervals.index.nlevels > 1 else ()
    return Finding(verdict, n, float(intervals.detectable.max()), dict(labels) | row)


def all_negative(intervals: pd.DataFrame) -> Finding:
    """The claim that every effect is negative. One that cannot be as low as -MARGIN contradicts it."""
    against = ~is_harm(intervals) & _above_margin(intervals)
    return _finding(intervals, is_harm(intervals).all(), against.any(), intervals.ci_high + 9 * against)


def all_below_zero(intervals: pd.DataFrame) -> Finding:
    """The same claim for a measure that is not an accuracy, and so has no margin. One above zero contradicts it."""
    against = is_harm(_mirrored(intervals))
    return _finding(intervals, is_harm(intervals).all(), against.any(), intervals.ci_high + 9 * against)


def none_harmful(intervals: pd.DataFrame) -> Finding:
    """The claim that no effect is as low as -MARGIN. One that is significantly negative contradicts it."""
    against = is_harm(intervals)
    return _finding(intervals, _above_margin(intervals).all(), against.any(), 9 * against - intervals.ci_low)


def some_harmful(intervals: pd.DataFrame) -> Finding:
    """The opposite claim: at least one effect is negative."""
    harm = is_harm(intervals)
    return _finding(intervals, harm.any(), (~harm & _above_margin(intervals)).all(), 9 * harm - intervals.ci_low)


def all_positive(intervals: pd.DataFrame) -> Finding:
    return _turned_back(all_negative(_mirrored(intervals)))


def none_helpful(intervals: pd.DataFrame) -> Finding:
    return _turned_back(none_harmful(_mirrored(intervals)))


def _mirrored(intervals: pd.DataFrame) -> pd.DataFrame:
    return intervals.assign(ci_low=-intervals.ci_high, ci_high=-intervals.ci_low)


def _turned_back(finding: Finding) -> Finding:
    row = finding.tested
    return finding._replace(tested=row and row | {"ci_low": -row["ci_high"], "ci_high": -row["ci_low"]})


def some_reverse(intervals: pd.DataFrame) -> Finding:
    """The claim that some model is harmed in one of its rows and helped in another.

    It is contradicted if every model is shown either never to lose or never to gain.
    """
    mirrored = _mirrored(intervals)
    signs = pd.DataFrame({"harmed": is_harm(intervals), "helped": is_harm(mirrored)})
    never_loses = ~signs.harmed & _above_margin(intervals)
    never_gains = ~signs.helped & _above_margin(mirrored)
    supported = signs.groupby(intervals.model).any().all(axis=1).any()
    one_sided = never_loses.groupby(intervals.model).all() | never_gains.groupby(intervals.model).all()
    # A model comes as near to a reversal as the weaker of its clearest harm and its clearest gain.
    by_model = intervals.groupby("model")
    nearness = np.minimum(-by_model.ci_high.transform("min"), by_model.ci_low.transform("max"))
    deciding = (nearness == -intervals.ci_high) | (nearness == intervals.ci_low)
    return _finding(intervals, supported, one_sided.all(), nearness.where(deciding, -np.inf))


def passes_gate(capability: pd.DataFrame, gate: pd.Series) -> Finding:
    """The claim that a task suits every model. A C_m that is significantly out of range contradicts it."""
    beyond = np.maximum(EFFORTFUL[0] - capability.ci_high, capability.ci_low - EFFORTFUL[1])
    return _finding(capability, gate.all(), (beyond > 0).any(), beyond)


def dips(delta: pd.DataFrame) -> pd.DataFrame:
    """Per scenario, each interior model's Δ against zero and against each neighbour's.

    `delta` has a column per model, weakest first. A local minimum makes all three negative.
    """
    scores, (interior, against, columns) = np.pad(delta.to_numpy(), [(0, 0), (0, 1)]), _contrasts(tuple(delta.columns))
    return pd.DataFrame(scores[:, interior] - scores[:, against], delta.index, columns)


@cache
def _contrasts(ladder: tuple[str, ...]) -> tuple[list[int], list[int], pd.MultiIndex]:
    """The places of each contrast's two sides, with zero after the ladder, and its name."""
    interior = [place for place in range(1, len(ladder) - 1) for _ in range(3)]
    against = [other for place in interior[::3] for other in (-1, place - 1, place + 1)]
    names = ([[*ladder, "zero"][place] for place in side] for side in (interior, against))
    return interior, against, pd.MultiIndex.from_arrays(list(names), names=["model", "against"])


def band_test(
    delta: pd.DataFrame, resample: Callable[[pd.DataFrame], Estimate] = bootstrap
) -> tuple[Finding, pd.DataFrame]:
    """Is some interior model a significant local minimum? Returns the finding and the intervals behind it.

    A model needs all three of its contrasts, so they need no correction among themselves; the choice
    among interior models does. Ruling a model out takes any one contrast, so there it is the reverse.
    """
    if delta.shape[1] < 3:
        return Finding("not measured"), pd.DataFrame()
    estimate = resample(dips(delta))
    corrected = estimate.simultaneous(by=["model", "against"], level=1 - 0.05 / (delta.shape[1] - 2), bound=2)
    below = is_harm(corrected)
    ruled_out = (estimate.simultaneous(by="model", bound=2).ci_low.to_numpy() > -MARGIN) & ~below
    # The weakest of the three contrasts, of the model for which that is the strongest.
    highs = corrected.ci_high.to_numpy().reshape(-1, 3)
    closest = highs == highs.max(axis=1).min()
    supported, contradicted = below.reshape(-1, 3).all(axis=1).any(), ruled_out.reshape(-1, 3).any(axis=1).all()
    finding = _finding(corrected, supported, contradicted, closest)
    return finding, corrected.assign(below=below, ruled_out=ruled_out)


def no_dip_of(depth: float, delta: pd.DataFrame, resample: Callable[[pd.DataFrame], Estimate] = bootstrap) -> Finding:
    """The claim that no interior model lies `depth` below zero and below both its neighbors.

    It is the band test's mirror, and is contradicted by a significant dip that could be so deep.
    """
    band, contrasts = band_test(delta, resample)
    if band.verdict == "not measured":
        return band
    intervals = resample(dips(delta)).simultaneous(by="model", bound=2)
    shallowest = intervals.ci_low.groupby(level="model").max()
    too_shallow = shallowest > -depth
    is_dip = contrasts.below.groupby(level="model").all()
    closest = intervals.ci_low == shallowest.min()
    return _finding(intervals, too_shallow.all(), (is_dip & ~too_shallow).any(), closest)
