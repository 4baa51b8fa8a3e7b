import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.bootstrap import bootstrap
from tests.simulate import paired_deltas, scores


def test_percentile_interval_matches_scipy():
    reset, full = np.random.default_rng(0).binomial(4, [0.7, 0.5], (150, 2)).T / 4
    ours = bootstrap(pd.Series(full - reset), draws=20_000).pointwise().iloc[0]
    theirs = stats.bootstrap(
        (full, reset),
        lambda a, b, axis: (a - b).mean(axis),
        paired=True,
        method="percentile",
        n_resamples=20_000,
        rng=1,
    ).confidence_interval
    assert ours.value == pytest.approx(full.mean() - reset.mean())
    assert (ours.ci_low, ours.ci_high) == pytest.approx(theirs, abs=0.004)


def test_any_statistic_matches_scipy():
    data = np.random.default_rng(0).exponential(size=(150, 2))
    ours = (
        bootstrap(pd.DataFrame(data), lambda s: np.median(s[..., 0], 1) / s[..., 1].mean(1))
        .pointwise()
        .iloc[0]
    )
    theirs = stats.bootstrap(
        tuple(data.T),
        lambda a, b, axis: np.median(a, axis) / b.mean(axis),
        paired=True,
        method="percentile",
        rng=1,
    ).confidence_interval
    assert (ours.ci_low, ours.ci_high) == pytest.approx(theirs, rel=0.03)


def test_the_seed_alone_decides_and_columns_share_their_resamples():
    table = paired_deltas(np.random.default_rng(0), 40, [0.1, -0.1])
    first = bootstrap(table, draws=200).draws
    np.random.seed(5)
    assert (bootstrap(table, draws=200).draws == first).all()
    assert (bootstrap(table, draws=200, seed=1).draws != first).any()
    assert bootstrap(table[0] - table[1], draws=200).draws[:, 0] == pytest.approx(
        first[:, 0] - first[:, 1]
    )


def test_resamples_keep_each_task_at_its_share():
    assert set(bootstrap(scores(np.arange(40) % 2), draws=200).draws.ravel()) == {0.5}


@pytest.mark.parametrize("table", [pd.DataFrame({"a": [1, np.nan]}), pd.DataFrame({"a": []})])
def test_a_missing_score_is_refused(table):
    with pytest.raises(DangerbandError, match="every scenario"):
        bootstrap(table)


def covered(intervals, truth):
    return (intervals.ci_low.to_numpy() <= truth) & (truth <= intervals.ci_high.to_numpy())


def test_intervals_cover_93_to_97_percent_at_150_scenarios():
    rng, truth = np.random.default_rng(0), np.array([0.2, 0.15, 0.05, -0.04, -0.08, -0.19])
    pointwise, together = [], []
    for seed in range(800):
        estimate = bootstrap(paired_deltas(rng, 150, truth), draws=500, seed=seed)
        pointwise.append(covered(estimate.pointwise(), truth))
        together.append(covered(estimate.simultaneous(), truth).all())
    assert 0.93 <= np.mean(pointwise) <= 0.97
    assert 0.93 <= np.mean(together) <= 0.97
    assert np.all(pointwise, axis=1).mean() < 0.9  # which is why verdicts do not use them


@pytest.mark.parametrize("n", [10, 24, 40])
def test_simultaneous_intervals_hold_in_small_samples(n):
    rng, truth = np.random.default_rng(n), np.array([0.2, 0.0, -0.19])
    estimates = (
        bootstrap(paired_deltas(rng, n, truth), draws=500, seed=seed) for seed in range(400)
    )
    assert (
        np.mean([covered(estimate.simultaneous(), truth).all() for estimate in estimates]) >= 0.93
    )


def test_scores_that_all_agree_still_get_a_wide_interval():
    (interval,) = bootstrap(scores(np.zeros(40)), draws=200).simultaneous().itertuples()
    exact = stats.binomtest(0, 40).proportion_ci().high
    assert (interval.ci_low, interval.ci_high) == pytest.approx((-exact, exact))


def test_one_scenario_gives_no_interval():
    estimate = bootstrap(scores([-1.0]), draws=200)
    assert (
        estimate.pointwise().ci_high.isna().all() and estimate.simultaneous().ci_high.isna().all()
    )


def test_the_detectable_effect_is_found_four_times_in_five():
    rng = np.random.default_rng(0)
    effect = bootstrap(paired_deltas(rng, 150, [-0.1])).simultaneous().detectable.item()
    found = [
        bootstrap(paired_deltas(rng, 150, [-effect]), draws=300).simultaneous().ci_high.item() < 0
        for _ in range(300)
    ]
    assert 0.7 < np.mean(found) < 0.9


def test_scores_beyond_the_bound_are_refused_and_not_clipped():
    estimate = bootstrap(pd.Series([10, -9] * 20))  # their mean is within it
    with pytest.raises(DangerbandError, match="reach 10"):
        estimate.simultaneous()
    (joint,) = estimate.simultaneous(bound=10).itertuples()
    (alone,) = estimate.pointwise().itertuples()
    assert joint.ci_low < alone.ci_low < -1 and 1 < alone.ci_high < joint.ci_high


def test_a_statistics_outputs_do_not_take_the_names_of_the_columns():
    table = pd.DataFrame({"reset": [0.0, 1.0], "full": [1.0, 1.0]})
    ends = bootstrap(table, lambda s: np.stack([s.min(axis=(1, 2)), s.max(axis=(1, 2))], axis=1))
    assert ends.value.to_dict() == {0: 0, 1: 1} and list(bootstrap(table).value.index) == [
        "reset",
        "full",
    ]
