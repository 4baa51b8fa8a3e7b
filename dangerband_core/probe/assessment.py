"""From a probe's answers to its numbers, its verdict, and the hand-off that they support."""

from typing import Literal, NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.own import OWN
from dangerband_core.probe.answers import Probe
from dangerband_core.probe.beside import metrics, shipped_rows
from dangerband_core.probe.setup import EXPERIMENTS, shipped
from dangerband_core.results import COLUMNS
from dangerband_core.scoring.scores import per_scenario
from dangerband_core.scoring.validity import counted
from dangerband_core.statistics.curves import harmed
from dangerband_core.statistics.estimates import Bootstrap, By
from dangerband_core.statistics.verdicts import ModelVerdict, model_verdict
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.manifest import caveats

Advice = Literal["curator", "selective", "reset", "full", "undecided"]
DEFAULT = Bootstrap()
WORST_FIRST = ("floor", "danger", "inconclusive", "robust")

MEANINGS = {
    "floor": "Alone, it is right less than 40% of the time: too little accuracy to lose for the test to apply.",
    "danger": "It is in the band: at some dose, inheriting is significantly worse than starting fresh.",
    "robust": "At every dose tried, inheriting costs significantly less than 0.05 against starting fresh.",
    "inconclusive": "These scenarios neither show harm nor rule it out.",
}
ADVICE = {
    "curator": "Keep your curator: it keeps the useful note, and what it passes on does this model no harm.",
    "selective": "Pass on the current conclusion alone, which significantly beats starting fresh and inheriting.",
    "reset": "Start it fresh, since inheriting significantly harms it and the useful note is no clear gain.",
    "full": "Let it inherit everything, as long as your histories are like those tried here.",
    "undecided": "Measure more scenarios before you choose, since no hand-off is shown to be best.",
}


class Assessment(NamedTuple):
    verdict: ModelVerdict
    """The worst over the layouts, and through the user's curator if there is one."""
    handoff: Advice
    results: pd.DataFrame
    """Rows like those of `results.csv`."""
    delta: pd.DataFrame
    """The simultaneous intervals that the verdict rests on."""
    remarks: list[str]
    beside: dict[str, pd.DataFrame]
    """For each `task/level`, the rows of the shipped models that were asked it in the same way, if any."""
    verdicts: dict[str, ModelVerdict]
    """Of each of the probe's experiments."""
    harmed: bool
    """Whether any hand-off behind the verdict does significant harm, below the floor too."""


def in_results(experiment: str) -> str:
    return f"probe_{experiment}".replace("_core", "")


def describe(experiment: str) -> str:
    layout, curated = EXPERIMENTS[experiment]
    return f"{'your curator' if curated else 'Full'}, {layout}"


def _scores(answers: pd.DataFrame, generous: str) -> pd.DataFrame:
    """With the non-answers under one policy counted as right."""
    excused = (answers.outcome == "unparsed") & (answers.policy == generous)
    return per_scenario(answers, of=(answers.outcome == "correct") | excused)


def _gap(answers: pd.DataFrame, first: str, second: str, by: By, boot: Bootstrap) -> pd.DataFrame:
    """Simultaneous intervals for one policy minus another, which hold however the non-answers are counted."""
    counts = ("", second, first) if (answers.outcome == "unparsed").any() else ("",)
    limits = [boot.jointly(_scores(answers, generous), f"{first} - {second}", by) for generous in counts]
    every = pd.concat(limits).groupby(level=0)
    return limits[0].assign(ci_low=every.ci_low.min(), ci_high=every.ci_high.max())


def judge(answers: pd.DataFrame, boot: Bootstrap) -> tuple[ModelVerdict, pd.DataFrame]:
    """One experiment's verdict, and the intervals for Δ that it rests on."""
    delta = _gap(answers, "full", "reset", ["model", "dose"], boot)
    least, most = (model_verdict(_scores(answers, policy).reset.mean(), delta) for policy in ("", "reset"))
    return least if least == most else "inconclusive", delta


