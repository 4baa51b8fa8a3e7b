"""The paper's metrics for a probe, and for the shipped models that were asked in the same way."""

from functools import cache

import pandas as pd

from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.errors import Incomplete
from dangerband_core.results import as_rows
from dangerband_core.scoring.scores import per_scenario
from dangerband_core.scoring.table import answer_table
from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm, Study

OF_A_MODEL = {"capability": "reset", "benefit": "selective - reset"}
AT_A_DOSE = {"penalty": "selective - full", "delta": "full - reset", "reliance": "stale"}


def metrics(scores: pd.DataFrame, boot: Bootstrap, **keys: str) -> pd.DataFrame:
    rows = [boot.mean(metric, scores, formula, "model") for metric, formula in OF_A_MODEL.items()]
    rows += [boot.mean(metric, scores, formula, ["model", "dose"]) for metric, formula in AT_A_DOSE.items()]
    return pd.concat(rows).drop(columns=["answers", "detectable"]).assign(**keys)


def is_plain(arm: Arm) -> bool:
    """The paper's hand-off, in the shipped words."""
    same = all(getattr(arm, field) == default for field, default in Handoff() if field not in ("decoding", "form"))
    return same and not arm.templates


def shipped_rows(shipped: Archive, probe: Study, asked: Arm, boot: Bootstrap) -> dict[str, pd.DataFrame]:
    """For each `task/level`, from the first experiment that put the same hand-off to the ladder there."""
    study = shipped.study
    load = cache(lambda experiment: answer_table(shipped, experiment, lambda arm: arm.n, finished_models=True))

    def rows_at(task: str, level: str) -> pd.DataFrame:
        for experiment, arms in study.experiments.items():
            for name, arm in arms.items():
                whole = arm.doses and len(arm.baselines) == 2 and set(arm.models or study.rungs) >= set(study.rungs)
                same = (task, level) in {slot[:2] for slot in study.slots(arm, min(arm.n, len(arm.tasks)))}
                alike = (study.form_of(arm), study.decoding_of(arm)) == (probe.form, probe.decoding)
                if is_plain(asked) and is_plain(arm) and whole and same and alike:
                    try:
                        table = load(experiment)
                    except Incomplete:
                        continue
                    scores = per_scenario(table[(table.arm == name) & (table.dataset == task)])
                    return metrics(scores, boot, dataset=task, arm=level)
        return as_rows(pd.Series(dtype=float), {})

    return {entry: rows_at(*entry.split("/")) for entry in asked.tasks if "/" in entry}
