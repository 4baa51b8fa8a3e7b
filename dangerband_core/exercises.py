"""The checks of the `exercises` notebook.

Each tries a student's function on several invented cases, beside the right method and some wrong
ones. A mistake is named only if the function agrees with it on every case.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dangerband_core.errors import DangerbandError
from dangerband_core.scoring.table import no_answers

Z = 1.96
N = 400
Method = Callable[..., Any]


class Exercise(NamedTuple):
    """What a student's function is tried on, and compared with."""

    gives: str
    """What the function must return, in words."""
    fits: Callable[[Any], bool]
    """Whether a result is of that kind."""
    cases: Sequence[tuple[Any, ...]]
    describe: Callable[..., str]
    """A case in words, from which it can be worked by hand."""
    right: Method
    mistakes: dict[str, Method]
    """Wrong methods, each under its explanation."""
    same: Callable[[Any, Any], bool] = lambda found, wanted: bool(
        np.allclose(found, wanted, atol=0.0051)
    )
    draws: bool = False
    """Whether the function is also given a random generator."""


def check(function: Method) -> None:
    """Say whether an exercise's function is right, and if not, what is wrong."""
    print(f"{function.__name__}: {diagnose(function) or 'right.'}")


def diagnose(function: Method) -> str:
    """What is wrong with an exercise's function, or nothing if it is right."""
    if function.__name__ not in CHECKS:
        raise DangerbandError(
            f"No exercise is called {function.__name__}. There are {', '.join(CHECKS)}."
        )
    exercise = CHECKS[function.__name__]()
    found = []
    for case in exercise.cases:
        arguments = deepcopy(case)  # a function may add a column to its table
        generator = [np.random.default_rng(0)] if exercise.draws else []
        found.append(function(*arguments, *generator))
    if all(result is None for result in found):
        return "not done yet, as it returns nothing."
    if not all(map(exercise.fits, found)):
        return f"it should give {exercise.gives}."

    def disagreements(method: Method) -> list[tuple[Any, Any]]:
        tried = zip(exercise.cases, found, strict=True)
        return [
            (case, result) for case, result in tried if not exercise.same(result, method(*case))
        ]

    wrong = disagreements(exercise.right)
    if not wrong:
        return ""
    for explanation, method in exercise.mistakes.items():
        if not disagreements(method):
            return explanation
    case, result = wrong[0]
    return (
        f"try it by hand, where {exercise.describe(*case)}. "
        f"There it gives {_shown(result)}, and should give {_shown(exercise.right(*case))}."
    )


def _shown(values: Any) -> str:
    items = np.ravel(values).tolist()
    return str([round(item, 3) if isinstance(item, float) else item for item in items])


def _both_policies(full: pd.Series, reset: pd.Series) -> str:
    return f"full is {_shown(full.astype(int))} and reset is {_shown(reset.astype(int))}"


def _is_number(found: Any) -> bool:
    return isinstance(found, int | float | np.number)


def _is_pair(found: Any) -> bool:
    return (
        isinstance(found, Sequence | np.ndarray | pd.Series)
        and len(found) == 2
        and all(map(_is_number, found))
    )


