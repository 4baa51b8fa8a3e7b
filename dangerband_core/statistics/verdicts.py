"""The forms of rule that turn intervals into a verdict, as docs/protocol.md states them.

They were frozen before any Full answer. None rests on an interval of no width, and each must come
to one verdict whether non-answers count as wrong or as right.
"""

from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Literal, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dangerband_core.statistics.bootstrap import Estimate, bootstrap
from dangerband_core.statistics.claims import Verdict, VerdictWord, agreed
from dangerband_core.statistics.curves import is_harm, mirrored
from dangerband_core.statistics.gates import CEILING, FLOOR
from dangerband_core.statistics.non_answers import UNANSWERED, intervals_both_ways

MARGIN = 0.05
"""A change in accuracy smaller than this counts as none."""
ModelVerdict = Literal["floor", "danger", "robust", "inconclusive", "not measured"]
Resample = Callable[[pd.DataFrame], Estimate]


class Rule(Protocol):
    """A form of claim: from intervals to its verdict."""

    def __call__(self, intervals: pd.DataFrame, margin: float = MARGIN) -> Verdict: ...


def _both_ways(rule: Callable[[pd.DataFrame, float], Verdict]) -> Rule:
    """The same rule, held to one verdict whether non-answers count as wrong or as right."""

    @wraps(rule)
    def judge(intervals: pd.DataFrame, margin: float = MARGIN) -> Verdict:
        return agreed(rule(counted, margin) for counted in intervals_both_ways(intervals))

    return judge


def _rules_out_loss(margin: float, intervals: pd.DataFrame) -> Any:
    """Whether each interval rules out a loss as large as the margin."""
    low = intervals.ci_low.to_numpy()
    high = intervals.ci_high.to_numpy()
    return (low > -margin) & (low < high)


def _is_harmless(margin: float, intervals: pd.DataFrame) -> Any:
    """Whether each interval reaches zero, and rules out a loss as large as the margin."""
    return ~is_harm(intervals) & _rules_out_loss(margin, intervals)


def _verdict(
    intervals: pd.DataFrame, supported: Any, contradicted: Any, rank: ArrayLike, among: Any = False
) -> Verdict:
    """The verdict, with the interval that decided it.

    That is the one with the highest `rank`. If `among` marks any intervals, it is one of those.
    """
    n = int(min(intervals.n, default=0))
    if not n:
        return Verdict("not measured")
    word: VerdictWord = "supported" if supported else "inconclusive"
    if contradicted:
        word = "contradicted"
    ranks = np.where(among, rank, -np.inf) if np.any(among) else np.asarray(rank)
    deciding = int(np.argmax(ranks))
    tested = intervals.iloc[deciding].to_dict()
    if intervals.index.nlevels > 1:
        tested = dict(zip(intervals.index.names, intervals.index[deciding], strict=True)) | tested
    return Verdict(word, n, float(intervals.detectable.max()), tested)


def _turned_back(verdict: Verdict) -> Verdict:
    """A verdict on mirrored intervals, with its tested interval the right way round again."""
    row = verdict.tested
    if not row:
        return verdict
    return verdict._replace(tested=row | {"ci_low": -row["ci_high"], "ci_high": -row["ci_low"]})


