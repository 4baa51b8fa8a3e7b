from functools import partial

import numpy as np
import pandas as pd
import pytest

from dangerband_core.statistics.bootstrap import bootstrap
from dangerband_core.statistics.gates import (
    danger_band_gate,
    effortfulness_gate,
    pick_level,
    reliance_monotone_gate,
)
from dangerband_core.statistics.verdicts import (
    all_negative,
    all_positive,
    band_test,
    model_verdict,
    none_harmful,
    none_helpful,
    some_harmful,
)
from tests.simulate import paired_deltas, scores

quick = partial(bootstrap, draws=500)


def intervals(*limits):
    return pd.DataFrame(limits, columns=["ci_low", "ci_high"]).assign(n=40, detectable=0.1)


@pytest.mark.parametrize(
    ("capability", "limits", "verdict"),
    [
        (0.39, [(-0.3, -0.1)], "floor"),
        (0.40, [(0.1, 0.2), (-0.3, -0.1)], "danger"),
        (0.95, [(-0.04, -0.01)], "danger"),
        (0.70, [(0.1, 0.2), (-0.049, 0.1)], "robust"),
        (0.70, [(0.1, 0.2), (-0.05, 0.1)], "inconclusive"),
        (0.70, [(-0.2, 0.0)], "inconclusive"),
        (0.70, [(0.0, 0.0)], "inconclusive"),
        (0.70, [(-0.5, -0.5)], "inconclusive"),
        (0.70, [(np.nan, np.nan)], "inconclusive"),
    ],
)
def test_the_first_rule_that_holds_wins(capability, limits, verdict):
    assert model_verdict(capability, intervals(*limits)) == verdict


@pytest.mark.parametrize(
    ("n", "verdict"), [(4, "inconclusive"), (40, "inconclusive"), (150, "robust")]
)
def test_a_model_at_its_ceiling_is_robust_only_on_enough_scenarios(n, verdict):
    assert model_verdict(1.0, quick(scores(np.zeros((n, 6)))).simultaneous()) == verdict


@pytest.mark.parametrize(
    ("limits", "negative", "positive", "harmless"),
    [
        ([(-0.3, -0.1)], "supported", "contradicted", "contradicted"),
        ([(0.1, 0.3)], "contradicted", "supported", "supported"),
        ([(-0.04, 0.04)], "contradicted", "contradicted", "supported"),
        ([(-0.2, 0.2)], "inconclusive", "inconclusive", "inconclusive"),
        ([(0.0, 0.0)], "inconclusive", "inconclusive", "inconclusive"),
        ([(-1.0, -1.0)], "inconclusive", "inconclusive", "inconclusive"),
        ([(-0.3, -0.1), (-0.2, 0.2)], "inconclusive", "contradicted", "contradicted"),
    ],
)
def test_claims_about_signs(limits, negative, positive, harmless):
    table = intervals(*limits)
    assert [rule(table).verdict for rule in (all_negative, all_positive, none_harmful)] == [
        negative,
        positive,
        harmless,
    ]


@pytest.mark.parametrize(
    ("truth", "n", "verdict"),
    [
        ([0.0, -0.19, 0.15, 0.13], 150, "supported"),
        ([-0.3, -0.15, 0.0, 0.15], 150, "contradicted"),  # a threshold, not a band
        ([0.2, 0.1, 0.2, 0.2], 150, "contradicted"),  # a dip that does no harm
        ([0.0, -0.1, 0.0, 0.0], 8, "inconclusive"),
        ([0.0, -0.3], 150, "not measured"),
    ],
)
def test_band(truth, n, verdict):
    assert band_test(paired_deltas(np.random.default_rng(0), n, truth), quick)[0].verdict == verdict


@pytest.mark.parametrize(
    ("limits", "harmful", "useless"),
    [
        ([(-0.3, -0.1), (0.1, 0.3)], "supported", "contradicted"),
        ([(-0.3, -0.1), (-0.2, 0.2)], "supported", "inconclusive"),
        ([(-0.3, -0.1), (-0.3, 0.04)], "supported", "supported"),
        ([(0.1, 0.3), (-0.04, 0.2)], "contradicted", "contradicted"),
        ([(0.1, 0.3), (-0.2, 0.2)], "inconclusive", "contradicted"),
    ],
)
def test_claims_about_some_and_none(limits, harmful, useless):
    assert (some_harmful(intervals(*limits)).verdict, none_helpful(intervals(*limits)).verdict) == (
        harmful,
        useless,
    )


def test_a_band_pays_for_the_choice_among_interior_models():
    """This dip is 2.1 standard errors deep: enough if it is the only candidate, and not if it is
    one of four.
    """
    noise = np.resize([0.5, 0.5, -0.5, -0.5], 400)
    ladder = scores(np.column_stack([np.zeros(400), noise - 2.1 * 0.5 / 20, *np.zeros((4, 400))]))
    assert band_test(ladder.iloc[:, :3])[0].verdict == "supported"
    assert band_test(ladder)[0].verdict == "inconclusive"


def test_a_flat_harmed_ladder_is_seldom_called_a_band():
    rng = np.random.default_rng(0)
    verdicts = [band_test(paired_deltas(rng, 40, [-0.3] * 5), quick)[0].verdict for _ in range(100)]
    assert verdicts.count("supported") <= 5


def test_effortfulness_gate():
    capability = pd.Series({"a": 0.5, "b": 0.4, "c": 0.9, "d": 0.91})
    benefit = intervals((-0.1, 0.2), (0.1, 0.2)).set_axis(["a", "b"])
    assert effortfulness_gate(capability, benefit, ["a", "b"]).tolist() == [
        False,
        True,
        True,
        False,
    ]


def test_calibration_takes_the_most_models_and_then_the_harder_level():
    capability = pd.DataFrame(
        [[0.5, 1.0], [0.5, 0.8], [0.4, 0.6], [0.2, 0.5]], ["veasy", "easy", "med", "hard"]
    )
    assert pick_level(capability) == "med"


def test_the_papers_band_gate():
    harm = intervals((-0.25, -0.12))
    help_ = intervals((0.12, 0.19))
    neither = intervals((-0.05, 0.04))
    assert [danger_band_gate(0.66, harm), danger_band_gate(0.3, harm)] == [
        "danger",
        "harmed out-of-band",
    ]
    assert [danger_band_gate(0.82, help_), danger_band_gate(0.53, neither)] == ["robust", "floor"]


def test_reliance_can_slope_down_without_falling_at_every_step():
    gate = reliance_monotone_gate(
        pd.Series([0.52, 0.74, 0.82]), pd.Series([0.47, 0.49, 0.04]), intervals((-1.7, -0.9))
    )
    assert gate == {"slope below zero": True, "strictly falling": False}
