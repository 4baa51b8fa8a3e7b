"""What stands behind each cell of a notebook's tables, and the way back from a cell to its transcripts."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.notebook.outputs import transcript
from dangerband_core.notebook.results import KEYS
from dangerband_core.scoring.table import answer_table
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study

Source = dict[str, Any]
"""A cell's `labels` (models, arms, data sets, policies), and perhaps its `metric`, `dose` and `sample`."""

POLICIES = {
    "capability": ["reset"],
    "benefit": ["reset", "selective"],
    "penalty": ["selective", "full"],
    "reliance": ["full"],
    "delta": ["reset", "full"],
    "rho": ["reset", "full"],
}
"""The policies that a metric compares, by the start of its name. Any other shows them all."""
POOLS = {
    "synthetic": ["aggregation", "counting"],
    "counting_strata": ["g4"],
    "hotpotqa_strata": ["real_strata", "hotpotqa"],
}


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


def show_transcript(
    notebook: str,
    table: str,
    row: str | int,
    column: str,
    *,
    scenario: int = 0,
    rotation: int = 0,
    study: str | Path = "smollm",
    data: str | Path | None = None,
    figures: str | Path | None = None,
) -> None:
    """Print the prompts and replies behind one cell of a notebook's table, for one of the cell's scenarios.

    `row` is a position, or the labels at the start of a measured row, such as "musique SmolLM3-3B".
    """
    files = {name: os.environ.get(f"DANGERBAND_{name.upper()}") for name in ("musique", "hotpotqa")}
    archive = Archive(load_study(study), paths.data_folder(data), {k: Path(v) for k, v in files.items() if v})
    folder = Path(figures or paths.root() / "figures") / archive.study.name
    source, sample = _find_cell(folder, re.sub(r"^\d+_", "", Path(notebook).stem), table, row, column)
    if source["folder"]:
        archive = Archive(load_study((own := paths.root() / source["folder"]) / "study.yaml"), own)
    answers = _answers_behind(archive, source, sample)
    ids = sorted(set(answers.scenario_id))
    if sample:
        ids = [ids[i] for i in sample if i < len(ids)] if isinstance(sample[0], int) else sorted({*ids} & {*sample})
    if not 0 <= scenario < len(ids):
        raise DangerbandError(f"No scenario {scenario}: this cell has scenarios 0 to {len(ids) - 1}.")
    print(f"Scenario {scenario} of this cell's {len(ids)}: {ids[scenario]}")
    shown = answers[answers.scenario_id == ids[scenario]]
    rotation = source.get("rotation", rotation)
    if rotation not in set(shown.rotation):
        raise DangerbandError(f"No rotation {rotation}: this scenario has rotations 0 to {shown.rotation.max()}.")
    for (model, arm, policy, dose), rows in shown.groupby(["model", "arm", "policy", "dose"], sort=False):
        (instance,) = rows[rows.rotation == rotation].itertuples()
        exchanges, frozen = instance.exchanges, instance.scenario
        if archive.real_data.has_text(frozen):
            exchanges = [e._replace(request=archive.real_data.reveal(e.request, frozen)) for e in exchanges]
        else:
            print(f"The text of {frozen.domain} is not stored. To see it, set DANGERBAND_{frozen.domain.upper()}.")
        title = ", ".join(filter(None, (model, arm, f"{policy}@{dose}" if dose else policy)))
        print(f"\n=== {title}. Outcomes by rotation: {', '.join(rows.outcome)}\n{transcript(exchanges)}")


def _one_of(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise DangerbandError(f"No {kind} {name!r}. There are: {'; '.join(known) or 'none until you reproduce'}.")


def _find_cell(folder: Path, notebook: str, table: str, row: str | int, column: str) -> tuple[Source, Sequence[Any]]:
    _one_of("notebook", notebook, sorted(path.parent.name for path in folder.glob("*/cells.json")))
    saved = json.loads((folder / notebook / "cells.json").read_bytes())
    _one_of("table", table, saved["tables"])
    shown = pd.read_csv(folder / notebook / f"{table}.csv", dtype=str, keep_default_na=False)
    _one_of("column", column, shown.columns)
    cells = saved["tables"][table]
    if isinstance(row, str):
        words = set(row.split())
        found = [i for i, line in enumerate(shown.to_numpy()) if words <= set(" ".join(line).split())]
        found = [i for i in found if cells[i]] or found
        if len(found) != 1:
            raise DangerbandError(f"{len(found)} rows of {table} match {row!r}. Give more labels, or a position.")
        row = found[0]
    if not 0 <= row < len(cells):
        raise DangerbandError(f"No row {row}: {table} has rows 0 to {len(cells) - 1}.")
    if column not in cells[row]:
        raise NotMeasured("No stored answer is behind this cell: it is a label, or reported, simulated or unmeasured.")
    source = {**cells[row][column], **saved["shared"]}
    return source, saved["samples"][source["sample"]] if "sample" in source else ()


def _answers_behind(archive: Archive, source: Source, sample: Sequence[Any]) -> pd.DataFrame:
    """From the first experiment that has the cell's scenarios and fits the most labels."""
    labels = {name for label in source["labels"] for name in (label, label.lower(), *POOLS.get(label, ()))}
    best, most = None, -1.0
    named = [
        name for name, arms in archive.study.experiments.items() if name in labels and any(a.n for a in arms.values())
    ]
    for experiment in dict.fromkeys([*source["experiments"], *named]):
        answers, fits = answer_table(archive, experiment, lambda arm: arm.planned(source.get("n") or arm.n)), 0.0
        if sample and isinstance(sample[0], str) and not answers.scenario_id.isin(sample).any():
            continue
        # An arm of a grid, such as `keep_last/stale/end`, is named by its parts.
        parts = {arm: len(labels & {arm, *arm.split("/")}) for arm in answers.arm.unique()}
        wanted = {"arm": [arm for arm in parts if parts[arm] == max(1, *parts.values())]}
        for field in ("arm", "model", "dataset"):
            if (matching := answers[field].isin(wanted.get(field, labels))).any():
                answers, fits = answers[matching], fits + 1
        if (fits := fits + (experiment in labels) / 2) > most:
            best, most = answers, fits
    assert best is not None
    metric = source.get("metric", "")
    policies = next((shown for start, shown in POLICIES.items() if metric.startswith(start)), None)
    if asked := labels & {"reset", "selective", "full"}:
        policies = [*asked, *["full"] * (metric == "lift")]
    best = best[best.policy.isin(policies)] if policies and best.policy.isin(policies).any() else best
    return best[best.dose.isin([0, source["dose"]])] if source.get("dose") in set(best.dose) else best
