"""The trials that an experiment consists of, and which of them have their answers."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator

from dangerband_core import paths
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import Incomplete, NotMeasured
from dangerband_core.scoring.parse import chosen_option
from dangerband_core.storage.archive import Archive
from dangerband_core.study import CONTROL, Arm
from dangerband_core.trials import Exchange, Trial, Unanswered, follow

Size = Callable[[Arm], int]
"""How many of an arm's scenarios to take."""


def run_command(archive: Archive, experiment: str) -> str:
    words = ["dangerband", "run", archive.study.source, "--experiment", experiment]
    if experiment == "calibration":
        words = ["dangerband", "calibrate", archive.study.source]
    if archive.data != paths.data_folder():
        words += ["--data", str(archive.data)]
    return shlex.join(words)


def scenarios_of(archive: Archive, experiment: str, size: Size) -> list[Scenario]:
    arms = archive.study.arms(experiment).values()
    return list({s.id: s for arm in arms for s in archive.scenarios(arm, size(arm))}.values())


def trials(archive: Archive, experiment: str, size: Size, limit: int | None = None) -> list[Trial]:
    """Scenario by scenario, so that an interrupted run leaves the first n of every arm."""
    study, numbered = archive.study, []
    for name, arm in study.arms(experiment).items():
        if not size(arm):
            continue
        models = [control_model(archive, limit) if m == CONTROL else m for m in arm.models or study.rungs]
        conditions = arm.conditions()
        numbered += [
            (index, Trial(model, name, scenario, condition, rotation))
            for index, scenario in enumerate(archive.scenarios(arm, size(arm)))
            for model in dict.fromkeys(models)
            for condition in conditions
            for rotation in scenario.rotations
        ]
    return [trial for _, trial in sorted(numbered, key=lambda pair: (pair[0], pair[1].scenario.id))]


def answered(archive: Archive, wanted: list[Trial]) -> Iterator[tuple[Trial, list[Exchange]]]:
    for trial in wanted:
        try:
            yield trial, follow(archive, trial)
        except Unanswered:
            continue


def control_model(archive: Archive, limit: int | None = None) -> str:
    """The rung with the lowest Δ at the highest dose of `core`, on its pinned n or the first `limit`.

    A tie goes to the weaker.
    """
    study = archive.study
    core = [t for t in trials(archive, "core", lambda arm: min(arm.n, limit or arm.n)) if t.model in study.rungs]
    if not core:
        raise NotMeasured("The control model is chosen on core, whose n is 0.")
    top = max(trial.condition.dose for trial in core)
    ends = [t for t in core if t.condition.policy == "reset" or t.condition.dose == top]
    found = list(answered(archive, ends))
    if len(found) < len(ends):
        raise (Incomplete if found else NotMeasured)(
            f"The control model is chosen on core. First run: {run_command(archive, 'core')}"
        )
    net: Counter[str] = Counter()
    for (model, _, scenario, condition, rotation), exchanges in found:
        if chosen_option(exchanges[-1].answer, scenario, rotation) == scenario.action_correct:
            net[model] += -1 if condition.policy == "reset" else 1
    return min(study.rungs, key=lambda model: net[model])
