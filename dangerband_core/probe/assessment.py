"""From a probe's answers to its numbers, its verdict, and the hand-off that they support."""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import pandas as pd

from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.benchmark.own import OWN
from dangerband_core.errors import Incomplete
from dangerband_core.probe.answers import Probe
from dangerband_core.results import as_rows
from dangerband_core.scoring.table import answer_table, rate
from dangerband_core.scoring.validity import counted
from dangerband_core.statistics.bootstrap import Estimate, bootstrap
from dangerband_core.statistics.curves import harmed
from dangerband_core.statistics.verdicts import ModelVerdict, harmed_out_of_band, model_verdict
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.manifest import caveats
from dangerband_core.study import Study

Resample = Callable[[pd.DataFrame], Estimate]
Advice = Literal["selective", "reset", "full", "undecided"]

MEANINGS = {
    "floor": "Alone, it is right less than 40% of the time: too little accuracy to lose for the test to apply.",
    "danger": "It is in the band: at some dose, inheriting everything is significantly worse than starting fresh.",
    "robust": "At every dose tried, inheriting everything costs significantly less than 0.05 against starting fresh.",
    "inconclusive": "These scenarios neither show harm nor rule it out.",
}
ADVICE = {
    "selective": "Curate: pass on the current conclusion alone. That significantly beats both other hand-offs.",
    "reset": "Start it fresh. Inheriting everything significantly harms it, and the useful note is no clear gain.",
    "full": "Let it inherit everything, as long as the current conclusion is there and marked as such.",
    "undecided": "No hand-off is shown to be best.",
}


class Assessment(NamedTuple):
    verdict: ModelVerdict
    handoff: Advice
    results: pd.DataFrame
    """Rows like those of `results.csv`."""
    delta: pd.DataFrame
    """The simultaneous intervals that the verdict rests on."""
    remarks: list[str]
    beside: dict[str, pd.DataFrame]
    """For each `task/level`, the rows of the shipped models that answered it in the same decoding, if any."""


def metrics(answers: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The paper's metrics, each with a row per scenario."""
    reset, selective, full = (rate(answers, "correct", policy) for policy in ("reset", "selective", "full"))
    return {
        "capability": reset,
        "benefit": selective - reset,
        "penalty": full.rsub(selective, level="model"),
        "delta": full.sub(reset, level="model"),
        "reliance": rate(answers, "stale", "full"),
    }


def advice(verdict: ModelVerdict, benefit: pd.DataFrame, penalty: pd.DataFrame, delta: pd.DataFrame) -> Advice:
    """From simultaneous intervals. Selective must significantly beat Reset, and Full at some dose."""
    if (benefit.ci_low > 0).all() and (penalty.ci_low > 0).any():
        return "selective"
    if harmed(delta).any():
        return "reset"
    return "full" if verdict == "robust" else "undecided"


def assess(probe: Probe, shipped: Archive, resample: Resample = bootstrap) -> Assessment:
    answers, study = probe.answers, probe.archive.study
    levels = dict(entry.partition("/")[::2] for entry in study.arms("core")[""].tasks)
    pooled = {"experiment": "probe", "dataset": OWN if OWN in levels else "synthetic"}
    estimates = {metric: resample(scores) for metric, scores in metrics(answers).items()}
    benefit, penalty, delta = (estimates[metric].simultaneous() for metric in ("benefit", "penalty", "delta"))
    verdict = model_verdict(estimates["capability"].value.item(), delta)

    rows = [as_rows(estimate.pointwise(), {**pooled, "metric": metric}) for metric, estimate in estimates.items()]
    rows.append(as_rows(delta, {**pooled, "metric": "delta_simultaneous"}))
    unparsed = (answers.outcome == "unparsed").groupby([answers.dataset, answers.scenario_id]).mean()
    rows.append(
        as_rows(resample(unparsed).pointwise(), {**pooled, "model": study.rungs[0], "metric": "parse_failure_rate"})
    )
    remarks, beside = [MEANINGS[verdict]], {}
    if harmed_out_of_band(verdict, delta):
        remarks.append("It is harmed all the same, out of band.")
    if verdict == "inconclusive" and delta.detectable.notna().all():
        remarks.append(f"The smallest effect that they could detect is {delta.detectable.max():.2f}.")
    store = probe.archive.store(study.rungs[0])
    remarks += filter(None, [counted(answers), *caveats(store.manifest.runs.values() if store else [])])
    load = cache(lambda experiment: answer_table(shipped, experiment, lambda arm: arm.n))
    for task, level in levels.items():
        if task != OWN:
            rows.append(_rows(answers[answers.dataset == task], resample, experiment="probe", dataset=task, arm=level))
            beside[f"{task}/{level}"] = _shipped_rows(shipped.study, load, task, level, study.decoding, resample)
    return Assessment(verdict, advice(verdict, benefit, penalty, delta), pd.concat(rows), delta, remarks, beside)


def _rows(answers: pd.DataFrame, resample: Resample, **keys: str) -> pd.DataFrame:
    scores = metrics(answers)
    return pd.concat(as_rows(resample(scores[metric]).pointwise(), {**keys, "metric": metric}) for metric in scores)


def _shipped_rows(
    study: Study, load: Callable[[str], pd.DataFrame], task: str, level: str, decoding: str, resample: Resample
) -> pd.DataFrame:
    """From the first experiment that put the plain hand-off to the ladder at this level, in this decoding."""
    for experiment, arms in study.experiments.items():
        for name, arm in arms.items():
            plain = all(getattr(arm, field) == default for field, default in Handoff() if field != "decoding")
            whole = arm.doses and len(arm.baselines) == 2 and set(arm.models or study.rungs) >= set(study.rungs)
            same = (task, level) in {slot[:2] for slot in study.slots(arm, min(arm.n, len(arm.tasks)))}
            if plain and whole and same and study.decoding_of(arm) == decoding:
                try:
                    table = load(experiment)
                except Incomplete:
                    continue
                rows = table[(table.arm == name) & (table.dataset == task)]
                return _rows(rows, resample, experiment=experiment, dataset=task, arm=level)
    return as_rows(pd.Series(dtype=float), {})
