"""The trials that an experiment consists of, and which of them have their answers."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import groupby, product

from dangerband_core import paths
from dangerband_core.benchmark.arms import CONTROL, Arm
from dangerband_core.benchmark.conditions import Condition
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import Way
from dangerband_core.errors import Incomplete, NotMeasured
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.frozen import freeze, scenario_file
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.store import FrozenScenarios
from dangerband_core.generation.trials import Exchange, Trial, Unanswered, follow

Size = Callable[[Arm], int]
"""How many of an arm's scenarios to take."""


def run_command(archive: Archive, experiment: str) -> str:
    words = ["dangerband", "run", archive.study.source, "--experiment", experiment]
    if experiment == "calibration":
        words = ["dangerband", "calibrate", archive.study.source]
    if archive.data != paths.data_folder():
        words += ["--data", str(archive.data)]
    return shlex.join(words)


def scenarios_of(archive: Archive, experiment: str, size: Size, so_far: bool = False) -> list[Scenario]:
    arms = archive.study.arms(experiment).values()
    return list({s.id: s for arm in arms for s in archive.scenarios(arm, size(arm), so_far)}.values())


def freeze_scenarios(archive: Archive, experiment: str, size: Size) -> FrozenScenarios:
    path = scenario_file(archive.data, archive.study.name, experiment)
    return freeze(path, scenarios_of(archive, experiment, size))


def instances(
    archive: Archive, arm: Arm, n: int, so_far: bool = False
) -> Iterator[tuple[int, Scenario, Condition, Way, int]]:
    """Each scenario with its place in the arm and its way, under each condition and rotation."""
    conditions = arm.conditions()
    ways = archive.study.ways(arm, n)
    for place, scenario in archive.filled(arm, n, so_far).items():
        for condition in conditions:
            way = ways[place]
            if condition.instructed and condition.policy != "reset":
                way = way.with_advice()
            for rotation in way.rotations(scenario):
                yield place, scenario, condition, way, rotation


def trials(archive: Archive, experiment: str, size: Size, so_far: bool = False, control: str = "") -> list[Trial]:
    """Scenario by scenario, so that an interrupted run leaves the first n of every arm.

    `so_far` makes do with a partial study: the control model of the scenarios that `core` has
    finished, and those records of a data set that have been chosen.
    """
    study, numbered, chosen = archive.study, [], cache(lambda: control or control_model(archive, so_far))
    for name, arm in study.arms(experiment).items():
        if not size(arm):
            continue
        models = study.children(arm, chosen() if arm.needs_control else CONTROL)
        numbered += [
            (index, Trial(model, name, scenario, condition, way, rotation))
            for index, group in groupby(instances(archive, arm, size(arm), so_far), key=lambda found: found[0])
            for model, (_, scenario, condition, way, rotation) in product(models, list(group))
        ]
    return [trial for _, trial in sorted(numbered, key=lambda pair: (pair[0], pair[1].scenario.id))]


def answered(archive: Archive, wanted: list[Trial]) -> Iterator[tuple[Trial, list[Exchange]]]:
    for trial in wanted:
        try:
            yield trial, follow(archive, trial)
        except Unanswered:
            continue


def unanswered(archive: Archive, wanted: Sequence[Trial]) -> Iterator[tuple[Trial, Unanswered]]:
    for trial in wanted:
        try:
            follow(archive, trial)
        except Unanswered as missing:
            yield trial, missing


def models_to_ask(archive: Archive, experiments: Sequence[str], size: Size) -> list[str]:
    """Those that may still have something to answer. No data set is read to find out."""
    study, needed = archive.study, set[str]()
    offline = Archive(study, archive.data, beneath=archive.folders[1:])
    for experiment in experiments:
        try:
            for trial, missing in unanswered(offline, trials(offline, experiment, size)):
                needed |= {trial.model, missing.model}
        except Incomplete:  # its records or its control model are not chosen yet
            needed |= {model for arm in study.arms(experiment).values() for model in study.children(arm)}
    return [label for label in study.models if label in needed]


def control_model(archive: Archive, so_far: bool = False) -> str:
    """The rung with the lowest Δ at the highest dose of `core`, on its pinned n. A tie goes to the weaker."""
    study = archive.study
    rungs = set(study.rungs)
    core = [trial for trial in trials(archive, "core", lambda arm: arm.n) if trial.model in rungs]
    top = max((trial.condition.dose for trial in core), default=0)
    ends = [trial for trial in core if trial.condition.policy == "reset" or trial.condition.dose == top]
    found = list(answered(archive, ends))
    unfinished = Counter(trial.scenario.id for trial in ends) - Counter(trial.scenario.id for trial, _ in found)
    finished = [(trial, exchanges) for trial, exchanges in found if trial.scenario.id not in unfinished]
    if not finished or (unfinished and not so_far):
        advice = f"The control model is chosen on core. First run: {run_command(archive, 'core')}"
        raise (Incomplete if finished else NotMeasured)(advice)
    net: Counter[str] = Counter()
    for trial, exchanges in finished:
        if chosen_option(exchanges[-1].answer, trial) == trial.scenario.action_correct:
            net[trial.model] += -1 if trial.condition.policy == "reset" else 1
    return min(study.rungs, key=lambda model: net[model])