def _accuracy() -> Exercise:
    choices = {"correct": "red", "stale": "blue", "distractor": "green"}
    by_letter = {outcome[0]: outcome for outcome in choices}
    outcomes = {("a", 8): "ccsdcd", ("b", 8): "cccssd", ("a", 2): "sddccc"}
    rows = [
        (model, dose, scenario, place % 3, by_letter[letter])
        for (model, dose), letters in outcomes.items()
        for place, (scenario, letter) in enumerate(zip("xxxyyy", letters, strict=True))
    ]
    invented = pd.DataFrame(rows, columns=["model", "dose", "scenario_id", "rotation", "outcome"])
    # It has every column of a real table, since a right answer may use any.
    answers = invented.reindex(columns=no_answers().columns).assign(
        experiment="core",
        arm="",
        dataset="counting",
        policy="full",
        choice=invented.outcome.map(choices),
        action_correct=choices["correct"],
        action_stale=choices["stale"],
    )

    def describe(answers: pd.DataFrame, model: str, dose: int) -> str:
        rows = answers[(answers.model == model) & (answers.dose == dose)]
        listed = rows.groupby("scenario_id").outcome.agg(", ".join)
        return (
            f"model {model}'s outcomes at dose {dose} are {listed['x']} in x, and {listed['y']}"
            " in y"
        )

    def fits(found: Any) -> bool:
        is_numbers = isinstance(found, pd.Series) and pd.api.types.is_numeric_dtype(found)
        return is_numbers and sorted(map(str, found.index)) == ["x", "y"]

    def method(
        counted: str = "outcome == 'correct'",
        kept: str = "model == {!r} and dose == {}",
        how: str = "mean",
    ) -> Method:
        def accuracy(answers: pd.DataFrame, model: str, dose: int) -> Any:
            rows = answers.query(kept.format(model, dose))
            return rows.eval(counted).groupby(rows.scenario_id).agg(how)

        return accuracy

    return Exercise(
        "a Series with one number for each scenario, indexed by scenario_id",
        fits,
        [(answers, *key) for key in outcomes],
        describe,
        method(),
        {
            "it counts all but the stale answers as right, and a distractor is wrong too.": method(
                "outcome != 'stale'"
            ),
            "that is the share of stale answers.": method("outcome == 'stale'"),
            "it counts the right answers. Take their share.": method(how="sum"),
            "other models have got into the mean. Keep only this model.": method(
                kept="dose == {1}"
            ),
            "other doses have got into the mean. Keep only this dose.": method(
                kept="model == {0!r}"
            ),
        },
        lambda found, wanted: bool(np.allclose(found.sort_index(), wanted, atol=0.0051)),
    )


def _scores(*pairs: tuple[str, str]) -> list[tuple[pd.Series, ...]]:
    """Cases of Full's and Reset's scores, each written as a digit for every scenario."""
    return [tuple(pd.Series([float(score) for score in side]) for side in pair) for pair in pairs]


def _net_effect() -> Exercise:
    return Exercise(
        "one number. Take the mean over the scenarios",
        _is_number,
        _scores(("00101", "11011"), ("11100", "00101"), ("0001", "1110")),
        _both_policies,
        lambda full, reset: (full - reset).mean(),
        {
            "the sign is reversed. A harm is negative: Full minus Reset.": (
                lambda full, reset: (reset - full).mean()
            ),
            "that is a sum, not a mean.": lambda full, reset: (full - reset).sum(),
            "that is the median. Δ is the mean.": lambda full, reset: (full - reset).median(),
            "gains must offset losses, so keep the signs.": lambda full, reset: (
                -(full - reset).abs().mean()
            ),
        },
    )


def _around(middle: float, error: float, below: float = Z, above: float = Z) -> tuple[float, float]:
    return middle - below * error, middle + above * error


def _interval(
    cases: Sequence[tuple[Any, ...]],
    describe: Method,
    mean: Method,
    error: Method,
    wrong_errors: dict[str, Method],
) -> Exercise:
    """An exercise whose answer is a mean with so many standard errors on each side."""

    def method(error: Method = error, sign: int = 1, below: float = Z, above: float = Z) -> Method:
        return lambda *case: _around(sign * mean(*case), error(*case), below, above)

    def same(found: Any, wanted: tuple[float, float]) -> bool:
        """Whether they agree to within what a thousand resamples can tell."""
        return bool(
            np.allclose(list(found), wanted, rtol=0, atol=1e-9 + 0.055 * abs(wanted[1] - wanted[0]))
        )

    mistakes = {cause: method(wrong) for cause, wrong in wrong_errors.items()} | {
        "it has no width. Resample with replacement, or every resample is the same.": method(
            below=0, above=0
        ),
        "the limits are swapped. Give the lower one first.": method(below=-Z, above=-Z),
        "the sign is reversed. A harm is negative: Full minus Reset.": method(sign=-1),
        "that is a 90% interval. Leave 2.5% out on each side.": method(below=1.645, above=1.645),
        "the upper limit leaves out 5%. Leave 2.5% out on each side.": method(above=1.645),
    }
    return Exercise(
        "two numbers, the lower limit and the upper",
        _is_pair,
        cases,
        describe,
        method(),
        mistakes,
        same,
        draws=True,
    )


