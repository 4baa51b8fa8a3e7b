"""`dangerband status`."""

from collections import Counter

from dangerband_core.errors import Incomplete
from dangerband_core.plan import answered, trials
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm


def status(archive: Archive) -> None:
    study = archive.study
    left, width = (max(map(len, names)) + 2 for names in ([*study.experiments, "experiment"], study.models))
    print(f"Study {study.name}\n{'experiment':{left}}{'model':{width}}{'done':>8}{'missing':>9}")
    missing, waiting = 0, []
    for experiment in study.experiments:
        try:
            wanted = trials(archive, experiment, Arm.planned)
        except Incomplete as error:
            print(f"{experiment:{left}}{error}")
            waiting.append(experiment)
            continue
        total = Counter(trial.model for trial in wanted)
        done = Counter(trial.model for trial, _ in answered(archive, wanted))
        for model in (model for model in study.models if model in total):
            print(f"{experiment:{left}}{model:{width}}{done[model]:>8}{total[model] - done[model]:>9}")
        missing += total.total() - done.total()
    if waiting:
        print(f"Missing: {missing:,} instances, and all of {', '.join(waiting)}.")
    else:
        print(f"Missing: {missing:,} instances." if missing else "Nothing is missing.")
