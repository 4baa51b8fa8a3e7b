"""Exactly which answers stand behind a number, and for a sum of shares, how they add up to it."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

FIELDS = ["experiment", "arm", "model", "policy", "dose"]
Condition = tuple[Any, ...]
"""The values of `FIELDS`."""


@dataclass(frozen=True, eq=False)
class Behind:
    scenarios: dict[Condition, frozenset[str]] = field(default_factory=dict)
    weights: dict[tuple[Condition, str], float] = field(default_factory=dict)
    """If the number is a weighted sum: the weight of an outcome's share under a condition."""

    @classmethod
    def of(cls, answers: pd.DataFrame) -> "Behind":
        return cls({key: frozenset(ids) for key, ids in answers.groupby(FIELDS, sort=False).scenario_id})

    @classmethod
    def joined(cls, parts: Iterable["Behind"]) -> "Behind":
        scenarios: dict[Condition, frozenset[str]] = {}
        for part in parts:
            scenarios |= {key: ids | scenarios.get(key, set()) for key, ids in part.scenarios.items()}
        return cls(scenarios)

    def __add__(self, other: "Behind") -> "Behind":
        return self.joined([self, other])

    def select(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Those rows of a table of answers."""
        keys = zip(zip(*(answers[name].tolist() for name in FIELDS), strict=True), answers.scenario_id, strict=True)
        return answers.loc[[scenario in self.scenarios.get(key, ()) for key, scenario in keys]]

    def __repr__(self) -> str:
        return f"<{sum(map(len, self.scenarios.values()))} instances>"


def as_json(named: Mapping[str, Behind], **more: Any) -> str:
    """Each as its conditions, whose last entry is the number of a list of scenarios, since most share one."""
    samples: dict[frozenset[str], int] = {}
    numbers, sums = {}, {}
    for name, behind in named.items():
        keys = sorted(behind.scenarios)
        numbers[name] = [[*key, samples.setdefault(behind.scenarios[key], len(samples))] for key in keys]
        if terms := sorted(behind.weights.items(), key=lambda term: (-term[1], term[0])):
            sums[name] = [[keys.index(key), outcome, round(weight, 9)] for (key, outcome), weight in terms]
    dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=int).encode
    return dump({**more, "samples": list(map(sorted, samples)), "numbers": numbers, "sums": sums}) + "\n"


def from_json(saved: Mapping[str, Any], name: str) -> Behind:
    groups = [(tuple(key), frozenset(saved["samples"][sample])) for *key, sample in saved["numbers"].get(name, ())]
    terms = saved.get("sums", {}).get(name, ())
    return Behind(dict(groups), {(groups[i][0], outcome): weight for i, outcome, weight in terms})