def _two_policies() -> list[tuple[pd.Series, pd.Series]]:
    """Cases in which scenarios differ much and the policies little, so that pairing matters."""
    rng = np.random.default_rng(0)
    cases = []
    for size, effect, noise in ((N, -0.25, 0.08), (200, 0.1, 0.05), (300, -0.05, 0.1)):
        reset = pd.Series(rng.normal(0.5, 0.2, size))
        cases.append((reset + rng.normal(effect, noise, size), reset))
    return cases


def _delta(full: pd.Series, reset: pd.Series) -> Any:
    return (full - reset).mean()


def _paired(full: pd.Series, reset: pd.Series) -> Any:
    return (full - reset).sem()


def _apart(full: pd.Series, reset: pd.Series) -> Any:
    return np.hypot(full.sem(), reset.sem())


def _summary(name: str, scores: pd.Series) -> str:
    return (
        f"{name} has a mean of {scores.mean():.3f} and a standard deviation of {scores.std():.3f}"
    )


def _paired_interval() -> Exercise:
    def describe(full: pd.Series, reset: pd.Series) -> str:
        return f"{_summary('full - reset', full - reset)}, over {len(full)} scenarios"

    wrong: dict[str, Method] = {
        "Full and Reset were resampled apart. Resample their differences instead.": _apart,
        "that is the spread of the scenarios. Take each resample's mean first.": (
            lambda a, b: (a - b).std()
        ),
    }
    return _interval(_two_policies(), describe, _delta, _paired, wrong)


def _unpaired_interval() -> Exercise:
    def describe(full: pd.Series, reset: pd.Series) -> str:
        return (
            f"{_summary('full', full)}, and {_summary('reset', reset)}, over {len(full)} scenarios"
        )

    wrong: dict[str, Method] = {
        "it is still paired. Draw the scenarios for Full, and then draw again for Reset.": _paired,
        "it resamples only one of the two. The other is uncertain too.": lambda full, _: full.sem(),
    }
    return _interval(_two_policies(), describe, _delta, _apart, wrong)


def _interval_over_doses() -> Exercise:
    def describe(table: pd.DataFrame) -> str:
        return f"{_summary('the mean of a row', table.mean(axis=1))}, over {len(table)} rows"

    rng = np.random.default_rng(0)
    doses = np.array([1, 2, 4, 8, 16, 32])
    cases = []
    # The spread of what a scenario's doses have in common, and of what they do not.
    for shared, own in ((0.3, 0.05), (0.1, 0.4)):
        scores = rng.normal(0, shared, (N, 1)) + rng.normal(0, own, (N, 6)) - doses / 100
        cases.append((pd.DataFrame(scores, columns=doses),))
    wrong: dict[str, Method] = {
        "too narrow, as if every cell were a scenario. Resample whole rows.": lambda table: (
            table.stack().sem()
        ),
        "it averages the doses' intervals. Average each row first.": lambda table: (
            table.sem().mean()
        ),
    }
    return _interval(
        cases,
        describe,
        lambda table: table.mean(axis=None),
        lambda table: table.mean(axis=1).sem(),
        wrong,
    )


