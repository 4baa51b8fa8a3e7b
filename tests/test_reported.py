"""The estimators, against what the paper's printed numbers imply."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dangerband_core.notebook import read_reported
from dangerband_core.notebook.results import select
from dangerband_core.statistics.curves import (
    first_crossing,
    fitted_crossing,
    rho_star,
    slope,
    spearman,
)
from dangerband_core.statistics.routers import fit_threshold

REPORTED = read_reported()
DOSES = [1, 2, 4, 8, 16, 32]


def values(source, metric, **where):
    return select(REPORTED, source=source, metric=metric, **where).value.reset_index(drop=True)


@pytest.mark.parametrize(
    ("model", "fit", "first"), [("Qwen3-0.6B", 11.9, 6.86), ("Qwen3-1.7B", 7.10, 6.40)]
)
def test_the_printed_crossing_is_the_first_one_and_not_the_stated_fit(model, fit, first):
    delta = values("App. D", "delta", model=model, dataset="synthetic")
    printed = values("App. D", "rho_hat", model=model).item()
    line = np.polyfit(np.log2(DOSES), delta, 1)
    assert (
        fitted_crossing(delta, DOSES)
        == pytest.approx(2 ** (-line[1] / line[0]))
        == pytest.approx(fit, abs=0.05)
    )
    assert (
        first_crossing(delta, DOSES)
        == pytest.approx(first, abs=0.01)
        == pytest.approx(printed, abs=0.2)
    )


def test_curves_that_do_not_cross():
    strong = [
        values("App. D", "delta", model=model) for model in ("Qwen3-4B", "Qwen3-8B", "Qwen3-14B")
    ]
    assert np.isinf(first_crossing(strong, DOSES)).all()
    assert np.isinf(fitted_crossing(strong[-1], DOSES))
    assert (first_crossing([-0.1] * 6, DOSES), fitted_crossing([-0.1] * 6, DOSES)) == (1, 0)
    assert np.isnan(
        [first_crossing([np.nan] * 6, DOSES), fitted_crossing([np.nan] * 6, DOSES)]
    ).all()


@pytest.mark.parametrize(
    ("model", "expected"), [("Qwen3-0.6B", np.inf), ("Qwen3-1.7B", 32), ("Qwen3-4B", np.inf)]
)
def test_rho_star(model, expected):
    rows = select(REPORTED, source="Table 1", metric="delta", model=model).set_index("dose")
    assert rho_star(rows) == expected == values("Table 1", "rho_star", model=model).item()


@pytest.mark.parametrize("dataset", ["aggregation", "counting", "musique", "hotpotqa"])
def test_slopes(dataset):
    x, y = (
        values("App. D table", metric, dataset=dataset) for metric in ("capability", "reliance")
    )
    assert slope(x, y) == pytest.approx(
        values("App. D", "slope", dataset=dataset).item(), abs=0.035
    )
    assert spearman(x, y) == pytest.approx(stats.spearmanr(x, y).statistic)


def test_the_threshold_and_its_lift():
    capability = values("Table 4", "capability")
    delta = values("Table 4", "benefit") - values("Table 4", "penalty")
    assert delta.tolist() == pytest.approx(values("Table 4", "delta").tolist(), abs=0.005)
    tau = fit_threshold(capability, delta)
    assert tau == pytest.approx(0.74) and -delta[capability < tau].sum() / 4 == pytest.approx(
        0.048, abs=0.001
    )
    assert (
        fit_threshold(capability, pd.Series([0.0] * 4)) == 0
        and fit_threshold(capability, delta - 1) > 1
    )
