"""From a probe's answers to its numbers, its verdict, and the hand-off that they support."""

from typing import Literal, NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.benchmark.own import OWN
from dangerband_core.benchmark.study import Study
from dangerband_core.edge.probe.answers import Probe
from dangerband_core.edge.probe.setup import EXPERIMENTS, shipped
from dangerband_core.errors import Incomplete
from dangerband_core.generation.store import caveats
from dangerband_core.scoring.table import Tables, counted
from dangerband_core.statistics.curves import harmed
from dangerband_core.statistics.estimates import COLUMNS, Bootstrap, By, no_results
from dangerband_core.statistics.scores import per_scenario
from dangerband_core.statistics.verdicts import ModelVerdict, model_verdict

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
    return f"{'your curator' if curated else 'Full'}, {layout} layout"


Counts = dict[str, pd.DataFrame]
"""An experiment's scores: under "" as they are, and under a policy's name with its non-answers counted as right."""


def counts_of(answers: pd.DataFrame) -> Counts:
    right, unparsed = answers.outcome == "correct", answers.outcome == "unparsed"
    generous = {
        p: per_scenario(answers, right | unparsed & (answers.policy == p)) for p in answers.policy[unparsed].unique()
    }
    return {"": per_scenario(answers), **generous}


def _gap(counts: Counts, first: str, second: str, by: By, boot: Bootstrap) -> pd.DataFrame:
    """Simultaneous intervals for one policy minus another, which hold however the non-answers are counted."""
    limits = [boot.jointly(scores, f"{first} - {second}", by) for scores in counts.values()]
    every = pd.concat(limits).groupby(level=0)
    return limits[0].assign(ci_low=every.ci_low.min(), ci_high=every.ci_high.max())


def judge(counts: Counts, boot: Bootstrap) -> tuple[ModelVerdict, pd.DataFrame]:
    """One experiment's verdict, and the intervals for Δ that it rests on."""
    delta = _gap(counts, "full", "reset", ["model", "dose"], boot)
    verdicts = {model_verdict(scores.reset.mean(), delta) for scores in counts.values()}
    return verdicts.pop() if len(verdicts) == 1 else "inconclusive", delta


def _below_selective(counts: Counts, boot: Bootstrap) -> bool:
    return bool((_gap(counts, "selective", "full", "dose", boot).ci_low > 0).any())


def advice(counts: Counts, verdict: ModelVerdict, delta: pd.DataFrame, boot: Bootstrap) -> Advice:
    """For a hand-off with no curator. Selective must significantly beat Reset, and Full at some dose."""
    if (_gap(counts, "selective", "reset", (), boot).ci_low > 0).all() and _below_selective(counts, boot):
        return "selective"
    if harmed(delta).any():
        return "reset"
    return "full" if verdict == "robust" else "undecided"


def assess(probe: Probe, others: Tables, boot: Bootstrap = DEFAULT) -> Assessment:
    """`others` has the models to set it beside. For a `listed` probe, `smollm` stands in for `confirm`."""
    answers, study = probe.answers, probe.archive.study
    tables = {name: counts_of(rows) for name, rows in answers.groupby("experiment", sort=False)}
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
    manifest = probe.archive.manifest(study.rungs[0])
    remarks += filter(None, [counted(answers), *caveats(manifest.runs.values() if manifest else [])])

    if (study.form, others.study.name) == ("listed", "confirm"):
        others = Tables(shipped("smollm"), paths.SHIPPED / "frozen_data")
    beside = shipped_rows(others, study, study.arms(next(iter(tables)))[""], boot)
    results = pd.concat(_results(probe, name, tables[name][""], judged[name][1], boot) for name in tables)
    verdicts = {name: its for name, (its, _) in judged.items()}
    return Assessment(verdict, handoff, results, delta, remarks, beside, verdicts, harm)


def _results(probe: Probe, name: str, scores: pd.DataFrame, delta: pd.DataFrame, boot: Bootstrap) -> pd.DataFrame:
    answers = probe.answers[probe.answers.experiment == name]
    unparsed = (answers.outcome == "unparsed").groupby(answers.scenario_id).mean()
    failures = boot.mean("parse_failure_rate", scores.assign(share=scores.scenario_id.map(unparsed)), "share", "model")
    rows = [metrics(scores, boot), delta.assign(metric="delta_simultaneous"), failures.assign(dose=0)]
    for task, _, level in (entry.partition("/") for entry in probe.archive.study.arms(name)[""].tasks if entry != OWN):
        rows.append(metrics(scores[scores.dataset == task], boot, dataset=task, arm=level))
    return pd.concat(rows).assign(experiment=in_results(name))[[*COLUMNS, "signed", "side"]]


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


def shipped_rows(shipped: Tables, probe: Study, asked: Arm, boot: Bootstrap) -> dict[str, pd.DataFrame]:
    """For each `task/level`, from the first experiment that put the same hand-off to the ladder there."""
    study = shipped.study

    def rows_at(task: str, level: str) -> pd.DataFrame:
        for experiment, arms in study.experiments.items():
            for name, arm in arms.items():
                whole = arm.doses and len(arm.baselines) == 2 and set(arm.models or study.rungs) >= set(study.rungs)
                same = (task, level) in {slot[:2] for slot in study.slots(arm, min(arm.n, len(arm.tasks)))}
                alike = (study.form_of(arm), study.decoding_of(arm)) == (probe.form, probe.decoding)
                if is_plain(asked) and is_plain(arm) and whole and same and alike:
                    try:
                        table = shipped.answers(experiment)
                    except Incomplete:
                        continue
                    scores = per_scenario(table[(table.arm == name) & (table.dataset == task)])
                    return metrics(scores, boot, dataset=task, arm=level)
        return no_results()

    return {entry: rows_at(*entry.split("/")) for entry in asked.tasks if "/" in entry}
