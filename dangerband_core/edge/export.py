"""`dangerband export`."""

import json
from collections.abc import Mapping
from pathlib import Path

from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.scoring.table import Tables

FIELDS = (
    "study experiment model revision dtype decoding dataset scenario_id arm policy dose rotation form template options "
    "action_correct action_stale choice outcome agreed probabilities logprobs log_odds reply truncated fault key"
)


def export(tables: Tables, experiment: str, model: str | None, prompts: bool, files: Mapping[str, Path | None]) -> None:
    answers = tables.stored(experiment)
    if (answers := answers[answers.model == tables.study.label(model)] if model else answers).empty:
        raise Incomplete(f"No such answers are stored. To generate them: {tables.command(experiment)}")
    answers = tables.with_text(answers, files)
    for dataset in sorted(set(answers.dataset) & {name for name, file in files.items() if not file}):
        if prompts:  # without their text they would be of no use
            raise DangerbandError(f"The text of {dataset} is not stored. Give its dev set with --{dataset} FILE.")
        notice(f"The options of {dataset} are shown as hashes. For their text, add --{dataset} FILE.")
    rows = answers.assign(model=answers.model_name)[FIELDS.split() + ["prompt"] * prompts].astype(object)
    for row in rows.where(rows.notna(), None).to_dict("records"):
        print(json.dumps(row))
