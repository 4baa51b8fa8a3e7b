import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dangerband_core.statistics import routers
from dangerband_core.statistics.routers import leave_one_out, paired_router


def make_cells():
    """Harm that every router can learn: it strikes where capability is below 0.6."""
    index = pd.MultiIndex.from_product(
        [list("vwxyz"), list("abcd"), [8, 32]], names=["dataset", "model", "dose"]
    )
    cells, rng = index.to_frame(index=False), np.random.default_rng(0)
    capability = cells.model.map({"a": 0.3, "b": 0.45, "c": 0.75, "d": 0.9}) + rng.uniform(
        -0.05, 0.05, len(cells)
    )
    return cells.assign(
        capability=capability, delta=capability - 0.6, reliance=rng.uniform(size=len(cells))
    )


def test_routers_learn_a_rule_that_is_there():
    cells = make_cells()
    assert leave_one_out(cells, "dataset").eq(cells.delta < 0, axis=0).all(axis=None)


def test_no_held_out_label_reaches_a_fit():
    cells = make_cells()
    before = leave_one_out(cells, "dataset")
    for dataset in cells.dataset.unique():
        held_out, forged = cells.dataset == dataset, cells.copy()
        forged.loc[held_out, "delta"] = -100.0
        forged.loc[held_out, "reliance"] = 1000 * (1 - forged.capability)
        after = leave_one_out(forged, "dataset")
        assert after[held_out].equals(before[held_out])
        # Where they may be used, they count.
        assert (after[~held_out] != before[~held_out]).any(axis=None)


def test_a_fold_is_shown_no_held_out_row_to_fit_and_no_label_to_route(monkeypatch):
    cells, route, folds = make_cells(), routers.route, []
    monkeypatch.setattr(
        routers, "route", lambda train, test: folds.append((train, test)) or route(train, test)
    )
    leave_one_out(cells, "dataset")
    assert len(folds) == 5
    for train, test in folds:
        assert set(train.dataset).isdisjoint(cells.dataset[test.index]) and not {
            "delta",
            "reliance",
        } & set(test)


def test_with_no_harm_in_training_nothing_is_reset():
    assert not leave_one_out(make_cells().assign(delta=0.1), "dataset").any(axis=None)


def test_the_paired_router_is_scored_only_on_scenarios_that_it_did_not_see():
    # Each scenario's Δ is the opposite of the others' sum, so only a router that peeked could gain.
    assert paired_router(pd.DataFrame([1.0, -1, 1, -1]), 1).mean() == pytest.approx(
        -1 / 6, abs=0.02
    )
    assert paired_router(
        pd.DataFrame({"harmed": [-0.5] * 6, "helped": 0.5}), 2
    ).mean() == pytest.approx(0.25)


def test_the_paired_routers_standard_error_includes_the_luck_of_its_decisions():
    rng, k, mean = np.random.default_rng(0), 4, -0.1
    truth = -mean * stats.norm.cdf(-mean / 0.4 * np.sqrt(k))
    gains = pd.concat(
        [paired_router(pd.DataFrame(rng.normal(mean, 0.4, (40, 6))), k) for _ in range(200)], axis=1
    )
    assert gains.mean(axis=None) == pytest.approx(truth, abs=0.005)
    assert gains.sem().mean() == pytest.approx(gains.mean().std(), rel=0.15)
