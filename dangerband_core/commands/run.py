"""`dangerband run`."""

from collections.abc import Sequence

from dangerband_core.commands.connect import connect
from dangerband_core.errors import Incomplete
from dangerband_core.generation.runner import Runner
from dangerband_core.storage.archive import Archive
from dangerband_core.study import CONTROL, Study


def run(archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None) -> None:
    study = archive.study
    label = study.label(model) if model else None
    # A misspelt name fails here, and not hours in.
    chosen = [experiment for experiment in experiments or study.experiments if _involves(study, experiment, label)]
    runner, waiting = Runner(archive, connect, limit), {}
    for experiment in chosen:
        try:
            runner.run(experiment, label)
        except Incomplete as error:  # it waits for another model or a data set, and the rest need not
            waiting[experiment] = error
    print(f"Generated {runner.generated:,} answers.")
    if waiting:
        raise Incomplete(" ".join(f"{experiment} is not done. {error}" for experiment, error in waiting.items()))


def _involves(study: Study, experiment: str, label: str | None) -> bool:
    for arm in study.arms(experiment).values():
        on_ladder = study.rungs if not arm.models or CONTROL in arm.models else []
        if label is None or label in (*arm.models, *on_ladder, arm.parent):
            return True
    return False
