"""The way back from a cell of a notebook's table to its transcripts."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.notebook.outputs import transcript
from dangerband_core.notebook.sources import Source
from dangerband_core.scoring.table import answer_table
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study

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
    files = {name: os.environ.get(variable) for name, variable in paths.DATA_SET_VARIABLES.items()}
    archive = Archive(load_study(study), paths.data_folder(data), {k: Path(v) for k, v in files.items() if v})
    folder = Path(figures or paths.root() / "figures") / archive.study.name
    source = find_cell(folder, paths.notebook_name(notebook), table, row, column)
    if source["folder"]:
        archive = Archive(load_study((own := paths.root() / source["folder"]) / "study.yaml"), own)
    answers = answers_behind(archive, source)
    ids = sorted(set(answers.scenario_id))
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
            print(
                f"The text of {frozen.domain} is not stored. To see it, set {paths.DATA_SET_VARIABLES[frozen.domain]}."
            )
        title = ", ".join(filter(None, (model, arm, f"{policy}@{dose}" if dose else policy)))
        print(f"\n=== {title}. Outcomes by rotation: {', '.join(rows.outcome)}\n{transcript(exchanges)}")


def _one_of(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise DangerbandError(f"No {kind} {name!r}. There are: {'; '.join(known) or 'none until you reproduce'}.")


def find_cell(folder: Path, notebook: str, table: str, row: str | int, column: str) -> Source:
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
    if row not in range(len(cells)):
        raise DangerbandError(f"No row {row}: {table} has rows 0 to {len(cells) - 1}. Labels go in one string.")
    if column not in cells[row]:
        raise NotMeasured("No stored answer is behind this cell: it is a label, or reported, simulated or unmeasured.")
    if quoted := (source := cells[row][column]).pop("notebook", None):
        saved = json.loads((folder / quoted / "cells.json").read_bytes())
        there = (cell for lines in saved["tables"].values() for line in lines for cell in line.values())
        source = next((cell for cell in there if source.items() <= cell.items()), source)
    return {**source, **saved["shared"], "sample": saved["samples"][source["sample"]] if "sample" in source else []}


def answers_behind(archive: Archive, source: Source) -> pd.DataFrame:
    """The instances of a cell's models, arms, policies, dose and scenarios."""
    labels = {name for label in source["labels"] for name in (label, label.lower(), *POOLS.get(label, ()))}
    answers, metric, sample = _best_fit(archive, source, labels), source.get("metric", ""), source["sample"]
    policies = next((shown for start, shown in POLICIES.items() if metric.startswith(start)), [])
    if asked := labels & {"reset", "selective", "full"}:
        policies = [*asked, *["full"] * (metric == "lift")]
    if answers.policy.isin(policies).any():
        answers = answers[answers.policy.isin(policies)]
    if source.get("dose") in set(answers.dose) - {0}:  # a number with no dose may pool several
        answers = answers[answers.dose.isin([0, source["dose"]])]
    if sample and isinstance(sample[0], int):
        ids = sorted(set(answers.scenario_id))
        sample = [ids[i] for i in sample if i < len(ids)]
    return answers[answers.scenario_id.isin(sample)] if sample else answers


def _best_fit(archive: Archive, source: Source, labels: set[str]) -> pd.DataFrame:
    """The rows with these labels, in the first experiment that has the cell's scenarios and fits the most of them.

    A table names its rows as the paper does, so a label may be an experiment, an arm, a model or none of those.
    """
    best, most, sample = None, -1.0, source["sample"]
    named = [
        name for name, arms in archive.study.experiments.items() if name in labels and any(a.n for a in arms.values())
    ]
    for experiment in dict.fromkeys([*source["experiments"], *named]):
        answers, fits = answer_table(archive, experiment, lambda arm: arm.planned(source.get("n") or arm.n)), 0.0
        if sample and isinstance(sample[0], str) and not answers.scenario_id.isin(sample).any():
            continue
        # An arm of a grid, such as `keep_last/stale/end`, is named by its parts, one or more to a label.
        pieces = {piece for label in labels for piece in (label, *label.split("/"))}
        parts = {arm: len(pieces & {arm, *arm.split("/")}) for arm in answers.arm.unique()}
        if "full" in labels and not any(parts.values()):  # among curators, Full is `none` in every layout
            parts = {arm: arm.startswith("none/") for arm in parts}
        wanted = {"arm": [arm for arm in parts if parts[arm] == max(1, *parts.values())]}
        if not wanted["arm"]:  # of the arms that share a scenario, the first is the plain one
            answers = answers[answers.arm == answers.groupby("scenario_id").arm.transform("first")]
        for field in ("arm", "model", "dataset"):
            if (matching := answers[field].isin(wanted.get(field, labels))).any():
                answers, fits = answers[matching], fits + 1
        if (fits := fits + (experiment in labels) / 2) > most:
            best, most = answers, fits
    assert best is not None
    return best
