"""`dangerband export`."""

import json
import sys

from dangerband_core.errors import Incomplete
from dangerband_core.plan import run_command, stored
from dangerband_core.scoring.parse import answer_row
from dangerband_core.storage.archive import Archive


def export(archive: Archive, experiment: str, model: str | None, prompts: bool) -> None:
    label = archive.study.label(model) if model else None
    found = [(trial, exchanges) for trial, exchanges in stored(archive, experiment) if label in (None, trial.model)]
    if not found:
        raise Incomplete(f"No such answers are stored. To generate them: {run_command(archive, experiment)}")
    real_data = archive.real_data
    # Prompts without their text would be of no use, so there a missing file is an error.
    shown = {t.scenario.id: t.scenario for t, _ in found if prompts or real_data.has_text(t.scenario)}
    originals = {name: real_data.original(scenario) for name, scenario in shown.items()}
    for dataset in sorted({trial.scenario.domain for trial, _ in found if trial.scenario.id not in shown}):
        print(
            f"The options of {dataset} are shown as hashes. For their text, add --{dataset} FILE.",
            file=sys.stderr,
        )
    for trial, (*_, (identity, request, answer)) in found:
        scenario = originals.get(trial.scenario.id, trial.scenario)
        row = {"study": archive.study.name, **identity.as_json()}
        row |= answer_row(trial._replace(scenario=scenario), answer)
        row["decoding"] = request.decoding.mode
        if prompts:
            row["prompt"] = real_data.reveal(request, trial.scenario).prompt
        print(json.dumps(row))
