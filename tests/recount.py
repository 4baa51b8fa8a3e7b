"""Counts a notebook's results again, from just the answers that it says are behind them."""

import json
from collections import defaultdict
from functools import cache
from statistics import fmean

import pandas as pd

from dangerband_core.statistics.provenance import FIELDS, from_json

DIFFERENCES = {
    "benefit": ("selective", "reset"),
    "penalty": ("selective", "full"),
    "delta": ("full", "reset"),
}
SHARES = {"capability": "correct", "reliance": "stale"}


def check_results(tables, figures):
    """Checks every result that is one of the paper's metrics, and returns how many there are."""

    @cache
    def outcomes(experiment):
        table = tables.stored(experiment)
        return (
            pd.get_dummies(table.outcome)
            .groupby([table[field] for field in (*FIELDS, "scenario_id")])
            .mean()
            .to_dict("index")
        )

    def share(outcome, keys):
        # Each scenario counts once, however many models follow its format.
        shares = defaultdict(list)
        for key in keys:
            shares[key[-1]].append(outcomes(key[0])[key].get(outcome, 0))
        return fmean(map(fmean, shares.values()))

    wrong, checked = [], 0
    for path in sorted(set(figures.glob("*/results.csv")) - {figures / "your_model/results.csv"}):
        saved = json.loads((path.parent / "answers/results.json").read_text())
        for row in pd.read_csv(path).itertuples():
            behind = from_json(saved, f"{row.Index}/value")
            keys = [(*key, scenario) for key, ids in behind.scenarios.items() for scenario in ids]
            assert keys, (path, row)
            if row.metric in SHARES:
                number = share(SHARES[row.metric], keys)
            elif row.metric in DIFFERENCES:
                first, second = (
                    [key for key in keys if key[3] == policy] for policy in DIFFERENCES[row.metric]
                )
                assert len(first) == len(second) == len(keys) / 2, (path, row)
                number = share("correct", first) - share("correct", second)
            else:
                continue
            checked += 1
            if abs(number - row.value) > 1e-4:
                wrong.append((path.parent.name, row, number))
    assert not wrong, "\n".join(map(str, wrong))
    return checked


def check_scoreboard(figures):
    """Every verdict is listed, and each of the paper's claims and controls has a row."""
    asides = "start_here", "your_model"
    stated = pd.concat(
        pd.read_csv(p) for p in figures.glob("*/verdicts.csv") if p.parent.name not in asides
    )
    listed, claims = (
        pd.read_csv(figures / "start_here" / f"{name}.csv") for name in ("every_test", "scoreboard")
    )
    assert sorted(zip(stated.claim, stated.verdict, strict=True)) == sorted(
        zip(listed.claim, listed.verdict, strict=True)
    )
    assert "not measured" not in set(listed.verdict)
    controls = [f"G{i}" for i in range(1, 9)]
    assert list(claims.notebook.unique()) == [
        "Claim 2",
        "Claim 1",
        "Claim 3",
        *controls,
        "The live fork",
        "The router",
        "The paper's way",
        "Many ways of asking",
    ]