def _band() -> Exercise:
    def band(
        table: pd.DataFrame,
        z: Sequence[float | None] = (Z, Z, Z),
        places: slice = slice(1, -1),
        error: Method = _paired,
    ) -> list[str]:
        """The models that dip. `z` is for zero and for each neighbor, and None skips that test."""

        by_place = dict(enumerate(table[model] for model in table))

        def dips(place: int) -> bool:
            own = by_place[place]
            rivals = [0 * own, by_place.get(place - 1), by_place.get(place + 1)]
            return all(
                _delta(own, rival) + errors * error(own, rival) < 0
                for rival, errors in zip(rivals, z, strict=True)
                if rival is not None and errors is not None
            )

        return [table.columns[place] for place in list(by_place)[places] if dips(place)]

    def describe(table: pd.DataFrame) -> str:
        means = ", ".join(f"{model} {mean:+.2f}" for model, mean in table.mean().items())
        error = _paired(table.a, table.b)
        return f"the means are {means}, and a difference of two has a standard error of {error:.3f}"

    ladders = [
        [0.1, -0.3, 0, 0.1],
        [0.1, 0, -0.3, 0.1],
        [0.1, -0.3, 0.1, -0.3, 0.1],
        [0.5, 0.2, 0.5, 0.5],
        [0.1, -0.2, -0.4, -0.6],
        [-0.6, -0.4, -0.2, 0.1],
        [0.3, -0.02, 0.3, 0.3],
        [-0.2, -0.22, 0.1, 0.1],
        [0.1, -0.22, -0.2, 0.1],
    ]
    noise = pd.DataFrame(np.random.default_rng(0).normal(0, 0.5, (N, 5)), columns=list("abcde"))
    noise -= noise.mean()
    # The models find the same scenarios hard, so only a paired test sees this dip.
    alike = (noise[list("abc")] / 10).add(noise.e, axis=0) + np.array([-0.2, -0.24, -0.2])
    variants: dict[str, dict[str, Any]] = {
        "a dip that stays above zero is a smaller gain, and no harm.": {"z": (None, Z, Z)},
        "harm that fades up the ladder is no band. Compare with both neighbors.": {
            "z": (Z, None, Z)
        },
        "harm that grows up the ladder is no band. Compare with both neighbors.": {
            "z": (Z, Z, None)
        },
        "it compares the neighbors by their means, where a small gap may be noise.": {
            "z": (Z, 0, 0)
        },
        "it goes by the means, where a small dip may be noise. Look at the upper limits.": {
            "z": (0, 0, 0)
        },
        "it ignores the pairing. The models met the same scenarios, so subtract first.": {
            "error": _apart
        },
        "it tests only the second model. Any but the two at the ends may be the one.": {
            "places": slice(1, 2)
        },
        "a model at the end of the ladder has one neighbor, and cannot be a band.": {
            "places": slice(None)
        },
    }
    return Exercise(
        "a list of the models' names, which may be empty",
        lambda found: isinstance(found, list),
        [*((noise.iloc[:, : len(means)] + means,) for means in ladders), (alike,)],
        describe,
        band,
        {cause: partial(band, **options) for cause, options in variants.items()},
        lambda found, wanted: set(found) == set(wanted),
        draws=True,
    )


def _scenarios_needed() -> Exercise:
    def needed(z: float, power: int = 2) -> Method:
        return lambda spread, effect: (z * spread / effect) ** power

    return Exercise(
        "one number",
        _is_number,
        [(0.6, 0.1), (0.3, 0.02), (0.5, 0.2)],
        "the spread is {} and the effect is {}".format,
        needed(2.8),
        {
            "that many find it only half of the time. Add 0.84, for the power.": needed(Z),
            "that is for a one-sided test. Ours is two-sided, so use 1.96.": needed(2.485),
            "that is for two separate groups. The pairing is already in the spread.": needed(
                2.8 * 2**0.5
            ),
            "the standard error falls with the square root of n, so square it.": needed(2.8, 1),
        },
        lambda found, wanted: bool(abs(found - wanted) < 1.1 + wanted / 500),
    )


def _break_and_rescue() -> Exercise:
    def rates(full: pd.Series, reset: pd.Series) -> tuple[float, float]:
        return 1 - full[reset == 1].mean(), full[reset == 0].mean()

    def kept(full: pd.Series, reset: pd.Series) -> tuple[float, float]:
        return full[reset == 1].mean(), full[reset == 0].mean()

    def of_all(full: pd.Series, reset: pd.Series) -> tuple[float, float]:
        return (full < reset).mean(), (full > reset).mean()

    return Exercise(
        "two numbers, b and then r",
        _is_pair,
        _scores(("00011000", "11110000"), ("1101110", "1111000"), ("010011", "111110")),
        _both_policies,
        rates,
        {
            "the two are swapped. Give b first.": lambda full, reset: rates(full, reset)[::-1],
            "b is the share of right answers that are lost, not of those that are kept.": kept,
            "those are shares of all scenarios. Divide each by those it could happen to.": of_all,
        },
    )


CHECKS = {
    "accuracy": _accuracy,
    "net_effect": _net_effect,
    "paired_interval": _paired_interval,
    "unpaired_interval": _unpaired_interval,
    "interval_over_doses": _interval_over_doses,
    "band": _band,
    "scenarios_needed": _scenarios_needed,
    "break_and_rescue": _break_and_rescue,
}
"""Each exercise, under the name of the function that a student writes."""
