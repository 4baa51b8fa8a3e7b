"""`dangerband run`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from dangerband_core.errors import Incomplete
from dangerband_core.generation.connect import connect
from dangerband_core.generation.runner import Runner
from dangerband_core.paths import writable
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Study

if TYPE_CHECKING:
    from dangerband_core.commands.cluster import Cluster


def run(
    archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None, cluster: "Cluster | None" = None
) -> None:
    study = archive.study
    writable(archive.data, "--data")
    label = study.label(model) if model else None
    # A misspelt name fails here, and not hours in.
    chosen = [experiment for experiment in experiments or study.experiments if _involves(study, experiment, label)]
    generated = cluster.run(archive, chosen, label, limit) if cluster else 0
    # After a cluster's work this pass asks nothing. It finishes the records, and finds what could not be run.
    archive = archive.reopened()
    runner, waiting = Runner(archive, connect, limit), {}
    for experiment in chosen:
        try:
            runner.run(experiment, label)
        except Incomplete as error:  # it waits for another model or a data set, and the rest need not
            waiting[experiment] = error
    print(f"Generated {generated + runner.generated:,} answers.")
    if waiting:
        raise Incomplete(" ".join(f"{experiment} is not done. {error}" for experiment, error in waiting.items()))


def _involves(study: Study, experiment: str, label: str | None) -> bool:
    for arm in study.arms(experiment).values():
        on_ladder = study.rungs if not arm.models or arm.needs_control else []
        if label is None or label in (*arm.models, *on_ladder, arm.parent):
            return True
    return False
