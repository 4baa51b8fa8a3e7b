"""The way back from a number to the prompts and replies behind it."""

import json
import math
import re
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.files import matching
from dangerband_core.notebook.results import read_table
from dangerband_core.notebook.tables import readable_label
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.statistics.provenance import FIELDS, AnswerSet, from_json


@lru_cache(maxsize=256)
def runs_of_lines(prompt: str) -> tuple[tuple[str, int], ...]:
    """Each line, and how many times in a row it stands. An endpoint's roles are written out."""
    lines = re.sub(r"\x1e(\w+)", r"\n[\1]", prompt).lstrip("\n").split("\n")
    return tuple((line, len(list(run))) for line, run in groupby(lines))


def steps_of(row: Any) -> list[tuple[str, str, str | None]]:
    """The model, prompt and reply of each request behind a row of answers.

    A free reply that might quote a data set was not kept, and is None.
    """
    reply = row.reply if row.decoding == "free" else row.choice
    steps = list(zip(row.step_models, row.step_prompts, row.step_replies, strict=True))
    steps.append((row.model_name, row.prompt, reply if isinstance(reply, str) else None))
    return [(Path(model).name, prompt, reply) for model, prompt, reply in steps]


def transcript(row: Any, steps: slice = slice(None)) -> str:
    """A row's prompts as they were tokenized, and the replies. Repeated lines are counted."""
    parts = []
    for model, prompt, reply in steps_of(row):
        lines = []
        for line, repeats in runs_of_lines(prompt):
            lines += (
                [line] * repeats if repeats < 4 else [line, f"    [... {repeats} times in all]"]
            )
        said = "(parsed when it was generated, and not kept)" if reply is None else reply
        parts.append("\n".join([*lines, f">>> {model} answers: {said}"]))
    chances = row.probabilities or [math.exp(logprob) for logprob in row.logprobs]
    if chances:
        listed = (f"{option} {p:.2f}" for option, p in zip(row.options, chances, strict=True))
        parts[-1] += f"    (probabilities: {', '.join(listed)})"
    return "\n\n".join(parts[steps])


def show_answer(answers: pd.DataFrame, steps: slice = slice(None)) -> None:
    """Print the transcript of the first of these answers. `steps` picks among its requests."""
    if answers.empty:
        print("Not measured.")
        return
    row = answers.iloc[0]
    print(f"{transcript(row, steps)}\nOutcome: {row.outcome}")


def show_transcript(
    notebook: str,
    table: str,
    row: str | int,
    column: str,
    *,
    scenario: int | str = 0,
    rotation: int = 0,
    study: str | Path = paths.DEFAULT_STUDY,
    data: str | Path | None = None,
    figures: str | Path | None = None,
) -> None:
    """Print the prompts and replies behind a cell of a notebook's table, for one scenario.

    `row` is a position, or the labels at the start of a measured row, such as "musique SmolLM3-3B".
    `scenario` is a position or an id.
    """
    tables = AnswerTables(load_study(study), paths.data_folder(data))
    folder = Path(figures or paths.root() / "figures").expanduser() / tables.study.name
    behind, probe = find_cell(folder, paths.notebook_name(notebook), table, row, column)
    if probe:
        probes_folder = paths.root() / probe
        tables = AnswerTables(load_study(probes_folder / "study.yaml"), probes_folder)

    ids = sorted(frozenset().union(*behind.scenarios.values()))
    if scenario not in (*ids, *range(len(ids))):
        raise DangerbandError(
            f"No scenario {scenario}: this cell has scenarios 0 to {len(ids) - 1}, such as"
            f" {ids[0]}."
        )
    name = scenario if isinstance(scenario, str) else ids[scenario]
    print(
        f"Study {tables.study.name}. Scenario {ids.index(name)} of this cell's {len(ids)}: {name}"
    )

    experiments = sorted({experiment for experiment, *_ in behind.scenarios})
    stored = pd.concat(map(tables.stored, experiments))
    answers = tables.with_text(behind.select(stored[stored.scenario_id == name]))
    for dataset in answers.dataset[answers.task.str.startswith("<sha256:")].unique():
        print(
            f"The text of {dataset} is not stored. To see it, set"
            f" {paths.DATA_SET_VARIABLES[dataset]}."
        )
    columns_rotation = re.fullmatch(r"rotation (\d+)", column)
    _print_conditions(answers, int(columns_rotation[1]) if columns_rotation else rotation)


def _print_conditions(answers: pd.DataFrame, rotation: int) -> None:
    """Print one scenario's transcript under each condition."""
    for (_, arm, model, policy, dose), rows in answers.groupby(FIELDS, sort=False):
        if rotation not in range(len(rows)):
            raise DangerbandError(
                f"No rotation {rotation}: this scenario has rotations 0 to {len(rows) - 1}."
            )
        title = ", ".join(filter(None, (model, arm, f"{policy}@{dose}" if dose else policy)))
        print(f"\n=== {title}. Outcomes by rotation: {', '.join(rows.outcome)}")
        print(transcript(rows.iloc[rotation]))


def find_cell(
    folder: Path, notebook: str, table: str, row: str | int, column: str
) -> tuple[AnswerSet, str]:
    """A cell's answers, and the folder of the probe that holds them, if it is not the study."""
    _check_known("notebook", notebook, [path.parent.name for path in matching(folder, "*/answers")])
    folder /= notebook
    _check_known("table", table, [path.stem for path in matching(folder, "answers/*.json")])
    saved = json.loads((folder / "answers" / f"{table}.json").read_bytes())
    shown = read_table(folder / f"{table}.csv")
    _check_known("column", column, list(shown.columns))
    if isinstance(row, str):
        labeled = _rows_labeled(row, shown)
        measured = [number for number in labeled if f"{number}/{column}" in saved["numbers"]]
        found = measured or labeled
        if len(found) != 1:
            raise DangerbandError(
                f"{len(found)} rows of {table} match {row!r}. Give more labels, or a position."
            )
        row = found[0]
    if row not in range(len(shown)):
        raise DangerbandError(
            f"No row {row}: {table} has rows 0 to {len(shown) - 1}. Labels go in one string."
        )
    behind = from_json(saved, f"{row}/{column}")
    if not behind.scenarios:
        raise NotMeasured(
            "No stored answer is behind this cell: it is a label, or reported, simulated or"
            " unmeasured."
        )
    return behind, saved["folder"]


def _rows_labeled(labels: str, table: pd.DataFrame) -> list[int]:
    """The positions of the rows that have all of these words."""
    wanted = set(readable_label(labels).split())
    lines = (readable_label(" ".join(cells)) for cells in table.to_numpy())
    return [number for number, line in enumerate(lines) if wanted <= set(line.split())]


def _check_known(kind: str, name: str, known: list[str]) -> None:
    if name not in known:
        raise DangerbandError(
            f"No {kind} {name!r}. There are: {'; '.join(known) or 'none until you reproduce'}."
        )
