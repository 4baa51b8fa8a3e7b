"""Exactly which answers stand behind a number."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

FIELDS = ["experiment", "arm", "model", "policy", "dose", "scenario_id"]


class Behind(frozenset[tuple[Any, ...]]):
    """The `FIELDS` of each instance, in all its rotations."""

    @classmethod
    def of(cls, answers: pd.DataFrame) -> "Behind":
        return cls(zip(*(answers[field].tolist() for field in FIELDS), strict=True))

    @classmethod
    def joined(cls, parts: Iterable["Behind"]) -> "Behind":
        return cls(frozenset().union(*parts))

    def __add__(self, other: "Behind") -> "Behind":
        return Behind(self | other)

    def select(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Those rows of a table of answers."""
        return answers[[key in self for key in answers[FIELDS].itertuples(index=False, name=None)]]

    def __repr__(self) -> str:
        return f"<{len(self)} instances>"


def as_json(named: Mapping[str, Behind], **more: Any) -> str:
    """Each as a list of groups. A group's last entry is the number of its list of scenarios, since most share one."""
    samples: dict[tuple[str, ...], int] = {}
    lines = []
    for name, behind in named.items():
        groups = defaultdict(list)
        for *group, scenario_id in sorted(behind):
            groups[tuple(group)].append(scenario_id)
        packed = [[*group, samples.setdefault(tuple(ids), len(samples))] for group, ids in groups.items()]
        lines.append(_dump({name: packed})[1:-1])
    return _dump({**more, "samples": list(samples)})[:-1] + ',"numbers":{\n' + ",\n".join(lines) + "\n}}\n"


def from_json(saved: Mapping[str, Any], name: str) -> Behind:
    groups = saved["numbers"].get(name, ())
    return Behind((*group, scenario_id) for *group, sample in groups for scenario_id in saved["samples"][sample])


_dump = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=int).encode
