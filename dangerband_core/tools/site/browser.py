"""The answer browser's data, and the links into it. A page on disk can load only scripts."""

import json
import math
import re
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from dangerband_core.benchmark.study import load_study
from dangerband_core.notebook.transcripts import runs_of_lines, steps_of
from dangerband_core.records import sha256
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.statistics.provenance import FIELDS, ConditionKey, from_json


class Browser:
    """The tables that the site's pages show, collected so that their answers can be browsed."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.studies: dict[str, AnswerTables] = {}
        """The studies and probes that the tables draw on, by their names in the browser."""
        self._root = root
        self._folder = folder
        self._tables: dict[str, dict[str, Any]] = {}
        self._experiments: set[tuple[str, str]] = set()
        self._load_study = cache(load_study)
        self._outcomes = cache(self._read_outcomes)

    def add(self, saved: Path, text: pd.DataFrame, page: str) -> dict[str, str]:
        """Take in a saved table, and return the address of each `row/column` that has answers."""
        file = saved.parent / "answers" / f"{saved.name}.json"
        behind = json.loads(file.read_bytes()) if file.exists() else {}
        if not behind.get("numbers"):
            return {}
        study = self._study(behind)
        name = "/".join(saved.parts[-3:])
        sums = behind["sums"]
        self._tables[name] = {
            "study": study,
            "page": f"{page}.html",
            "columns": list(text.columns),
            "rows": text.to_numpy().tolist(),
            "samples": behind["samples"],
            "numbers": behind["numbers"],
            "sums": {cell: sums[cell] for cell in sums if self._adds_up(study, behind, cell, text)},
        }
        for conditions in behind["numbers"].values():
            self._experiments |= {(study, experiment) for experiment, *_ in conditions}
        return {
            cell: f"answers.html#{urlencode({'table': name, 'cell': cell})}"
            for cell in behind["numbers"]
        }

    def _adds_up(self, study: str, saved: dict[str, Any], cell: str, text: pd.DataFrame) -> bool:
        """Whether a cell is a sum of shares of outcomes, whose arithmetic the browser can show."""
        row, _, column = cell.partition("/")
        shown = re.match(r"[-+]?\d\.(\d+)", text[column].iloc[int(row)])
        if not shown:
            return False
        behind = from_json(saved, cell)
        total = 0.0
        for (condition, outcome), weight in behind.weights.items():
            answers = self._outcomes(study, condition[0]).get(condition, ())
            scenarios = behind.scenarios[condition]
            outcomes = [found for scenario, found in answers if scenario in scenarios]
            if not outcomes:
                return False
            total += weight * outcomes.count(outcome) / len(outcomes)
        half_a_digit = 0.501 * 10.0 ** -len(shown[1])
        return abs(total - float(shown[0])) < half_a_digit

    def _read_outcomes(
        self, study: str, experiment: str
    ) -> dict[ConditionKey, list[tuple[str, str]]]:
        """The scenario and the outcome of each answer, under each condition."""
        answers = self.studies[study].stored(experiment)[[*FIELDS, "scenario_id", "outcome"]]
        return {
            condition: list(zip(rows.scenario_id, rows.outcome, strict=True))
            for condition, rows in answers.groupby(FIELDS)
        }

    def _study(self, behind: dict[str, Any]) -> str:
        """The name of the study or probe that a table's answers are in."""
        probe = behind["folder"]
        data = probe or behind["data"]
        study = self._load_study(self._root / probe / "study.yaml" if probe else behind["study"])
        name = "probe" if probe else study.name
        if data != "frozen_data":
            name += f"-{sha256(data)[:6]}"
        self.studies.setdefault(name, AnswerTables(study, self._root / data))
        return name

    def write(self) -> None:
        """Write a script for each table and each experiment, and an index of them."""
        index: dict[str, Any] = {"tables": list(self._tables), "experiments": {}}
        for name, table in self._tables.items():
            self._script(f"tables/{name}", table)
        for study, experiment in sorted(self._experiments):
            packed = _Packed()
            rows = [
                packed.number(_row(row))
                for row in self.studies[study].stored(experiment).itertuples()
            ]
            self._script(
                f"experiments/{study}/{experiment}", {"values": list(packed), "rows": rows}
            )
            index["experiments"][f"{study}/{experiment}"] = len(rows)
        self._script("index", index)

    def _script(self, name: str, data: Any) -> None:
        path = self._folder / f"{name}.js"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(
            f"document.currentScript.data = {json.dumps(data, separators=(',', ':'))};\n"
        )


class _Packed(dict[Hashable, int]):
    """Each distinct value once, with its number. Prompts share almost all their lines."""

    def number(self, value: Hashable) -> int:
        """A value's number. A tuple is kept as the numbers of its items."""
        if isinstance(value, tuple):
            value = tuple(map(self.number, value))
        return self.setdefault(value, len(self))


def _row(row: Any) -> tuple[Hashable, ...]:
    """An answer's fields, in the order in which `answers.js` reads them."""
    # A percentage is an option's share of what the options get together.
    weights = [
        math.exp(logprob - max(row.logprobs)) for logprob in row.logprobs
    ] or row.probabilities
    percents = tuple(round(100 * weight / sum(weights)) for weight in weights if sum(weights))
    steps = tuple((model, runs_of_lines(prompt), reply) for model, prompt, reply in steps_of(row))
    asked = row.model, row.arm, row.scenario_id, row.policy, row.dose, row.rotation
    choice = row.choice if isinstance(row.choice, str) else None
    return (
        *asked,
        choice,
        row.outcome,
        row.options,
        row.action_correct,
        row.action_stale,
        percents,
        steps,
    )
