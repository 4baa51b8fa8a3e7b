"""Splitting scores into the groups that each give one result, and laying results out as a frame."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.expressions import SHARES, Meaning, meaning_of
from dangerband_core.statistics.non_answers import IF_RIGHT, UNANSWERED
from dangerband_core.statistics.provenance import AnswerSet, ConditionKey
from dangerband_core.statistics.scores import Source, pooled_name

KEYS = ["experiment", "dataset", "model", "arm", "dose", "metric"]
"""The columns that say which number a result is."""
NUMBERS = ["value", "ci_low", "ci_high"]
COLUMNS = ["source", *KEYS, *NUMBERS, "significant", "n"]
"""The columns of a saved result.

They are those of the paper's numbers, in `params/reported.csv`.
"""
WORKING_COLUMNS = [
    "answers",
    "detectable",
    "signed",
    "by",
    *IF_RIGHT.values(),
    *UNANSWERED.values(),
]
"""The columns that results carry for tables and verdicts, and that are not saved."""
By = str | Sequence[str]
"""One column's name, or several."""


class Group(NamedTuple):
    """The scores behind one result."""

    keys: dict[str, Any]
    scores: pd.Series
    """One for each scenario."""
    answers: AnswerSet
    signed: bool = False
    is_net_effect: bool = False


def names_in(by: By) -> list[str]:
    """The names in a `by`, which may be one name."""
    return [by] if isinstance(by, str) else list(by)


def split(rows: pd.DataFrame, by: By) -> list[pd.DataFrame]:
    """The groups of rows, in the order in which they come. With no `by`, all rows are one group."""
    groups = rows.groupby(names_in(by) or np.zeros(len(rows)), sort=False)
    return [group for _, group in groups]


def groups_of(scores: pd.DataFrame, expression: str, by: By) -> Iterator[Group]:
    """An expression's value on each scenario of each group. Rows of one scenario are averaged."""
    unknown = [name for name in names_in(by) if name not in scores]
    if unknown:
        known = ", ".join(scores.columns)
        raise DangerbandError(f"These scores have no column {unknown[0]!r}. They have {known}.")
    needed = [*names_in(by), "experiment", "dataset", "stratum", "scenario_id", "source"]
    scored = scores[list(dict.fromkeys(needed))].assign(score=scores.eval(expression).astype(float))
    scored = scored.dropna(subset="score")
    if scored.empty:
        return
    meaning = meaning_of(expression, scores)
    subtracts_arms = max(map(len, scored.source)) > 1
    signed = bool(meaning.is_difference or subtracts_arms or (scored.score < 0).any())
    is_net_effect = meaning.weights == {"full": 1, "reset": -1} and not subtracts_arms

    # Scenarios are numbered once, so that each group can average by counting.
    scenarios = scored.groupby(["stratum", "scenario_id"])
    index = scenarios.size().index.rename(["dataset", "scenario_id"])
    for rows in split(scored.assign(scenario_number=scenarios.ngroup().to_numpy()), by):
        present, place = np.unique(rows.scenario_number, return_inverse=True)
        rows_per_scenario = np.bincount(place)
        means = pd.Series(np.bincount(place, rows.score) / rows_per_scenario, index[present])
        answers = _answers_behind(rows.source.tolist(), meaning)
        if np.ptp(rows_per_scenario):
            # An answer then counts for more in some scenarios, so no sum of shares gives the mean.
            answers = AnswerSet(answers.scenarios)
        yield Group(keys_of(rows, by, answers), means, answers, signed, is_net_effect)


def _answers_behind(sources: list[tuple[Source, ...]], meaning: Meaning) -> AnswerSet:
    """The answers behind the mean of some rows of scores, which have these sources."""
    ids = defaultdict[tuple[Any, ...], set[str]](set)
    signs = Counter[tuple[Any, ...]]()
    for sign, experiment, arm, model, dose, scenario_id in chain.from_iterable(sources):
        ids[experiment, arm, model, dose].add(scenario_id)
        signs[experiment, arm, model, dose] += sign

    scenarios: dict[ConditionKey, frozenset[str]] = {}
    weights = defaultdict[tuple[ConditionKey, str], float](float)
    for cell, cell_ids in ids.items():
        *who, dose = cell
        keys = {p: (*who, p, dose if p == "full" else 0) for p in meaning.policies}
        for key in keys.values():
            scenarios[key] = frozenset(cell_ids).union(scenarios.get(key, ()))
        for column, weight in meaning.weights.items():
            policy, outcome = SHARES[column]
            weights[keys[policy], outcome] += weight * signs[cell] / len(sources)
    return AnswerSet(scenarios, dict(weights))


def keys_of(rows: pd.DataFrame, by: By, answers: AnswerSet) -> dict[str, Any]:
    """What names the result of these rows. It has a dose if all its answers under Full have one."""
    doses = {dose for *_, dose in answers.scenarios} - {0}
    return {
        "experiment": rows.experiment.iloc[0],
        "dataset": pooled_name(rows.dataset.unique()),
        "dose": doses.pop() if len(doses) == 1 else 0,
        **{name: rows[name].iloc[0] for name in names_in(by)},
    }


def as_results(
    metric: str,
    groups: Sequence[Group],
    by: By,
    numbers: Sequence[dict[str, Any]],
    more_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """A row of results for each group, with its numbers."""
    shared = {
        "source": "measured",
        "side": "Measured",
        "metric": metric,
        "model": "",
        "arm": "",
        "dose": 0,
        "significant": "",
        "signed": any(group.signed for group in groups),
        "by": tuple(name for name in names_in(by) if name not in KEYS),
    }
    records = [
        shared | group.keys | found | {"answers": group.answers}
        for group, found in zip(groups, numbers, strict=True)
    ]
    columns = [
        *COLUMNS,
        *names_in(by),
        "detectable",
        *more_columns,
        "answers",
        "signed",
        "by",
        "side",
    ]
    types = {
        **dict.fromkeys([*NUMBERS, "n", "detectable"], float),
        **dict.fromkeys(["model", "arm", "dataset"], str),
        "dose": int,
    }
    results = pd.DataFrame(records, columns=list(dict.fromkeys(columns)))
    return results.astype(types).dropna(subset="value")


def no_results() -> pd.DataFrame:
    """A frame of results with no rows."""
    return as_results("", [], (), [])
