"""Can each hypothesis of the open questions come out both ways at its n? Each is tried in two simulated worlds.

No model is asked, and no stored answer is read.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.random import Generator

from dangerband_core.statistics import verdicts
from dangerband_core.statistics.bootstrap import Array, bootstrap
from dangerband_core.statistics.curves import forecast_test, rates
from dangerband_core.statistics.verdicts import Finding

boot = partial(bootstrap, draws=1000)
Study = Callable[[Generator], Finding]
Rule = Callable[[pd.DataFrame], Finding]


class Worlds(NamedTuple):
    true: Study
    false: Study


def changes(rng: Generator, n: int, before: float, effects: list[float]) -> Array:
    """One answer minus another, a column for each effect. Real answers to one scenario agree more than these."""
    shape = (n, len(effects))
    return (rng.random(shape) < before + np.array(effects)) * 1.0 - (rng.random(shape) < before)


def each(rule: Rule, n: int, effects: list[float]) -> Study:
    """An interval for each effect."""
    return lambda rng: rule(boot(pd.DataFrame(changes(rng, n, 0.6, effects))).simultaneous())


def averaged(rule: Rule, n: int, before: float, effects: list[float], bound: int = 1) -> Study:
    """One interval, for the mean over the models."""
    return lambda rng: rule(boot(pd.Series(changes(rng, n, before, effects).mean(axis=1))).simultaneous(bound=bound))


def belief(effect: float) -> Study:
    """In log-odds, with a standard deviation of 2."""
    return lambda rng: verdicts.all_below_zero(boot(pd.Series(rng.normal(effect, 2, 79))).pointwise())


def band(effects: list[float]) -> Study:
    return lambda rng: verdicts.band_test(pd.DataFrame(changes(rng, 440, 0.75, effects)), boot)[0]


def forecast(measure: str, steady: bool) -> Study:
    """Six models, in a world in which b and r are steady over the levels, or else accuracy under Full is."""
    capability, broken, rescued = np.linspace(0.4, 0.8, 6), np.linspace(0.5, 0.15, 6), np.linspace(0.05, 0.4, 6)
    steps = {"easy": 0.2, "vhard": -0.1, "xxhard": -0.3} if steady else {"easy": 0.2, "vhard": -0.3, "xxhard": -0.35}

    def level(rng: Generator, n: int, arm: str, step: float) -> pd.DataFrame:
        reset = rng.random((n, 6)) < capability + step
        chance = np.where(reset, 1 - broken, rescued)
        if step and not steady:
            chance = capability * (1 - broken) + (1 - capability) * rescued
        number, model = np.indices(reset.shape).reshape(2, -1)
        full = rng.random((n, 6)) < chance
        columns = {"number": number, "model": model, "reset": reset.ravel() * 1.0, "full": full.ravel() * 1.0}
        return pd.DataFrame(columns).assign(arm=arm)

    def study(rng: Generator) -> Finding:
        scores = pd.concat(level(rng, 110, arm, step) for arm, step in steps.items())
        return verdicts.all_below_zero(forecast_test(scores, rates(level(rng, 400, "hard", 0)), boot).loc[[measure]])

    return study


def worlds(make: Callable[..., Study], true: object, false: object) -> Worlds:
    return Worlds(make(true), make(false))


HYPOTHESES = {
    "F1": worlds(partial(each, verdicts.some_harmful, 400), [-0.15, 0.1], [0.1, 0.1]),
    "F2": worlds(partial(each, verdicts.all_negative, 400), [-0.15, -0.15], [-0.15, 0.1]),
    "F3": worlds(partial(each, verdicts.all_positive, 400), [0.15, 0.15], [0.15, -0.1]),
    "W1": worlds(partial(forecast, "beyond_the_limit"), True, False),
    "W2": worlds(partial(forecast, "beyond_the_rival"), True, False),
    "W3": worlds(band, [-0.2, -0.35, -0.2], [-0.2, -0.3, -0.4]),
    "R1": worlds(partial(averaged, verdicts.all_negative, 110, 0.95), [-0.15] * 4, [0] * 4),
    "R2": worlds(partial(averaged, verdicts.all_positive, 110, 0.6, bound=2), [0.15] * 4, [-0.1] * 4),
    "R3": worlds(partial(averaged, verdicts.all_positive, 79, 0.03), [0.15] * 3, [0] * 3),
    "R4": worlds(belief, -1, 1),
    "P1": worlds(partial(each, verdicts.some_harmful, 100), [-0.2, -0.38, 0.1, 0.1], [0.25] * 4),
    "P2": worlds(partial(each, verdicts.none_harmful, 100), [0.25] * 6, [-0.1, -0.25, 0.1, 0.1, 0.1, 0.1]),
    "P3": worlds(partial(each, verdicts.all_positive, 100), [0.35] * 5, [0.35] * 4 + [-0.2]),
}


def share(study: Study, verdict: str, repeats: int) -> float:
    rng = np.random.default_rng(0)
    return sum(study(rng).verdict == verdict for _ in range(repeats)) / repeats


if __name__ == "__main__":
    print("    supported if true  contradicted if false  detects")
    for name, (true, false) in HYPOTHESES.items():
        detects = true(np.random.default_rng(0)).detectable
        print(f"{name} {share(true, 'supported', 200):18.2f} {share(false, 'contradicted', 200):22.2f} {detects:8.2f}")
