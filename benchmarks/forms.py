"""What a `core` scenario costs in each form, through the runner as a study uses it. Run it on an idle machine.

Usage: python -m benchmarks.forms [MODEL] [SCENARIOS]
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.common import ARCHIVE, timed
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.local import LocalModel
from dangerband_core.generation.runner import Runner


def main(label: str = "SmolLM2-360M", scenarios: str = "6") -> None:
    (model := LocalModel(ARCHIVE, label)).start()
    seconds = {}
    for study in map(load_study, ("smollm", "confirm")):
        with tempfile.TemporaryDirectory() as scratch:
            runner = Runner(Archive(study, Path(scratch)), lambda *_: model, limit=int(scenarios))
            seconds[study.form] = timed(runner.run, "core", label)[0] / int(scenarios)
        print(f"{label}, {study.name}, {study.form}: {seconds[study.form]:.1f} s a scenario")
    print(f"cloze costs {seconds['cloze'] / seconds['listed']:.2f} of listed")


if __name__ == "__main__":
    main(*sys.argv[1:])
