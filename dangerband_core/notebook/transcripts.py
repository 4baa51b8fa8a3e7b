"""The way back from a number to the prompts and replies behind it."""

import json
import math
import os
import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.plan import answered, trials
from dangerband_core.results import read_table
from dangerband_core.scoring.behind import Behind, from_json
from dangerband_core.scoring.parse import answer_row
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm, load_study
from dangerband_core.trials import Exchange


@lru_cache(maxsize=256)
def runs_of_lines(prompt: str) -> tuple[tuple[str, int], ...]:
    """Each line, and how many times in a row it stands. An endpoint's roles are written out."""
    lines = re.sub(r"\x1e(\w+)", r"\n[\1]", prompt).lstrip("\n").split("\n")
    return tuple((line, len(list(run))) for line, run in groupby(lines))


def transcript(exchanges: Sequence[Exchange]) -> str:
    """Prompts as they were tokenized, except that a run of equal lines is counted and not repeated."""
    parts = []
    for identity, request, answer in exchanges:
        lines = []
        for line, repeats in runs_of_lines(request.prompt):
            lines += [line] * repeats if repeats < 4 else [line, f"    [... {repeats} times in all]"]
        reply = answer.reply
        if reply is None and answer.choice is None:
            reply = "(parsed when it was generated, and not kept)"
        elif answer.choice is not None:
            options, probabilities = request.decoding.options, answer.probabilities or map(math.exp, answer.logprobs)
            chances = ", ".join(f"{o} {p:.2f}" for o, p in zip(options, probabilities, strict=True))
            reply = f"{options[answer.choice]}    (probabilities: {chances})"
        parts.append("\n".join([*lines, f">>> {Path(identity.model).name} answers: {reply}"]))
    return "\n\n".join(parts)


def show_answer(answers: pd.DataFrame, steps: slice = slice(None)) -> None:
    """Print the prompts and replies behind the first of these answers. `steps` picks among its requests."""
    if answers.empty or not (row := answers.iloc[0]).exchanges:
        print("Not measured.")
    else:
        print(f"{transcript(row.exchanges[steps])}\nOutcome: {row.outcome}")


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
    files = {name: os.environ.get(variable) for name, variable in paths.DATA_SET_VARIABLES.items()}
    archive = Archive(load_study(study), paths.data_folder(data), {k: Path(v) for k, v in files.items() if v})
    folder = Path(figures or paths.root() / "figures").expanduser() / archive.study.name
    behind, probe = find_cell(folder, paths.notebook_name(notebook), table, row, column)
    if probe:
        archive = Archive(load_study((own := paths.root() / probe) / "study.yaml"), own)
    ids = sorted({key[-1] for key in behind})
    if scenario not in (*ids, *range(len(ids))):
        raise DangerbandError(f"No scenario {scenario}: this cell has scenarios 0 to {len(ids) - 1}, such as {ids[0]}.")
    name = scenario if isinstance(scenario, str) else ids[scenario]
    print(f"Study {archive.study.name}. Scenario {ids.index(name)} of this cell's {len(ids)}: {name}")
    rotation = int(named[1]) if (named := re.fullmatch(r"rotation (\d+)", column)) else rotation
    for experiment in sorted({key[0] for key in behind}):
        keys = {key[1:] for key in behind if (key[0], key[-1]) == (experiment, name)}
        planned = trials(archive, experiment, Arm.planned, so_far=True) if keys else []
        wanted = [t for t in planned if (t.arm, t.model, t.condition.policy, t.condition.dose, t.scenario.id) in keys]
        for (model, arm, frozen, condition), group in groupby(answered(archive, wanted), lambda pair: pair[0][:4]):
            if rotation not in range(len(rotations := list(group))):
                raise DangerbandError(f"No rotation {rotation}: this scenario has rotations 0 to {len(rotations) - 1}.")
            exchanges = rotations[rotation][1]
            if archive.real_data.has_text(frozen):
                exchanges = [e._replace(request=archive.real_data.reveal(e.request, frozen)) for e in exchanges]
            else:
                variable = paths.DATA_SET_VARIABLES[frozen.domain]
                print(f"The text of {frozen.domain} is not stored. To see it, set {variable}.")
            title = ", ".join(
                filter(None, (model, arm, condition.policy + f"@{condition.dose}" * bool(condition.dose)))
            )
            outcomes = ", ".join(answer_row(trial, chain[-1].answer)["outcome"] for trial, chain in rotations)
            print(f"\n=== {title}. Outcomes by rotation: {outcomes}\n{transcript(exchanges)}")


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
        found = [i for i, line in enumerate(shown.to_numpy()) if set(row.split()) <= set(" ".join(line).split())]
        found = [i for i in found if f"{i}/{column}" in saved["numbers"]] or found
        if len(found) != 1:
            raise DangerbandError(f"{len(found)} rows of {table} match {row!r}. Give more labels, or a position.")
        row = found[0]
    if row not in range(len(shown)):
        raise DangerbandError(f"No row {row}: {table} has rows 0 to {len(shown) - 1}. Labels go in one string.")
    if not (behind := from_json(saved, f"{row}/{column}")):
        raise NotMeasured("No stored answer is behind this cell: it is a label, or reported, simulated or unmeasured.")
    return behind, saved["folder"]
