"""What stands behind each cell of a notebook's tables, as far as the notebook knows."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from dangerband_core.notebook.results import KEYS

Source = dict[str, Any]
"""A cell's `labels` (models, arms, data sets, policies), and perhaps its `metric`, `dose` and `sample`.

A number that is quoted from another notebook has that `notebook` in place of a sample.
"""


def labels_in(texts: Iterable[Any]) -> list[str]:
    """A contrast such as `stale_minus_neutral` names both its sides. Numbers name nothing."""
    words = (word for text in texts for word in re.split(r"_?minus_|[ ,:@]+", str(text)))
    return list(dict.fromkeys(word for word in words if re.search(r"[A-Za-z]", word)))


class Sources:
    """Collected as a notebook runs, and saved as its `cells.json`."""

    def __init__(self, n: int | None) -> None:
        self.experiments: list[str] = []
        self.folder = ""
        """Of the study and the answers, if they are not the notebook's own."""
        self._n = n
        self._samples: dict[tuple[Any, ...], int] = {}
        self._sample_of: dict[tuple[Any, ...], int] = {}
        self._tables: dict[str, list[dict[str, Source]]] = {}

    def note_sample(self, rows: pd.DataFrame, index: pd.Index) -> None:
        """The scenarios that these results were computed on: by id, or by number within their stratum."""
        if "scenario_id" in index.names or index.nlevels == 1:
            number = self._samples.setdefault(tuple(index.get_level_values(-1)), len(self._samples))
            self._sample_of |= dict.fromkeys(rows[KEYS].itertuples(index=False, name=None), number)

    def note_table(self, name: str, table: pd.DataFrame, behind: Sequence[Any] | None) -> None:
        if behind and isinstance(behind[0], dict):
            self._tables[name] = [{title: self._of_result(row) for title, row in line.items()} for line in behind]
        else:
            answered = self.experiments and (behind is None or len(behind))
            self._tables[name] = [self._of_line(line, behind or ()) if answered else {} for _, line in table.iterrows()]

    def _of_result(self, row: pd.Series) -> Source:
        labels = labels_in(row[["experiment", "dataset", "model", "arm"]])
        source = {"labels": labels, "metric": row.metric, "dose": int(row.dose)}
        if "notebook" in row:
            return {**source, "notebook": row.notebook}
        sample = self._sample_of.get(tuple(row[KEYS]))
        return source if sample is None else {**source, "sample": sample}

    def _of_line(self, line: pd.Series, shared: Sequence[str]) -> dict[str, Source]:
        if {"Reported", "not measured"} & set(line):
            return {}
        sources: dict[str, Source] = {}
        for title in line.index:
            sources[title] = {"labels": labels_in([*shared, *line, title])}
            for field, number in re.findall(r"(dose|rotation) (\d+)", f"dose {line.get('dose')} {title}"):
                sources[title][field] = int(number)
        return sources

    def as_json(self) -> str:
        shared = {"experiments": self.experiments, "n": self._n, "folder": self.folder}
        saved = {"shared": shared, "samples": list(self._samples), "tables": self._tables}
        return json.dumps(saved, ensure_ascii=False).replace("}}, ", "}},\n") + "\n"
