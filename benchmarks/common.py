"""What the benchmarks share: the study's own models and prompts, and a clock."""

import tempfile
import time
from collections.abc import Callable
from itertools import groupby
from pathlib import Path
from typing import TypeVar

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import notes
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.ways import DecodingMode
from dangerband_core.generation.plan import trials, unanswered
from dangerband_core.generation.requests import Decoding, Frames, Identity, Request
from dangerband_core.generation.study_data import StudyData
from dangerband_core.paths import data_folder

T = TypeVar("T")
ARCHIVE = StudyData(load_study("smollm"), data_folder())
CORE = ARCHIVE.study.arms("core")[""]


def identity(label: str) -> Identity:
    found = ARCHIVE.identity(ARCHIVE.study.label(label))
    assert found
    return found


def requests_of(
    scenario: Scenario, frames: Frames, mode: DecodingMode, arm: Arm = CORE
) -> list[Request]:
    (way,) = ARCHIVE.study.ways(arm.model_copy(update={"decoding": mode}), 1)
    return [
        Request(
            prompt + scenario.answer_stem, Decoding(mode=mode, options=scenario.options(rotation))
        )
        if mode == "closed"
        else Request(prompt, Decoding(mode=mode, max_new_tokens=ARCHIVE.study.budgets.answer))
        for condition in arm.conditions()
        for rotation in scenario.rotations
        for prompt in [
            frames.render(child_turns(scenario, notes(scenario, condition, way), rotation, way))
        ]
    ]


def cloze_requests(label: str, n: int) -> list[list[Request]]:
    """Those of each of the first scenarios of `confirm`'s core."""
    with tempfile.TemporaryDirectory() as scratch:
        study_data, shipped = StudyData(load_study("confirm"), Path(scratch)), ARCHIVE.store(label)
        assert shipped
        study_data.open_for_writing(label, shipped.manifest.identity, shipped.manifest.frames)
        wanted = [
            trial for trial in trials(study_data, "core", lambda _: n) if trial.model == label
        ]
        scenarios = groupby(unanswered(study_data, wanted), key=lambda pair: pair[0].scenario.id)
        return [
            [missing.request for _, missing in group if missing.request] for _, group in scenarios
        ]


def timed(work: Callable[..., T], *arguments: object) -> tuple[float, T]:
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result
