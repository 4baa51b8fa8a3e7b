"""Dry runs: what is still to be asked and downloaded. No model is loaded, and nothing is stored."""

from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from dangerband_core.benchmark.arms import Arm, Model
from dangerband_core.benchmark.multihop import LEVELS as DATA_SETS
from dangerband_core.errors import Incomplete
from dangerband_core.generation.plan import control_model, trials, unanswered
from dangerband_core.generation.requests import CHARACTERS_PER_TOKEN, SERVED_FRAMES, Identity
from dangerband_core.generation.study_data import StudyData

USUAL_OPTIONS = 4
"""How many options a data set's question is taken to have, until its record is chosen."""


class _Missing(NamedTuple):
    """A prompt that has no answer yet."""

    experiment: str
    model: str
    identity: Hashable
    """What tells it from any other prompt of that model."""
    tokens: float
    """An estimate, or NaN where its text is not at hand."""
    reply_tokens: int = 0


def missing_prompts(
    study_data: StudyData, experiments: Sequence[str], limit: int | None
) -> pd.DataFrame:
    """A row for each prompt that these experiments still lack, with the columns of `_Missing`."""
    with TemporaryDirectory() as scratch:
        rows = list(_missing(study_data.for_counting(Path(scratch)), experiments, limit))
    # Experiments share answers, and the first to need one pays for it.
    return pd.DataFrame(rows, columns=_Missing._fields).drop_duplicates(["model", "identity"])


def print_estimate(
    study_data: StudyData, experiments: Sequence[str], model: str | None, limit: int | None
) -> None:
    """Print the prompts, tokens and gigabytes that `run` would take."""
    study = study_data.study
    labels = [study.label(model)] if model else list(study.models)
    missing = missing_prompts(study_data, experiments or list(study.experiments), limit)
    missing = missing[missing.model.isin(labels)]
    print(f"Study {study.name}. Tokens are estimated, at {CHARACTERS_PER_TOKEN} characters each.")
    if missing.empty:
        print("Nothing is missing.")
        return

    def totals(by: list[str]) -> pd.DataFrame:
        groups = missing.groupby(by, sort=False).tokens
        return groups.agg(prompts="size", tokens="sum").map("{:,.0f}".format).reset_index()

    by_model = totals(["model"])
    by_model["GB to download"] = [_gigabytes(study.models[label]) for label in by_model.model]
    print(totals(["experiment", "model"]).to_string(index=False), end="\n\n")
    print(by_model.to_string(index=False))
    print(f"In all: {len(missing):,} prompts, and about {missing.tokens.sum():,.0f} tokens.")
    unknown = missing.tokens.isna().sum()
    if unknown:
        print(f"The tokens of {unknown:,} prompts are left out, since their text is not at hand.")


def _missing(
    study_data: StudyData, experiments: Sequence[str], limit: int | None
) -> Iterator[_Missing]:
    study = study_data.study
    _stand_in_for_new_models(study_data)
    try:
        control = control_model(study_data) if "core" in study.experiments else ""
    except Incomplete:
        control = study.rungs[(len(study.rungs) - 1) // 2]
    for experiment in experiments:
        size = partial(Arm.planned, limit=limit)
        wanted = trials(study_data, experiment, size, so_far=True, control=control)
        for trial, lacking in unanswered(study_data, wanted):
            instance = trial.scenario.id, trial.condition, trial.rotation
            request = lacking.request
            if request is None:  # a framework or a curator has yet to deliver its text
                yield _Missing(experiment, lacking.model, instance, float("nan"))
                continue
            tokens = float("nan")
            if study_data.real_data.has_text(trial.scenario):
                prompt = study_data.real_data.reveal(request, trial.scenario).prompt
                tokens = len(prompt) / CHARACTERS_PER_TOKEN
            yield _Missing(
                experiment, lacking.model, request, tokens, request.decoding.max_new_tokens
            )
            # The child's prompt waits for this note, pick or thought, and is taken to be as long.
            if not lacking.is_action:
                yield _Missing(experiment, trial.model, instance, tokens)
        for arm in study.arms(experiment).values():
            yield from _of_unchosen_records(study_data, experiment, arm, size(arm), control)


def _stand_in_for_new_models(study_data: StudyData) -> None:
    """Give each model that has no answers yet a plain chat markup, so that prompts can be built."""
    frames = SERVED_FRAMES.model_copy(update={"thinking": ("", "", "?")})
    for label, model in study_data.study.models.items():
        if study_data.manifest(label) is None:
            unknown = Identity(model=model.name, revision="0" * 40, dtype=study_data.study.dtype)
            study_data.open_for_writing(label, study_data.identity(label) or unknown, frames)


def _of_unchosen_records(
    study_data: StudyData, experiment: str, arm: Arm, n: int, control: str
) -> Iterator[_Missing]:
    """The prompts of an arm's scenarios that a run would first choose from a data set."""
    study = study_data.study
    for slot, way in zip(study.slots(arm, n), study.ways(arm, n), strict=True):
        if slot.task in DATA_SETS and not study_data.real_data.can_fill(slot):
            models = [model for model in study.children(arm, control) if study.can_ask(model, way)]
            rotations = range(USUAL_OPTIONS if way.rotates else 1)
            for model, condition, rotation in product(models, arm.conditions(), rotations):
                yield _Missing(experiment, model, (slot.id, condition, rotation), float("nan"))


def _gigabytes(model: Model) -> str:
    """The size of a model's weights that are not on this machine yet."""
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
