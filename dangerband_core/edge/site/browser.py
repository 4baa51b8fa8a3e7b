"""The answer browser's data, and the links into it. Under file:// a page can load data only as scripts."""

import json
import math
import re
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd
from markupsafe import escape

from dangerband_core.benchmark.study import load_study
from dangerband_core.notebook.results import read_table
from dangerband_core.notebook.transcripts import runs_of_lines, steps_of
from dangerband_core.records import sha256
from dangerband_core.scoring.table import Tables
from dangerband_core.statistics.provenance import FIELDS, from_json

CELL = re.compile(r'(<td class="data row(\d+) col(\d+)" ?>)(.*?)(</td>)', re.DOTALL)


class Browser:
    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self.folder = root, folder
        self.tables: dict[str, dict[str, Any]] = {}
        self.studies: dict[str, Tables] = {}
        self.experiments: set[tuple[str, str]] = set()
        self._load, self._outcomes = cache(load_study), cache(self._read_outcomes)

    def linked(self, html: str, saved: Path, page: str) -> str:
        """A saved table's HTML, with a link from each measured number to the answers behind it."""
        if not (file := saved.parent / "answers" / f"{saved.name}.json").exists():
            return html
        behind, text = json.loads(file.read_bytes()), read_table(Path(f"{saved}.csv"))
        study = self._study(behind)
        numbers = {key: groups for key, groups in behind["numbers"].items() if self._adds_up(study, behind, key, text)}
        if not numbers:
            return html
        name = "/".join(saved.parts[-3:])
        self.experiments |= {(study, group[0]) for groups in numbers.values() for group in groups}
        about = {
            "study": study,
            "page": f"{page}.html",
            "columns": list(text.columns),
            "rows": text.to_numpy().tolist(),
        }
        self.tables[name] = about | {"samples": behind["samples"], "numbers": numbers, "sums": behind["sums"]}

        def link(cell: re.Match[str]) -> str:
            start, row, column, content, end = cell.groups()
            if (key := f"{row}/{text.columns[int(column)]}") not in numbers:
                return cell[0]
            url = escape(f"answers.html#{urlencode({'table': name, 'cell': key})}")
            return f'{start}<a class="measured" href="{url}" title="The answers behind this">{content}</a>{end}'

        return CELL.sub(link, html)

    def _adds_up(self, study: str, saved: dict[str, Any], key: str, text: pd.DataFrame) -> bool:
        """Whether the cell is a sum of shares of outcomes. The browser can show no other quantity."""
        row, _, column = key.partition("/")
        behind, shown = from_json(saved, key), re.match(r"[-+]?\d\.(\d+)", text[column].iloc[int(row)])
        if not (behind.weights and shown):
            return False
        total = 0.0
        for (condition, outcome), weight in behind.weights.items():
            answers = self._outcomes(study, condition[0]).get(condition, ())
            found = [its == outcome for scenario, its in answers if scenario in behind.scenarios[condition]]
            total += weight * sum(found) / len(found) if found else math.nan
        return abs(total - float(shown[0])) < 0.501 * 10.0 ** -len(shown[1])

    def _read_outcomes(self, study: str, experiment: str) -> dict[tuple[Any, ...], list[tuple[str, str]]]:
        groups = self.studies[study].stored(experiment)[[*FIELDS, "scenario_id", "outcome"]].groupby(FIELDS)
        return {condition: list(zip(rows.scenario_id, rows.outcome, strict=True)) for condition, rows in groups}

    def _study(self, behind: dict[str, Any]) -> str:
        probe, data = behind["folder"], behind["folder"] or behind["data"]
        study = self._load(self.root / probe / "study.yaml" if probe else behind["study"])
        name: str = ("probe" if probe else study.name) + f"-{sha256(data)[:6]}" * (data != "frozen_data")
        self.studies.setdefault(name, Tables(study, self.root / data))
        return name

    def write(self) -> None:
        index: dict[str, Any] = {"tables": list(self.tables), "experiments": {}}
        for name, table in self.tables.items():
            self._script(f"tables/{name}", table)
        for study, experiment in sorted(self.experiments):
            packed = _Packed()
            rows = [packed.number(_row(row)) for row in self.studies[study].stored(experiment).itertuples()]
            self._script(f"experiments/{study}/{experiment}", {"values": list(packed), "rows": rows})
            index["experiments"][f"{study}/{experiment}"] = len(rows)
        self._script("index", index)

    def _script(self, name: str, data: Any) -> None:
        (path := self.folder / f"{name}.js").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"document.currentScript.data = {json.dumps(data, separators=(',', ':'))};\n")


class _Packed(dict[Hashable, int]):
    """Each distinct value once, with a tuple's items as their numbers. Prompts share almost all their lines."""

    def number(self, value: Hashable) -> int:
        return self.setdefault(tuple(map(self.number, value)) if isinstance(value, tuple) else value, len(self))


def _row(row: Any) -> tuple[Hashable, ...]:
    """In the order that `answers.js` reads. A percentage is an option's share of what the options get together."""
    weights = [math.exp(logprob - max(row.logprobs)) for logprob in row.logprobs] or row.probabilities
    percents = tuple(round(100 * weight / sum(weights)) for weight in weights if sum(weights))
    steps = tuple((model, runs_of_lines(prompt), reply) for model, prompt, reply in steps_of(row))
    asked = row.model, row.arm, row.scenario_id, row.policy, row.dose, row.rotation
    choice = row.choice if isinstance(row.choice, str) else None
    return *asked, choice, row.outcome, row.options, row.action_correct, row.action_stale, percents, steps
