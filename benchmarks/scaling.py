"""The time of the commands, and how the analysis grows with the number of answers.

Usage: python -m benchmarks.scaling

The stores here hold made-up answers in a temporary folder, as only their number matters.
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from multiprocessing import get_context
from pathlib import Path

from benchmarks.common import ARCHIVE, timed
from dangerband_core import bootstrap, load_answers, rate
from dangerband_core.benchmark.arms import Arm
from dangerband_core.generation.backend import connect
from dangerband_core.generation.plan import trials, unanswered
from dangerband_core.generation.requests import Answer
from dangerband_core.generation.runner import Runner
from dangerband_core.generation.study_data import StudyData
from dangerband_core.scoring.table import AnswerTables

SCENARIOS = 520
"""Of `core`, for four models: 66,560 answers, about as many as the whole shipped study has."""


def archive_of(n: int, data: Path) -> StudyData:
    core = ARCHIVE.study.arms("core")[""].model_copy(update={"n": n, "size": n})
    return StudyData(ARCHIVE.study.model_copy(update={"experiments": {"core": {"": core}}}), data)


def fill(n: int, data: Path) -> None:
    study_data, stores = archive_of(n, data), {}
    for label in study_data.study.rungs:
        shipped = ARCHIVE.store(label)
        assert shipped
        stores[label] = study_data.open_for_writing(
            label, shipped.manifest.identity, shipped.manifest.frames
        )
    answers: dict[str, dict[str, Answer]] = {label: {} for label in stores}
    for _, missing in unanswered(study_data, trials(study_data, "core", Arm.planned)):
        assert missing.request
        key = missing.request.key(stores[missing.model].manifest.identity)
        answers[missing.model][key] = Answer(choice=int(key, 16) % 4, probabilities=(0.25,) * 4)
    for label, store in stores.items():
        store.append("core", answers[label], {"engine": "made up"})


def resume(n: int, data: Path) -> str:
    return f"resume {timed(Runner(archive_of(n, data), connect).run, 'core')[0]:.1f} s"


def build(n: int, data: Path) -> str:
    seconds, columns = timed(AnswerTables(archive_of(n, data).study, data).columns, "core")
    return f"{len(next(iter(columns))[1]):,} answers, build {seconds:.1f} s"


def load(n: int, data: Path) -> str:
    study = archive_of(n, data).study
    loading = min(timed(AnswerTables(study, data).answers, "core")[0] for _ in range(3))
    answers = AnswerTables(study, data).answers("core")
    delta = rate(answers, "correct", "full").sub(rate(answers, "correct", "reset"), level="model")
    return (
        f"load {loading:.2f} s, bootstrap"
        f" {timed(lambda: bootstrap(delta).simultaneous(by='model'))[0]:.2f} s"
    )


def measure(step: Callable[[int, Path], str | None], n: int, data: Path) -> None:
    if said := step(n, data):
        print(
            f"{said}; peak"
            f" {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB",
            flush=True,
        )


def main() -> None:
    def command(*arguments: object) -> float:
        program = Path(sys.executable).with_name("dangerband")
        return timed(
            lambda: subprocess.run([program, *map(str, arguments)], check=True, capture_output=True)
        )[0]

    with tempfile.TemporaryDirectory() as scratch:
        print(f"dangerband --help: {sorted(command('--help') for _ in range(5))[2]:.2f} s")
        print(
            f"dangerband reproduce: {command('reproduce', '--into', Path(scratch, 'copy')):.0f} s",
            flush=True,
        )
        warm = sorted(timed(load_answers, "confirm", "core")[0] for _ in range(6))[2]
        print(f'load_answers("confirm", "core"), warm: {warm:.2f} s')
        for n in (SCENARIOS, 10 * SCENARIOS):
            # Each in a fresh process, so that its peak memory is its own.
            for step in (fill, build, load, resume):
                process = get_context("spawn").Process(
                    target=measure, args=(step, n, Path(scratch, str(n)))
                )
                process.start()
                process.join()


if __name__ == "__main__":
    main()
