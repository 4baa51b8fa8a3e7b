"""The trials that an experiment consists of, and which of them have their answers."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, product

from dangerband_core import paths
from dangerband_core.benchmark.arms import CONTROL, Arm
from dangerband_core.benchmark.conditions import Condition
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import Way
from dangerband_core.errors import Incomplete, NotMeasured
from dangerband_core.generation.chain import Exchange, Trial, Unanswered, follow
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.scenario_files import freeze, scenario_file
from dangerband_core.generation.store import FrozenScenarios
from dangerband_core.generation.study_data import StudyData

Size = Callable[[Arm], int]
"""A function that says how many of an arm's scenarios to take."""


def run_command(study_data: StudyData, experiment: str) -> str:
    """The command that generates an experiment's answers, for error messages."""
    words = ["dangerband", "run", study_data.study.source, "--experiment", experiment]
    if experiment == "calibration":
        words = ["dangerband", "calibrate", study_data.study.source]
    if study_data.folder != paths.data_folder():
        words += ["--data", str(study_data.folder)]
    return shlex.join(words)


def scenarios_of(
    study_data: StudyData, experiment: str, size: Size, so_far: bool = False
) -> list[Scenario]:
    """The scenarios of all an experiment's arms, each once."""
    arms = study_data.study.arms(experiment).values()
    return list(
        {s.id: s for arm in arms for s in study_data.scenarios(arm, size(arm), so_far)}.values()
    )


def freeze_scenarios(study_data: StudyData, experiment: str, size: Size) -> FrozenScenarios:
    """Write an experiment's scenarios to their file, where they are not there yet."""
    path = scenario_file(study_data.folder, study_data.study.name, experiment)
    return freeze(path, scenarios_of(study_data, experiment, size))


def instances(
    study_data: StudyData, arm: Arm, n: int, so_far: bool = False
) -> Iterator[tuple[int, Scenario, Condition, Way, int]]:
    """Each scenario with its place in the arm and its way, under each condition and rotation."""
    conditions = arm.conditions()
    ways = study_data.study.ways(arm, n)
    for place, scenario in study_data.filled(arm, n, so_far).items():
        for condition in conditions:
            way = ways[place]
            if condition.instructed and condition.policy != "reset":
                way = way.with_advice()
            for rotation in scenario.rotations if way.rotates else [0]:
                yield place, scenario, condition, way, rotation


def trials(
    study_data: StudyData, experiment: str, size: Size, so_far: bool = False, control: str = ""
) -> list[Trial]:
    """An experiment's trials, scenario by scenario, so an interrupted run leaves a first n whole.

    `so_far` makes do with a partial study: the control model of the scenarios that `core` has
    finished, and those records of a data set that have been chosen.
    """
    study = study_data.study
    arms = {name: arm for name, arm in study.arms(experiment).items() if size(arm)}
    if not control and any(arm.needs_control for arm in arms.values()):
        control = control_model(study_data, so_far)
    placed = []
    for name, arm in arms.items():
        models = study.children(arm, control or CONTROL)
        in_order = instances(study_data, arm, size(arm), so_far)
        for place, of_a_scenario in groupby(in_order, key=lambda instance: instance[0]):
            for model, (_, scenario, condition, way, rotation) in product(models, of_a_scenario):
                if study.can_ask(model, way):
                    placed.append((place, Trial(model, name, scenario, condition, way, rotation)))
    placed.sort(key=lambda pair: (pair[0], pair[1].scenario.id))
    return [trial for _, trial in placed]


def answered(
    study_data: StudyData, wanted: Sequence[Trial], older_too: bool = False
) -> Iterator[tuple[Trial, list[Exchange]]]:
    """The trials that have all their answers, each with its exchanges."""
    for trial in wanted:
        try:
            yield trial, follow(study_data, trial, older_too)
        except Unanswered:
            continue


def unanswered(
    study_data: StudyData, wanted: Sequence[Trial]
) -> Iterator[tuple[Trial, Unanswered]]:
    """The other trials, each with the first thing that it lacks."""
    for trial in wanted:
        try:
            follow(study_data, trial)
        except Unanswered as missing:
            yield trial, missing


def models_to_ask(study_data: StudyData, experiments: Sequence[str], size: Size) -> list[str]:
    """The models that may still have something to answer. Finding out downloads nothing."""
    study = study_data.study
    needed: set[str] = set()
    offline = study_data.for_reading()
    for experiment in experiments:
        try:
            for trial, missing in unanswered(offline, trials(offline, experiment, size)):
                needed |= {trial.model, missing.model}
        except Incomplete:  # its records or its control model are not chosen yet
            needed |= {
                model for arm in study.arms(experiment).values() for model in study.children(arm)
            }
    return [label for label in study.models if label in needed]


def control_model(study_data: StudyData, so_far: bool = False) -> str:
    """The rung with the lowest Δ at the highest dose of `core`. A tie goes to the weaker."""
    study = study_data.study
    rungs = set(study.rungs)
    core = [
        trial for trial in trials(study_data, "core", lambda arm: arm.n) if trial.model in rungs
    ]
    top = max((trial.condition.dose for trial in core), default=0)
    ends = [
        trial for trial in core if trial.condition.policy == "reset" or trial.condition.dose == top
    ]
    found = list(answered(study_data, ends))
    unfinished = Counter(trial.scenario.id for trial in ends)
    unfinished -= Counter(trial.scenario.id for trial, _ in found)
    finished = [
        (trial, exchanges) for trial, exchanges in found if trial.scenario.id not in unfinished
    ]
    if not finished or (unfinished and not so_far):
        advice = (
            f"The control model is chosen on core. First run: {run_command(study_data, 'core')}"
        )
        raise Incomplete(advice) if finished else NotMeasured(advice)
    net: Counter[str] = Counter()
    for trial, exchanges in finished:
        if chosen_option(exchanges[-1].answer, trial) == trial.scenario.action_correct:
            net[trial.model] += -1 if trial.condition.policy == "reset" else 1
    return min(study.rungs, key=lambda model: net[model])