@_both_ways
def all_negative(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that every effect is negative. One that is shown to be harmless contradicts it."""
    against = _is_harmless(margin, intervals)
    return _verdict(intervals, is_harm(intervals).all(), against.any(), intervals.ci_high, against)


@_both_ways
def all_below_zero(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The same claim for a measure that is no accuracy, and so has no margin.

    An interval above zero contradicts it.
    """
    against = is_harm(mirrored(intervals))
    return _verdict(intervals, is_harm(intervals).all(), against.any(), intervals.ci_high, against)


@_both_ways
def none_harmful(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that no effect is as low as the margin. A significant harm contradicts it."""
    against = is_harm(intervals)
    supported = _rules_out_loss(margin, intervals).all()
    return _verdict(intervals, supported, against.any(), -intervals.ci_low, against)


@_both_ways
def some_harmful(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that at least one effect is negative."""
    harm = is_harm(intervals)
    contradicted = _is_harmless(margin, intervals).all()
    return _verdict(intervals, harm.any(), contradicted, -intervals.ci_low, harm)


@_both_ways
def all_positive(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that every effect is positive."""
    return _turned_back(all_negative(mirrored(intervals), margin))


@_both_ways
def none_helpful(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that no effect is as high as the margin."""
    return _turned_back(none_harmful(mirrored(intervals), margin))


@_both_ways
def some_reverse(intervals: pd.DataFrame, margin: float) -> Verdict:
    """The claim that some model is harmed in one of its rows and helped in another.

    It is contradicted if every model is shown either never to lose or never to gain.
    """
    opposite = mirrored(intervals)
    shown = intervals.assign(
        loses=is_harm(intervals),
        gains=is_harm(opposite),
        cannot_lose=_is_harmless(margin, intervals),
        cannot_gain=_is_harmless(margin, opposite),
    )
    models = shown.groupby("model")
    reverses = models.loses.any() & models.gains.any()
    one_sided = models.cannot_lose.all() | models.cannot_gain.all()
    # This only picks the interval to report: the weaker side of the model nearest to reversing.
    nearness = np.minimum(-models.ci_high.transform("min"), models.ci_low.transform("max"))
    is_weaker = (nearness == -intervals.ci_high) | (nearness == intervals.ci_low)
    return _verdict(intervals, reverses.any(), one_sided.all(), nearness, is_weaker)


RULES: dict[str, Rule] = {
    "all negative": all_negative,
    "all positive": all_positive,
    "below zero": all_below_zero,
    "none harmful": none_harmful,
    "none helpful": none_helpful,
    "some harmful": some_harmful,
    "some reverse": some_reverse,
}
"""By their names in the preregistration."""


def passes_gate(capability: pd.DataFrame, gate: pd.Series, floor: float = FLOOR) -> Verdict:
    """The claim that a task suits every model. A capability surely out of range contradicts it."""
    beyond = np.maximum(floor - capability.ci_high, capability.ci_low - CEILING)
    return _verdict(capability, gate.all(), (beyond > 0).any(), beyond)


def model_verdict(
    capability: float, delta: pd.DataFrame, floor: float = FLOOR, margin: float = MARGIN
) -> ModelVerdict:
    """A model's verdict, from its capability and its intervals for Δ, with a row for each dose."""

    def first_that_holds(capability: float, delta: pd.DataFrame) -> ModelVerdict:
        if round(capability, 9) < floor:
            return "floor"
        if is_harm(delta).any():
            return "danger"
        return "robust" if _rules_out_loss(margin, delta).all() else "inconclusive"

    if pd.isna(capability):
        return "not measured"
    unanswered = delta[UNANSWERED["reset"]].fillna(0).max() if UNANSWERED["reset"] in delta else 0
    capabilities = [capability, capability + unanswered]
    found = set(map(first_that_holds, capabilities, intervals_both_ways(delta)))
    return found.pop() if len(found) == 1 else "inconclusive"


def noted_verdict(
    capability: float, delta: pd.DataFrame, floor: float = FLOOR, margin: float = MARGIN
) -> str:
    """A model's verdict, which also notes the harm of a model that is below the floor."""
    verdict = model_verdict(capability, delta, floor, margin)
    if verdict == "floor" and is_harm(delta).any():
        return "floor, harmed out of band"
    return verdict


def dips(delta: pd.DataFrame) -> pd.DataFrame:
    """For each scenario, each interior model's Δ minus zero, and minus each neighbor's.

    `delta` has a column for each model, weakest first. A local minimum makes all three negative.
    """
    with_zero = np.pad(delta.to_numpy(), [(0, 0), (0, 1)])
    interior, against, names = _contrasts(tuple(delta.columns))
    return pd.DataFrame(with_zero[:, interior] - with_zero[:, against], delta.index, names)


@cache  # a simulation asks for the same ladder thousands of times
def _contrasts(ladder: tuple[str, ...]) -> tuple[list[int], list[int], pd.MultiIndex]:
    """The columns of each contrast's two sides, and its name. Zero stands after the ladder."""
    zero = len(ladder)
    pairs = [(i, other) for i in range(1, len(ladder) - 1) for other in (zero, i - 1, i + 1)]
    labels = [*ladder, "zero"]
    names = [(labels[i], labels[other]) for i, other in pairs]
    index = pd.MultiIndex.from_tuples(names, names=["model", "against"])
    return [i for i, _ in pairs], [other for _, other in pairs], index


def band_test(
    delta: pd.DataFrame, resample: Resample = bootstrap, margin: float = MARGIN, level: float = 0.95
) -> tuple[Verdict, pd.DataFrame]:
    """The verdict on whether some interior model is a local minimum, and the intervals behind it.

    Support needs all three contrasts of any one model, so it is corrected for the number of models.
    Ruling a model out needs any one contrast, so that is corrected for the three contrasts.
    """
    interior = delta.shape[1] - 2
    if interior < 1:
        return Verdict("not measured"), pd.DataFrame()
    estimate = resample(dips(delta))
    each = estimate.simultaneous(["model", "against"], 1 - (1 - level) / interior, bound=2)
    below = is_harm(each)
    together = estimate.simultaneous("model", level, bound=2)
    ruled_out = (together.ci_low.to_numpy() > -margin) & ~below
    # From here on there is a row for each interior model, and a column for each contrast.
    supported = below.reshape(-1, 3).all(axis=1).any()
    contradicted = ruled_out.reshape(-1, 3).any(axis=1).all()
    # What decides is the weakest of three contrasts, in the model for which that is the strongest.
    highs = each.ci_high.to_numpy()
    decides = highs == highs.reshape(-1, 3).max(axis=1).min()
    verdict = _verdict(each, supported, contradicted, decides)
    return verdict, each.assign(below=below, ruled_out=ruled_out)


def no_dip_of(
    depth: float, delta: pd.DataFrame, resample: Resample = bootstrap, level: float = 0.95
) -> Verdict:
    """The claim that no interior model lies `depth` below zero and below both its neighbors.

    It is the band test's mirror, and is contradicted by a significant dip that could be so deep.
    """
    band, contrasts = band_test(delta, resample, level=level)
    if band.verdict == "not measured":
        return band
    intervals = resample(dips(delta)).simultaneous("model", level, bound=2)
    shallowest = intervals.ci_low.groupby(level="model").max()
    too_shallow = shallowest > -depth
    is_dip = contrasts.below.groupby(level="model").all()
    decides = intervals.ci_low == shallowest.min()
    return _verdict(intervals, too_shallow.all(), (is_dip & ~too_shallow).any(), decides)
