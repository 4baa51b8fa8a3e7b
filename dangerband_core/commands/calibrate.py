"""`dangerband calibrate`."""

import pandas as pd

from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.generation.connect import connect
from dangerband_core.generation.runner import Runner
from dangerband_core.paths import writable
from dangerband_core.plan import models_to_ask
from dangerband_core.scoring.table import answer_table, rate
from dangerband_core.scoring.validity import check_validity
from dangerband_core.statistics.bootstrap import bootstrap
from dangerband_core.statistics.gates import effortfulness_gate, pick_level
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm


def calibrate(archive: Archive) -> None:
    study = archive.study
    if not study.levels:
        raise DangerbandError(f"Study {study.name} has no levels to calibrate.")
    try:
        answers = answer_table(archive, "calibration", Arm.planned)
    except Incomplete:
        writable(archive.data, "--data")
        runner = Runner(archive, connect)
        runner.check(models_to_ask(archive, ["calibration"], Arm.planned))
        runner.run("calibration")
        answers = answer_table(archive, "calibration", Arm.planned)
    # Levels are compared by the share of right answers, which non-answers would lower.
    check_validity(archive, answers.assign(arm=""))

    print(f"Study {study.name}\n")
    picks = {}
    for task in study.levels:
        at = {level: answers[answers.arm.str.startswith(f"{task}/{level}/")] for level in study.levels_to_try(task)}
        capability = pd.DataFrame({level: rate(rows, "correct", "reset").mean() for level, rows in at.items()}).T
        picks[task] = level = pick_level(capability)
        reset, selective = (rate(at[level], "correct", policy) for policy in ("reset", "selective"))
        benefit = bootstrap(selective - reset[selective.columns]).pointwise()
        gate = effortfulness_gate(capability.loc[level], benefit, study.small_models)
        print(f"{task}: Reset accuracy on {study.calibration_n} development scenarios per level")
        print(capability.rename_axis(columns=None).to_string(float_format="{:.2f}".format))
        print(f"Gate at {level}: " + ", ".join(f"{m} {'passes' if ok else 'fails'}" for m, ok in gate.items()) + "\n")
    print("levels: {" + ", ".join(f"{task}: {level}" for task, level in picks.items()) + "}")
    print("The study has these levels." if picks == study.levels else "To adopt them, put that line in the study.")
