"""`dangerband run`."""

from collections.abc import Sequence

from dangerband_core.generation.runner import Runner
from dangerband_core.storage.archive import Archive


def run(archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None) -> None:
    study = archive.study
    label = study.label(model) if model else None
    for experiment in experiments:
        study.arms(experiment)  # a misspelt name fails now, not hours in
    runner = Runner(archive, limit)
    for experiment in experiments or study.experiments:
        runner.run(experiment, label)
    print(f"Generated {runner.generated:,} answers.")
