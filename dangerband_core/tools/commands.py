"""The commands that generate a study's answers, or count them: `run`, `status` and `calibrate`."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.study import Study
from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.generation.backend import connect
from dangerband_core.generation.plan import answered, models_to_ask, trials
from dangerband_core.generation.runner import Runner
from dangerband_core.generation.study_data import StudyData
from dangerband_core.paths import writable
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.statistics.bootstrap import bootstrap
from dangerband_core.statistics.gates import effortfulness_gate, pick_level
from dangerband_core.statistics.scores import rate
from dangerband_core.tools.recorder import record_deliveries

if TYPE_CHECKING:
    from dangerband_core.tools.cluster import Cluster


def run(
    study_data: StudyData,
    experiments: Sequence[str],
    model: str | None,
    limit: int | None,
    cluster: "Cluster | None" = None,
) -> None:
    """Generate what these experiments lack, or all. One that must wait does not stop the others."""
    study = study_data.study
    writable(study_data.folder, "--data")
    label = study.label(model) if model else None
    # A misspelt name fails here, and not hours in.
    chosen = [name for name in experiments or study.experiments if _involves(study, name, label)]
    for experiment in chosen:
        record_deliveries(study_data, experiment, limit)
    study_data = study_data.reopened()

    needed = models_to_ask(study_data, chosen, partial(Arm.planned, limit=limit))
    needed = [each for each in needed if label in (None, each)]
    if cluster and not all(study.models[each].endpoint for each in needed):
        cluster.check_gpus()
    runner = Runner(study_data, connect, limit)
    waiting: dict[str, DangerbandError] = {}
    for gated, refusal in runner.check(needed).items():
        notice(f"Going on without {gated}. {refusal}")
        waiting |= {name: refusal for name in chosen if _involves(study, name, gated)}
    chosen = [name for name in chosen if name not in waiting]

    generated = 0
    if cluster:
        generated = cluster.run(study_data, chosen, label, limit)
        # The pass below then asks nothing. It finishes the records, and finds what is left.
        runner = Runner(study_data.reopened(), connect, limit)
    for experiment in chosen:
        try:
            runner.run(experiment, label)
        except Incomplete as error:  # it waits for another model or a data set
            waiting[experiment] = error
    print(f"Study {study.name}. Generated {generated + runner.generated:,} answers.")
    if waiting:
        raise Incomplete(" ".join(f"{name} is not done. {why}" for name, why in waiting.items()))


def _involves(study: Study, experiment: str, label: str | None) -> bool:
    """Whether a model may be a child or a parent in an experiment. None stands for any model."""
    arms = study.arms(experiment).values()
    return label is None or any(
        label in {*study.possible_children(arm), arm.parent} for arm in arms
    )


def status(study_data: StudyData) -> None:
    """Print how many instances each model has answered in each experiment, and how many not."""
    study = study_data.study
    left = max(map(len, [*study.experiments, "experiment"])) + 2
    width = max(map(len, study.models)) + 2
    print(f"Study {study.name}\n{'experiment':{left}}{'model':{width}}{'done':>8}{'missing':>9}")
    missing = 0
    waiting = []
    for experiment in study.experiments:
        try:
            wanted = trials(study_data, experiment, Arm.planned)
        except Incomplete as error:
            print(f"{experiment:{left}}{error}")
            waiting.append(experiment)
            continue
        total = Counter(trial.model for trial in wanted)
        done = Counter(trial.model for trial, _ in answered(study_data, wanted))
        for model in study.models:
            if model in total:
                lacking = total[model] - done[model]
                print(f"{experiment:{left}}{model:{width}}{done[model]:>8}{lacking:>9}")
                missing += lacking
    if waiting:
        print(f"Missing: {missing:,} instances, and all of {', '.join(waiting)}.")
    else:
        print(f"Missing: {missing:,} instances." if missing else "Nothing is missing.")


def calibrate(study_data: StudyData) -> None:
    """Ask each task at each level, with no stale note, and print the level that the gate picks."""
    study = study_data.study
    if not study.levels:
        raise DangerbandError(f"Study {study.name} has no levels to calibrate.")
    models = models_to_ask(study_data, ["calibration"], Arm.planned)
    if models:
        writable(study_data.folder, "--data")
        runner = Runner(study_data, connect)
        refusals = list(runner.check(models).values())
        if refusals:
            raise refusals[0]
        runner.run("calibration")
    tables = AnswerTables(study, study_data.folder)
    answers = tables.answers("calibration")
    # Levels are compared by the share of right answers, which non-answers would lower.
    tables.check_validity(answers.assign(arm=""))

    print(f"Study {study.name}\n")
    picks = {task: _report_on_task(study, task, answers) for task in study.levels}
    print("levels: {" + ", ".join(f"{task}: {level}" for task, level in picks.items()) + "}")
    print(
        "The study has these levels."
        if picks == study.levels
        else "To adopt them, put that line in the study."
    )


def _report_on_task(study: Study, task: str, answers: pd.DataFrame) -> str:
    """Print each model's capability at each level of a task, and return the level to use."""
    by_level = {
        level: answers[answers.arm.str.startswith(f"{task}/{level}/")]
        for level in study.levels_to_try(task)
    }
    means = {level: rate(rows, "correct", "reset").mean() for level, rows in by_level.items()}
    capability = pd.DataFrame(means).T
    level = pick_level(capability)
    reset = rate(by_level[level], "correct", "reset")
    selective = rate(by_level[level], "correct", "selective")
    benefit = bootstrap(selective - reset[selective.columns]).pointwise()
    gate = effortfulness_gate(capability.loc[level], benefit, study.small_models)
    outcomes = (f"{model} {'passes' if passes else 'fails'}" for model, passes in gate.items())

    print(f"{task}: Reset accuracy on {study.calibration_n} development scenarios per level")
    print(capability.rename_axis(columns=None).to_string(float_format="{:.2f}".format))
    print(f"Gate at {level}: {', '.join(outcomes)}\n")
    return level
