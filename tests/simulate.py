"""Simulated scores with a known truth, for testing the statistics."""

import numpy as np
import pandas as pd


def scores(values):
    n = len(values)
    tasks = [("aggregation", "counting")[i % 2] for i in range(n)]
    return pd.DataFrame(
        values, pd.MultiIndex.from_arrays([tasks, range(n)], names=["dataset", "scenario_id"])
    )


def paired_deltas(rng, n, truth, capability=0.6):
    """Full minus Reset over four rotations, where all columns share a scenario's difficulty."""
    ease = rng.uniform(-0.19, 0.19, (n, 1))
    reset = rng.binomial(4, capability + ease) / 4
    return scores(rng.binomial(4, capability + ease + np.asarray(truth)) / 4 - reset)
