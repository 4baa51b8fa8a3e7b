"""`dangerband run`."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from dangerband_core.errors import Incomplete
from dangerband_core.frameworks import record_deliveries
from dangerband_core.generation.connect import connect
from dangerband_core.generation.runner import Runner
from dangerband_core.paths import writable
from dangerband_core.plan import models_to_ask
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm, Study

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
    for experiment in chosen:
        record_deliveries(archive, experiment, limit)
    archive = archive.reopened()
    runner, waiting, generated = Runner(archive, connect, limit), {}, 0
    needed = [m for m in models_to_ask(archive, chosen, partial(Arm.planned, limit=limit)) if label in (None, m)]
    if cluster and any(not study.models[m].endpoint for m in needed):
        cluster.check_gpus()
    runner.check(needed)
    if cluster:
        generated = cluster.run(archive, chosen, label, limit)
        # The pass below then asks nothing. It finishes the records, and finds what could not be run.
        runner = Runner(archive.reopened(), connect, limit)
    for experiment in chosen:
        try:
            runner.run(experiment, label)
        except Incomplete as error:  # it waits for another model or a data set, and the rest need not
            waiting[experiment] = error
    print(f"Study {study.name}. Generated {generated + runner.generated:,} answers.")
    if waiting:
        raise Incomplete(" ".join(f"{experiment} is not done. {error}" for experiment, error in waiting.items()))


def _involves(study: Study, experiment: str, label: str | None) -> bool:
    for arm in study.arms(experiment).values():
        on_ladder = study.rungs if not arm.models or arm.needs_control else []
        if label is None or label in (*arm.models, *on_ladder, arm.parent):
            return True
    return False
