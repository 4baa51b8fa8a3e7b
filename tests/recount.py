"""Counts a notebook's results again, from just the answers that it says are behind them."""

import json
from functools import cache

import pandas as pd

from dangerband_core.scoring.behind import FIELDS, from_json
from dangerband_core.scoring.table import answer_table
from dangerband_core.study import Arm

DIFFERENCES = {"benefit": ("selective", "reset"), "penalty": ("selective", "full"), "delta": ("full", "reset")}
SHARES = {"capability": "correct", "reliance": "stale"}


def check_results(archive, figures):
    """Checks every result that is one of the paper's metrics, and returns how many there are."""

    @cache
    def outcomes(experiment):
        table = answer_table(archive, experiment, Arm.planned)
        return pd.get_dummies(table.outcome).groupby([table[field] for field in FIELDS]).mean().to_dict("index")

    def share(outcome, keys):
        return sum(outcomes(key[0])[key].get(outcome, 0) for key in keys) / len(keys)

    wrong, checked = [], 0
    for path in sorted(set(figures.glob("*/results.csv")) - {figures / "your_model/results.csv"}):
        saved = json.loads((path.parent / "answers/results.json").read_text())
        for row in pd.read_csv(path).itertuples():
            keys = from_json(saved, f"{row.Index}/value")
            assert keys, (path, row)
            if row.metric in SHARES:
                number = share(SHARES[row.metric], keys)
            elif row.metric in DIFFERENCES:
                first, second = ([key for key in keys if key[3] == policy] for policy in DIFFERENCES[row.metric])
                assert len(first) == len(second) == len(keys) / 2, (path, row)
                number = share("correct", first) - share("correct", second)
            else:
                continue
            checked += 1
            if abs(number - row.value) > 1e-4:
                wrong.append((path.parent.name, row, number))
    assert not wrong, "\n".join(map(str, wrong))
    return checked
