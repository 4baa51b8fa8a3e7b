"""The checks of the `exercises` notebook. Each tries a student's function on a small invented case."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dangerband_core.errors import DangerbandError

Z = 1.96
N = 400


def check(function: Callable[..., Any]) -> None:
    """Say whether an exercise's function is right, and if not, what is likely to be wrong."""
    print(f"{function.__name__}: {diagnose(function) or 'right.'}")


def diagnose(function: Callable[..., Any]) -> str:
    if function.__name__ not in CHECKS:
        raise DangerbandError(f"No exercise is called {function.__name__}. There are {', '.join(CHECKS)}.")

    def attempt(*arguments: Any) -> Any:
        if (result := function(*arguments)) is None:
            raise NotImplementedError
        return result

    try:
        return CHECKS[function.__name__](attempt)
    except NotImplementedError:
        return "not done yet, as it returns nothing."


def _accuracy(attempt: Callable[..., Any]) -> str:
    outcomes = {("a", "full", 8): "ccsd", ("b", "full", 8): "cccc", ("a", "full", 2): "sccc", ("a", "reset", 0): "dddd"}
    names = {"c": "correct", "s": "stale", "d": "distractor"}
    rows = [(*key, "xxxy"[i], names[letter]) for key, its in outcomes.items() for i, letter in enumerate(its)]
    found = attempt(pd.DataFrame(rows, columns=["model", "policy", "dose", "scenario_id", "outcome"]), "a", 8)
    if not isinstance(found, pd.Series) or sorted(found.index) != ["x", "y"]:
        return "it should give a Series with one value for each scenario. Group by scenario_id."
    if np.allclose(found[["x", "y"]], [2 / 3, 0]):
        return ""
    if np.allclose(found[["x", "y"]], [2 / 3, 1]):
        return "it counts every answer that is not stale as right, but a distractor is wrong too."
    if found.max() > 1:
        return "it counts the right answers. Take their share, since scenarios may have different numbers of them."
    return "other answers have got into the mean. Keep only those of this model, at this dose."


def _net_effect(attempt: Callable[..., Any]) -> str:
    found = attempt(pd.Series([0, 0.5, 0, 0.5]), pd.Series([1, 1, 0, 1]))
    if np.ndim(found):
        return "it should give one number. Take the mean over the scenarios."
    known = {
        -0.5: "",
        0.5: "the sign is reversed. A harm is negative: Full minus Reset.",
        -2: "that is a sum, not a mean.",
    }
    return known.get(
        round(float(found), 6), f"it gave {found:.2f} for accuracies of 0.25 under Full and 0.75 under Reset."
    )


def _interval(found: Any, middle: float, right: float, mistakes: dict[str, float]) -> str:
    """Each mistake is known by the standard error that it amounts to."""
    if np.shape(found) != (2,):
        return "it should give two numbers, the lower limit and the upper."
    low, high = found
    error = (high - low) / (2 * Z)
    if error < 1e-9:
        return "it has no width, or its limits are swapped. Resample with replacement, or every resample is the same."
    if abs((low + high) / 2 - middle) > max(error, right):
        return f"it should lie around {middle:.2f}, the mean of Full minus Reset, not {(low + high) / 2:.2f}."
    mistakes = mistakes | {
        "that is a 90% interval. Leave 2.5% out on each side.": right * 1.645 / Z,
        "that is the spread of the scenarios. Take the mean of each resample, and then the percentiles.": right
        * N**0.5,
    }
    if abs(error / right - 1) < 0.09:
        return ""
    cause = min(mistakes, key=lambda cause: abs(np.log(mistakes[cause] / error)))
    return cause if abs(np.log(mistakes[cause] / error)) < 0.3 else f"it is {error / right:.1f} times the right width."


def _two_policies() -> tuple[pd.Series, pd.Series, float, float]:
    """Scenarios differ much and the policies little. With them, the paired and the unpaired standard error."""
    generator = np.random.default_rng(0)
    reset = pd.Series(generator.uniform(0.4, 1, N))
    full = reset - generator.uniform(0.1, 0.4, N)
    return full, reset, (full - reset).sem(), float(np.hypot(full.sem(), reset.sem()))


def _paired_interval(attempt: Callable[..., Any]) -> str:
    full, reset, paired, unpaired = _two_policies()
    mistake = "it is too wide, as if Full and Reset were resampled apart. Subtract first, and resample the differences."
    return _interval(attempt(full, reset, np.random.default_rng(0)), (full - reset).mean(), paired, {mistake: unpaired})


def _unpaired_interval(attempt: Callable[..., Any]) -> str:
    full, reset, paired, unpaired = _two_policies()
    mistake = "it is still paired. Draw the scenarios for Full, and then draw again for Reset."
    return _interval(attempt(full, reset, np.random.default_rng(0)), (full - reset).mean(), unpaired, {mistake: paired})


def _interval_over_doses(attempt: Callable[..., Any]) -> str:
    full, reset, *_ = _two_policies()
    delta = pd.DataFrame({dose: full - reset - dose / 1000 for dose in (1, 2, 4, 8, 16, 32)})
    mistakes = {
        "it is too narrow, as if every cell were a new scenario. Resample whole rows.": delta.stack().sem(),
        "it resamples the doses, which we chose. It is the scenarios that were drawn.": delta.mean().sem() * 0.9,
    }
    return _interval(
        attempt(delta, np.random.default_rng(0)), delta.mean(axis=None), delta.mean(axis=1).sem(), mistakes
    )


def _band(attempt: Callable[..., Any]) -> str:
    noise = np.random.default_rng(0).normal(0, 0.5, (N, 4))
    cases = [
        ([0.1, -0.3, 0, 0.1], ["b"], "it misses a model that is clearly below zero and below both its neighbors."),
        ([-0.3, 0, 0.1, 0.2], [], "a model at the end of the ladder has one neighbor, and cannot be a band."),
        ([0.5, 0.2, 0.5, 0.5], [], "a dip that stays above zero is a smaller gain, and no harm."),
        ([0.1, -0.2, -0.4, -0.6], [], "harm that grows up the ladder is no band. Compare with both neighbors."),
        ([-0.6, -0.4, -0.2, 0.1], [], "harm that fades up the ladder is no band. Compare with both neighbors."),
        ([0, -0.02, 0, 0], [], "a dip of 0.02 is noise here. Look at the upper limits, and not at the means."),
    ]
    for means, expected, mistake in cases:
        found = attempt(
            pd.DataFrame(noise - noise.mean(axis=0) + means, columns=list("abcd")), np.random.default_rng(0)
        )
        if not isinstance(found, list):
            return "it should give a list of the models' names, which may be empty."
        if found != expected:
            return mistake
    return ""


def _scenarios_needed(attempt: Callable[..., Any]) -> str:
    found = attempt(0.6, 0.1)
    known = {
        282.6: "",
        138.3: "that many find the effect only half of the time. Add the quantile for the power, 0.84.",
        222.6: "that is for a one-sided test. Our intervals leave 2.5% on each side, so use 1.96.",
        565.1: "that is for two separate groups. The pairing is already in the spread of the differences.",
        16.8: "the standard error falls with the square root of n, so square it.",
    }
    default = f"it gave {found:.0f} for a spread of 0.6 and an effect of 0.1. Set the effect to 2.8 standard errors."
    return next((cause for n, cause in known.items() if abs(found - n) < 1.5), default)


CHECKS = {
    its.__name__.removeprefix("_"): its
    for its in (
        _accuracy,
        _net_effect,
        _paired_interval,
        _unpaired_interval,
        _interval_over_doses,
        _band,
        _scenarios_needed,
    )
}
