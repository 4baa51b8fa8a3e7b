"""The way back from a number to the prompts and replies behind it."""

import json
import math
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.notebook.results import read_table
from dangerband_core.notebook.tables import readable_label
from dangerband_core.scoring.table import Tables
from dangerband_core.statistics.provenance import FIELDS, Behind, from_json


@lru_cache(maxsize=256)
def runs_of_lines(prompt: str) -> tuple[tuple[str, int], ...]:
    """Each line, and how many times in a row it stands. An endpoint's roles are written out."""
    lines = re.sub(r"\x1e(\w+)", r"\n[\1]", prompt).lstrip("\n").split("\n")
    return tuple((line, len(list(run))) for line, run in groupby(lines))


def steps_of(row: Any) -> list[tuple[str, str, str | None]]:
    """The model, prompt and reply of each request behind a row of answers. A reply that quotes a data set is None."""
    reply = row.choice if row.decoding != "free" else row.reply if isinstance(row.reply, str) else None
    steps = [
        *zip(row.step_models, row.step_prompts, row.step_replies, strict=True),
        (row.model_name, row.prompt, reply),
    ]
    return [(Path(model).name, prompt, reply) for model, prompt, reply in steps]


def transcript(row: Any, steps: slice = slice(None)) -> str:
    """Prompts as they were tokenized, except that a run of equal lines is counted and not repeated."""
    parts = []
    for model, prompt, reply in steps_of(row):
        lines = []
        for line, repeats in runs_of_lines(prompt):
            lines += [line] * repeats if repeats < 4 else [line, f"    [... {repeats} times in all]"]
        said = "(parsed when it was generated, and not kept)" if reply is None else reply
        parts.append("\n".join([*lines, f">>> {model} answers: {said}"]))
    if chances := row.probabilities or tuple(map(math.exp, row.logprobs)):
        parts[-1] += f"    (probabilities: {', '.join(map('{} {:.2f}'.format, row.options, chances))})"
    return "\n\n".join(parts[steps])


def show_answer(answers: pd.DataFrame, steps: slice = slice(None)) -> None:
    """Print the prompts and replies behind the first of these answers. `steps` picks among its requests."""
    print(f"{transcript(row := answers.iloc[0], steps)}\nOutcome: {row.outcome}" if len(answers) else "Not measured.")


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
    """Print the prompts and replies behind one cell of a notebook's table, for one of the cell's scenarios.

    `row` is a position, or the labels at the start of a measured row, such as "musique SmolLM3-3B".
    `scenario` is a position or an id.
    """
    tables = Tables(load_study(study), paths.data_folder(data))
    folder = Path(figures or paths.root() / "figures").expanduser() / tables.study.name
    behind, probe = find_cell(folder, paths.notebook_name(notebook), table, row, column)
    if probe:
        tables = Tables(load_study((own := paths.root() / probe) / "study.yaml"), own)
    ids = sorted(frozenset().union(*behind.scenarios.values()))
    if scenario not in (*ids, *range(len(ids))):
        raise DangerbandError(f"No scenario {scenario}: this cell has scenarios 0 to {len(ids) - 1}, such as {ids[0]}.")
    name = scenario if isinstance(scenario, str) else ids[scenario]
    print(f"Study {tables.study.name}. Scenario {ids.index(name)} of this cell's {len(ids)}: {name}")
    rotation = int(named[1]) if (named := re.fullmatch(r"rotation (\d+)", column)) else rotation
    stored = pd.concat(map(tables.stored, sorted({key[0] for key in behind.scenarios})))
    answers = tables.with_text(behind.select(stored[stored.scenario_id == name]))
    for dataset in answers.dataset[answers.task.str.startswith("<sha256:")].unique():
        print(f"The text of {dataset} is not stored. To see it, set {paths.DATA_SET_VARIABLES[dataset]}.")
    for (_, arm, model, policy, dose), rows in answers.groupby(FIELDS, sort=False):
        if rotation not in range(len(rows)):
            raise DangerbandError(f"No rotation {rotation}: this scenario has rotations 0 to {len(rows) - 1}.")
        title = ", ".join(filter(None, (model, arm, policy + f"@{dose}" * bool(dose))))
        print(f"\n=== {title}. Outcomes by rotation: {', '.join(rows.outcome)}\n{transcript(rows.iloc[rotation])}")


def _one_of(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in (known := list(known)):
        raise DangerbandError(f"No {kind} {name!r}. There are: {'; '.join(known) or 'none until you reproduce'}.")


def find_cell(folder: Path, notebook: str, table: str, row: str | int, column: str) -> tuple[Behind, str]:
    """The cell's answers, and the folder of the probe that holds them, if it is not the study."""
    _one_of("notebook", notebook, sorted(path.parent.name for path in folder.glob("*/answers")))
    _one_of("table", table, sorted(path.stem for path in (folder / notebook / "answers").glob("*.json")))
    saved = json.loads((folder / notebook / "answers" / f"{table}.json").read_bytes())
    shown = read_table(folder / notebook / f"{table}.csv")
    _one_of("column", column, shown.columns)
    if isinstance(row, str):
        words = [set(readable_label(" ".join(line)).split()) for line in shown.to_numpy()]
        found = [i for i, its in enumerate(words) if set(readable_label(row).split()) <= its]
        found = [i for i in found if f"{i}/{column}" in saved["numbers"]] or found
        if len(found) != 1:
            raise DangerbandError(f"{len(found)} rows of {table} match {row!r}. Give more labels, or a position.")
        row = found[0]
    if row not in range(len(shown)):
        raise DangerbandError(f"No row {row}: {table} has rows 0 to {len(shown) - 1}. Labels go in one string.")
    if not (behind := from_json(saved, f"{row}/{column}")).scenarios:
        raise NotMeasured("No stored answer is behind this cell: it is a label, or reported, simulated or unmeasured.")
    return behind, saved["folder"]
