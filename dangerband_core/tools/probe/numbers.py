"""A probe's numbers, as rows of results, and those of the shipped models on the same scenarios."""

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.user_tasks import OWN
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.scoring.validity import followed
from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.statistics.groups import no_results
from dangerband_core.statistics.scores import per_scenario, pooled
from dangerband_core.tools.probe.answers import Probe
from dangerband_core.tools.probe.assessment import ALL_WAYS, DEFAULT, Assessment
from dangerband_core.tools.probe.layouts import BASELINES, Tried
from dangerband_core.tools.probe.setup import published_study

OF_A_MODEL = {"capability": "reset", "benefit": "selective - reset"}
AT_A_DOSE = {"penalty": "selective - full", "delta": "full - reset", "reliance": "stale"}
PAPER = Tried("paper", curated=False)


def metrics(scores: pd.DataFrame, boot: Bootstrap) -> pd.DataFrame:
    """Each model's usual results, for each arm."""
    by = ["model", "arm"]
    rows = [boot.mean(metric, scores, formula, by) for metric, formula in OF_A_MODEL.items()]
    rows += [
        boot.mean(metric, scores, formula, [*by, "dose"]) for metric, formula in AT_A_DOSE.items()
    ]
    return pd.concat(rows)


def results(probe: Probe, found: Assessment, boot: Bootstrap = DEFAULT) -> pd.DataFrame:
    """Every number of a probe. A row's `arm` is its format, or empty if it is over all ways."""
    answers = probe.answers
    parts = []
    for tried, (scores, delta, _) in found.handoffs.items():
        own = answers[answers.experiment == tried.experiment]
        unparsed = (own.outcome == "unparsed").groupby(own.scenario_id).mean()
        shares = scores.assign(share=scores.scenario_id.map(unparsed))
        rows = [
            metrics(scores.assign(arm=ALL_WAYS), boot),
            metrics(scores.assign(arm=scores.format), boot),
            delta.assign(metric="delta_simultaneous"),
            boot.mean("parse_failure_rate", shares, "share", "model").assign(dose=0),
        ]
        parts.append(pd.concat(rows).assign(experiment=tried.name_in_results))
    return pd.concat(parts, ignore_index=True)


def why_not_compared(probe: Probe) -> str:
    """Why the shipped models cannot stand beside this probe, or nothing if they can."""
    study = probe.study_data.study
    if OWN in set(probe.every_answer.dataset):
        return "No shipped model has answered your tasks, so none is shown beside this one."
    if PAPER not in probe.handoffs:
        return "The shipped models are compared in the paper's layout, which was not tried."
    arm = study.arms(BASELINES)[""]
    if arm.thinking or "wording" in arm.model_fields_set or study.prompts.grammar.system:
        return (
            "The shipped models were not asked with your options, so none is shown beside this one."
        )
    return ""


def shipped_results(probe: Probe, boot: Bootstrap = DEFAULT) -> pd.DataFrame:
    """The results of each shipped model that has answered the very scenarios of the probe.

    Like the probed model, each is left out of the formats that it cannot follow.
    """
    if why_not_compared(probe):
        return no_results()
    asked = probe.answers[probe.answers.experiment == BASELINES]
    stored = AnswerTables(published_study(), paths.SHIPPED / "frozen_data").stored("ways")
    same = stored[stored.scenario_id.isin(asked.scenario_id)]
    complete = same[same.groupby("model").key.transform("size") == len(asked)]
    readable = followed(complete)
    if readable.empty:
        return no_results()
    return metrics(pooled(per_scenario(readable)), boot)