def _below_selective(answers: pd.DataFrame, boot: Bootstrap) -> bool:
    return bool((_gap(answers, "selective", "full", "dose", boot).ci_low > 0).any())


def advice(answers: pd.DataFrame, verdict: ModelVerdict, delta: pd.DataFrame, boot: Bootstrap) -> Advice:
    """For a hand-off with no curator. Selective must significantly beat Reset, and Full at some dose."""
    if (_gap(answers, "selective", "reset", (), boot).ci_low > 0).all() and _below_selective(answers, boot):
        return "selective"
    if harmed(delta).any():
        return "reset"
    return "full" if verdict == "robust" else "undecided"


def assess(probe: Probe, others: Archive, boot: Bootstrap = DEFAULT) -> Assessment:
    """`others` has the models to set it beside. For a `listed` probe, `smollm` stands in for `confirm`."""
    answers, study = probe.answers, probe.archive.study
    tables = dict(list(answers.groupby("experiment", sort=False)))
    scores = {name: per_scenario(rows) for name, rows in tables.items()}
    judged = {name: judge(rows, boot) for name, rows in tables.items()}
    worst_first = sorted(judged, key=lambda name: (WORST_FIRST.index(judged[name][0]), judged[name][1].value.min()))
    plain, curated = ([name for name in worst_first if EXPERIMENTS[name][1] == its] for its in (False, True))
    verdict, delta = judged[(curated or plain)[0]]
    harm = any(harmed(judged[name][1]).any() for name in curated or plain)
    falls_short = any(_below_selective(tables[name], boot) for name in curated)
    sound = curated and verdict == "robust" and not (probe.lost or falls_short)
    handoff: Advice = "curator" if sound else advice(tables[plain[0]], *judged[plain[0]], boot)

    remarks = [MEANINGS[verdict]]
    if list(judged) != ["core"]:
        remarks.append(
            "By hand-off: " + "; ".join(f"{describe(name)}: {its}" for name, (its, _) in judged.items()) + "."
        )
    if harm and verdict != "danger":
        remarks.append("It is harmed all the same, out of band.")
    if probe.lost:
        remarks.append(f"Your curator loses the useful note in {len(probe.lost)} of the scenarios.")
    if falls_short:
        remarks.append("What your curator passes on does significantly worse than the current conclusion alone.")
    if verdict == "inconclusive" and delta.detectable.notna().all():
        remarks.append(f"The smallest effect that they could detect is {delta.detectable.max():.2f}.")
    store, distinct = probe.archive.store(study.rungs[0]), ~answers.exchanges.map(tuple).duplicated()
    remarks += filter(None, [counted(answers[distinct]), *caveats(store.manifest.runs.values() if store else [])])

    if (study.form, others.study.name) == ("listed", "confirm"):
        others = Archive(shipped("smollm"), paths.SHIPPED / "frozen_data")
    beside = shipped_rows(others, study, study.arms(next(iter(scores)))[""], boot)
    results = pd.concat(_results(probe, name, scores[name], judged[name][1], boot) for name in scores)
    verdicts = {name: its for name, (its, _) in judged.items()}
    return Assessment(verdict, handoff, results, delta, remarks, beside, verdicts, harm)


def _results(probe: Probe, name: str, scores: pd.DataFrame, delta: pd.DataFrame, boot: Bootstrap) -> pd.DataFrame:
    answers = probe.answers[probe.answers.experiment == name]
    unparsed = (answers.outcome == "unparsed").groupby(answers.scenario_id).mean()
    failures = boot.mean("parse_failure_rate", scores.assign(share=scores.scenario_id.map(unparsed)), "share", "model")
    rows = [metrics(scores, boot), delta.assign(metric="delta_simultaneous"), failures.assign(dose=0)]
    for task, _, level in (entry.partition("/") for entry in probe.archive.study.arms(name)[""].tasks if entry != OWN):
        rows.append(metrics(scores[scores.dataset == task], boot, dataset=task, arm=level))
    return pd.concat(rows).assign(experiment=in_results(name))[[*COLUMNS, "side"]]
