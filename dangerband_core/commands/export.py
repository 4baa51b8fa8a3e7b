"""`dangerband export`."""

import json

from dangerband_core.plan import Incomplete, answered, run_command, trials
from dangerband_core.scoring.parse import answer_row
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm


def export(archive: Archive, experiment: str, model: str | None, prompts: bool) -> None:
    label = archive.study.label(model) if model else None
    wanted = [trial for trial in trials(archive, experiment, Arm.planned) if label in (None, trial.model)]
    found = list(answered(archive, wanted))
    if not found:
        raise Incomplete(f"No such answers are stored. To generate them: {run_command(archive, experiment)}")
    for trial, (*_, (identity, request, answer)) in found:
        row = {**identity.as_json(), **answer_row(trial, answer), "decoding": request.decoding.mode}
        print(json.dumps({**row, "prompt": request.prompt} if prompts else row))
