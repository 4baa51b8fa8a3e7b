"""The verdict rules, frozen before any Full answer. None rests on an interval of no width."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import pandas as pd

from dangerband_core.statistics.bootstrap import Estimate, bootstrap
from dangerband_core.statistics.curves import harmed
from dangerband_core.statistics.gates import EFFORTFUL

MARGIN = 0.05
"""A change in accuracy smaller than this counts as none."""

ModelVerdict = Literal["floor", "danger", "robust", "inconclusive", "not measured"]


class Finding(NamedTuple):
    verdict: Literal["supported", "contradicted", "inconclusive", "not testable", "not measured"]
    n: int = 0
    detectable: float = float("nan")
    """The smallest effect that n scenarios would show four times in five."""


def _above_margin(intervals: pd.DataFrame) -> pd.Series:
    low, high = intervals.ci_low.to_numpy(), intervals.ci_high.to_numpy()
    return pd.Series((low > -MARGIN) & (low < high), intervals.index)


def model_verdict(capability: float, delta: pd.DataFrame) -> ModelVerdict:
    """From C_m and the intervals for Δ, a row per dose. The first rule that holds wins."""
    if pd.isna(capability):
        return "not measured"
    if round(capability, 9) < EFFORTFUL[0]:
        return "floor"
    if harmed(delta).any():
        return "danger"
    if _above_margin(delta).all():
        return "robust"
    return "inconclusive"


def noted_verdict(capability: float, delta: pd.DataFrame) -> str:
    """A model at the floor is not in the band, but its harm is still noted."""
    verdict = model_verdict(capability, delta)
    return verdict + ", harmed out of band" * (verdict == "floor" and bool(harmed(delta).any()))


def _finding(intervals: pd.DataFrame, supported: bool, contradicted: bool) -> Finding:
    n, detectable = int(min(intervals.n, default=0)), float(intervals.detectable.max())
    if not n:
        return Finding("not measured")
    if contradicted:
        return Finding("contradicted", n, detectable)
    return Finding("supported" if supported else "inconclusive", n, detectable)


def all_negative(intervals: pd.DataFrame) -> Finding:
    """The claim that every effect is negative. One that cannot be as low as -MARGIN contradicts it."""
    return _finding(intervals, harmed(intervals).all(), (~harmed(intervals) & _above_margin(intervals)).any())


def all_below_zero(intervals: pd.DataFrame) -> Finding:
    """The same claim for a measure that is not an accuracy, and so has no margin. One above zero contradicts it."""
    return _finding(intervals, harmed(intervals).all(), harmed(_mirrored(intervals)).any())


def all_positive(intervals: pd.DataFrame) -> Finding:
    return all_negative(_mirrored(intervals))


def none_harmful(intervals: pd.DataFrame) -> Finding:
    """The claim that no effect is as low as -MARGIN. One that is significantly negative contradicts it."""
    return _finding(intervals, _above_margin(intervals).all(), harmed(intervals).any())


def none_helpful(intervals: pd.DataFrame) -> Finding:
    return none_harmful(_mirrored(intervals))


def some_harmful(intervals: pd.DataFrame) -> Finding:
    """The opposite claim: at least one effect is negative."""
    return _finding(intervals, harmed(intervals).any(), (~harmed(intervals) & _above_margin(intervals)).all())


def _mirrored(intervals: pd.DataFrame) -> pd.DataFrame:
    return intervals.assign(ci_low=-intervals.ci_high, ci_high=-intervals.ci_low)


def passes_gate(capability: pd.DataFrame, gate: pd.Series) -> Finding:
    """The claim that a task suits every model. A C_m that is significantly out of range contradicts it."""
    outside = (capability.ci_high < EFFORTFUL[0]) | (capability.ci_low > EFFORTFUL[1])
    return _finding(capability, gate.all(), outside.any())


def dips(delta: pd.DataFrame) -> pd.DataFrame:
    """Per scenario, each interior model's Δ against zero and against each neighbour's.

    `delta` has a column per model, weakest first. A local minimum makes all three negative.
    """
    ladder, scores, columns = list(delta.columns), dict(zip(delta.columns, delta.to_numpy().T, strict=True)), {}
    for weaker, model, stronger in zip(ladder, ladder[1:], ladder[2:], strict=False):
        columns[model, "zero"] = scores[model]
        columns[model, weaker] = scores[model] - scores[weaker]
        columns[model, stronger] = scores[model] - scores[stronger]
    return pd.DataFrame(columns, delta.index).rename_axis(columns=["model", "against"])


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
    too_shallow = estimate.simultaneous(by="model", bound=2).ci_low > -MARGIN
    intervals = corrected.assign(below=harmed(corrected), ruled_out=too_shallow & ~harmed(corrected))
    by_model = intervals.groupby(level="model")
    return _finding(intervals, by_model.below.all().any(), by_model.ruled_out.any().all()), intervals
