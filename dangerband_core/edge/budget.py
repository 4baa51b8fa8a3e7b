"""`dangerband run --dry-run`: what is still to be asked and downloaded. It loads no model and stores nothing."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from dangerband_core.benchmark.arms import Arm, Model
from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.plan import control_model, trials, unanswered
from dangerband_core.generation.requests import CHARACTERS_PER_TOKEN, SERVED_FRAMES, Identity
from dangerband_core.generation.trials import Trial


def budget(archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None) -> None:
    study = archive.study
    label, chosen = study.label(model) if model else None, {name: study.arms(name) for name in experiments}
    with TemporaryDirectory() as scratch:
        asked = pd.DataFrame(
            _prompts(archive.reopened(Path(scratch)), list(chosen or study.experiments), limit),
            columns=["experiment", "model", "request", "tokens"],
        )
    # Experiments share answers, and the first to need one pays for it.
    asked = asked[asked.model.isin([label] if label else study.models)].drop_duplicates(["model", "request"])
    print(f"Study {study.name}. Tokens are estimated, at {CHARACTERS_PER_TOKEN} characters each.")
    if asked.empty:
        return print("Nothing is missing.")
    each, models = (
        asked.groupby(by, sort=False).tokens.agg(prompts="size", tokens="sum").map("{:,.0f}".format)
        for by in (["experiment", "model"], ["model"])
    )
    models["GB to download"] = [_gigabytes(study.models[name]) for name in models.index]
    print(*(table.reset_index().to_string(index=False) for table in (each, models)), sep="\n\n")
    print(f"In all: {len(asked):,} prompts, and about {asked.tokens.sum():,.0f} tokens.")


def _prompts(archive: Archive, experiments: Sequence[str], limit: int | None) -> Iterator[tuple[Any, ...]]:
    study = archive.study
    for label, model in study.models.items():
        if archive.manifest(label) is None:  # its markup is not known yet, so a plain one stands in
            identity = archive.identity(label) or Identity(model=model.name, revision="0" * 40, dtype=study.dtype)
            archive.open_for_writing(label, identity, SERVED_FRAMES.model_copy(update={"thinking": ("", "", "?")}))
    try:
        control = control_model(archive) if "core" in study.experiments else ""
    except Incomplete:
        control = study.rungs[(len(study.rungs) - 1) // 2]
    for experiment in experiments:
        try:
            wanted = trials(archive, experiment, partial(Arm.planned, limit=limit), control=control)
            for trial, missing in unanswered(archive, wanted):
                request = missing.request and archive.real_data.reveal(missing.request, trial.scenario)
                tokens = len(request.prompt) / CHARACTERS_PER_TOKEN if request else 0
                own = trial.scenario.id, trial.condition, trial.rotation
                yield experiment, missing.model, hash(request or own), tokens
                # The child's prompt may wait for a note, a pick or a thought. It is taken to be as long as that one's.
                if request and _waits(trial):
                    yield experiment, trial.model, hash(own), tokens
        except DangerbandError as error:
            notice(f"{experiment} is not counted. {error}")


def _waits(trial: Trial) -> bool:
    its = trial.condition
    return its.thinking or bool(its.parent and its.policy != "reset") or (its.curator, its.policy) == ("model", "full")


def _gigabytes(model: Model) -> str:
    if model.endpoint or Path(model.name).is_absolute():
        return "0.0"
    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import DryRunError, HfHubHTTPError
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    try:
        weights = snapshot_download(
            model.name, revision=model.revision, allow_patterns="model*.safetensors", dry_run=True
        )
    except (DryRunError, HfHubHTTPError):
        return "no access"
    return f"{sum(file.file_size or 0 for file in weights if file.will_download) / 1e9:.1f}"
