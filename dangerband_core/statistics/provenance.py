"""Exactly which answers stand behind a number and, for a sum of shares, how they add up to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

FIELDS = ["experiment", "arm", "model", "policy", "dose"]
ConditionKey = tuple[Any, ...]
"""The values of `FIELDS`, which name one model's answers under one condition."""


@dataclass(frozen=True, eq=False)
class AnswerSet:
    """The answers behind a number."""

    scenarios: dict[ConditionKey, frozenset[str]] = field(default_factory=dict)
    """The ids of the scenarios that it takes under each condition."""
    weights: dict[tuple[ConditionKey, str], float] = field(default_factory=dict)
    """If the number is a weighted sum: the weight of an outcome's share under a condition."""

    @classmethod
    def of(cls, answers: pd.DataFrame) -> "AnswerSet":
        """All the rows of a table of answers."""
        conditions = answers.groupby(FIELDS, sort=False).scenario_id
        return cls({key: frozenset(ids) for key, ids in conditions})

    @classmethod
    def joined(cls, parts: Iterable["AnswerSet"]) -> "AnswerSet":
        """The answers that are in any of these sets."""
        scenarios: dict[ConditionKey, frozenset[str]] = {}
        for part in parts:
            for key, ids in part.scenarios.items():
                scenarios[key] = ids | scenarios.get(key, set())
        return cls(scenarios)

    def __add__(self, other: "AnswerSet") -> "AnswerSet":
        return self.joined([self, other])

    def select(self, answers: pd.DataFrame) -> pd.DataFrame:
        """The rows of a table of answers that are in this set."""
        keys = zip(*(answers[name].tolist() for name in FIELDS), strict=True)
        rows = zip(keys, answers.scenario_id, strict=True)
        return answers.loc[[scenario in self.scenarios.get(key, ()) for key, scenario in rows]]

    def __repr__(self) -> str:
        return f"<{sum(map(len, self.scenarios.values()))} instances>"


def as_json(named: Mapping[str, AnswerSet], **more: Any) -> str:
    """Sets of answers as they are saved, with `more` fields before them.

    Most conditions share their scenarios, so each list of scenarios stands once, under `samples`.
    An entry of `numbers` is a list of conditions, each ending in the number of its sample. An entry
    of `sums` is a list of terms: a condition's place in that list, an outcome and its weight.
    """
    samples: dict[frozenset[str], int] = {}
    numbers = {}
    sums = {}
    for name, answers in named.items():
        keys = sorted(answers.scenarios)
        numbers[name] = [
            [*key, samples.setdefault(answers.scenarios[key], len(samples))] for key in keys
        ]
        terms = sorted(answers.weights.items(), key=lambda term: (-term[1], term[0]))
        if terms:
            sums[name] = [
                [keys.index(key), outcome, round(weight, 9)] for (key, outcome), weight in terms
            ]
    saved = {**more, "samples": list(map(sorted, samples)), "numbers": numbers, "sums": sums}
    return json.dumps(saved, ensure_ascii=False, separators=(",", ":"), default=int) + "\n"


def from_json(saved: Mapping[str, Any], name: str) -> AnswerSet:
    """One of the sets that `as_json` saved. It is empty if there is none of that name."""
    scenarios = {
        tuple(key): frozenset(saved["samples"][sample])
        for *key, sample in saved["numbers"].get(name, ())
    }
    keys = list(scenarios)
    terms = saved.get("sums", {}).get(name, ())
    return AnswerSet(
        scenarios, {(keys[place], outcome): weight for place, outcome, weight in terms}
    )
