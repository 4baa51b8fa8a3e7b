"""From a probe's answers to its numbers, its verdict, and the hand-off that they support."""

from typing import Literal, NamedTuple

import pandas as pd

from dangerband_core.benchmark.user_tasks import OWN
from dangerband_core.generation.store import caveats
from dangerband_core.scoring.validity import non_answer_summary
from dangerband_core.statistics.curves import is_gain, is_harm
from dangerband_core.statistics.estimates import NET_EFFECT, Bootstrap
from dangerband_core.statistics.gates import CEILING
from dangerband_core.statistics.scores import per_scenario, pooled
from dangerband_core.statistics.verdicts import ModelVerdict, model_verdict
from dangerband_core.tools.probe.answers import Probe
from dangerband_core.tools.probe.layouts import BASELINES, Tried

Advice = Literal["curator", "selective", "reset", "full", "undecided"]
WORST_FIRST = ("floor", "danger", "inconclusive", "robust")
ALL_WAYS = ""
"""What stands in place of a format, in a row that is over all of them."""
DEFAULT = Bootstrap()
ADVICE = {
    "curator": "Keep your curator: it keeps the useful note, and what it passes on does no harm.",
    "selective": (
        "Pass on the current conclusion alone, which significantly beats both starting "
        "fresh and inheriting everything."
    ),
    "reset": "Start it fresh, since inheriting harms it and the useful note is no clear gain.",
    "full": "Let it inherit everything, as long as your histories are like those tried here.",
    "undecided": "Measure more scenarios before you choose, since no hand-off is shown to be best.",
}
NOT_TEMPTED = (
    "Alone it is nearly always right, so these tasks could not tempt it to lean on a note. "
    "Before you let it inherit everything, probe it on tasks of your own, with --tasks."
)


class Judged(NamedTuple):
    """What one hand-off does to the model."""

    scores: pd.DataFrame
    delta: pd.DataFrame
    """Δ over all ways and in each format, at each dose, with intervals that hold together."""
    verdict: ModelVerdict

    @property
    def harmed(self) -> bool:
        return bool(is_harm(self.delta).any())


class Assessment(NamedTuple):
    """What a probe found."""

    handoffs: dict[Tried, Judged]
    deciding: Tried
    """The hand-off with the worst verdict, among those through the user's curator if there is one.
    """
    harmed: bool
    """Whether any hand-off behind the verdict does significant harm, below the floor too."""
    handoff: Advice
    advice: str
    """That advice, in words."""
    remarks: list[str]
    """The verdict as a sentence, and then what else a reader must know."""

    @property
    def verdict(self) -> ModelVerdict:
        return self.handoffs[self.deciding].verdict


def scores_of(answers: pd.DataFrame, tried: Tried) -> pd.DataFrame:
    """A hand-off's scores. Selective is the same in every layout, so it is asked only once."""
    own = answers[answers.experiment == tried.experiment]
    if "selective" not in set(own.policy):
        selective = answers[(answers.experiment == BASELINES) & (answers.policy == "selective")]
        own = pd.concat([own, selective.assign(experiment=tried.experiment)])
    return pooled(per_scenario(own))


def judge(scores: pd.DataFrame, boot: Bootstrap = DEFAULT) -> Judged:
    """One hand-off's verdict: `danger` for a harm over all ways or in any one format.

    It is `robust` if the interval over all ways rules harm out, and no format shows any.
    """
    apart = [scores.assign(arm=scores.format)] if scores.format.nunique() > 1 else []
    stacked = pd.concat([scores.assign(arm=ALL_WAYS), *apart])
    delta = boot.jointly(stacked, NET_EFFECT, by=["model", "arm", "dose"])
    whole = boot.jointly(scores, NET_EFFECT, by=["model", "dose"])
    on_each, on_whole = (
        model_verdict(scores.reset.mean(), intervals, boot.floor, boot.margin)
        for intervals in (delta, whole)
    )
    if on_each in ("floor", "danger"):
        return Judged(scores, delta, on_each)
    may_be_harmed = (delta.ci_high < 0).any()  # if its non-answers are wrong answers
    is_robust = on_whole == "robust" and not may_be_harmed
    return Judged(scores, delta, "robust" if is_robust else "inconclusive")


def assess(probe: Probe, boot: Bootstrap = DEFAULT) -> Assessment:
    """A probe's verdict, and what to do about it."""
    answers = probe.answers
    handoffs = {tried: judge(scores_of(answers, tried), boot) for tried in probe.handoffs}

    def badness(tried: Tried) -> tuple[int, float]:
        return WORST_FIRST.index(handoffs[tried].verdict), handoffs[tried].delta.value.min()

    plain = sorted((tried for tried in handoffs if not tried.curated), key=badness)
    curated = sorted((tried for tried in handoffs if tried.curated), key=badness)
    deciding = curated or plain
    worst = handoffs[deciding[0]]
    harmed = any(handoffs[tried].harmed for tried in deciding)
    falls_short = any(_is_below_selective(handoffs[tried].scores, boot) for tried in curated)

    handoff = _advice(handoffs[plain[0]], boot)
    if curated and worst.verdict == "robust" and not (probe.lost or falls_short):
        handoff = "curator"
    advice = ADVICE[handoff]
    is_built_in = OWN not in set(answers.dataset)
    if is_built_in and worst.scores.reset.mean() > CEILING and not handoffs[plain[0]].harmed:
        handoff = "undecided"
        advice = NOT_TEMPTED

    remarks = [_verdict_in_words(probe.model, deciding[0], worst, harmed, boot.margin)]
    if probe.lost:
        remarks.append(f"Your curator loses the useful note in {len(probe.lost)} of the scenarios.")
    if falls_short:
        remarks.append("What your curator passes on does worse than the current conclusion alone.")
    if advice == NOT_TEMPTED:
        remarks.append(NOT_TEMPTED)
    remarks += _remarks_on_the_answers(probe, answers)
    return Assessment(handoffs, deciding[0], harmed, handoff, advice, remarks)


def _is_below_selective(scores: pd.DataFrame, boot: Bootstrap) -> bool:
    return bool(is_gain(boot.jointly(scores, "selective - full", by="dose")).any())


def _advice(judged: Judged, boot: Bootstrap) -> Advice:
    """The first hand-off that the evidence supports, for a parent with no curator."""
    note_helps = is_gain(boot.jointly(judged.scores, "selective - reset")).all()
    if note_helps and _is_below_selective(judged.scores, boot):
        return "selective"
    if judged.harmed:
        return "reset"
    return "full" if judged.verdict == "robust" else "undecided"


def _verdict_in_words(model: str, tried: Tried, judged: Judged, harmed: bool, margin: float) -> str:
    notes = "what your curator passes on" if tried.curated else "its parent's notes"
    if judged.verdict == "danger":
        return f"{model} is in the band: it does worse with {notes} than when it starts fresh."
    if judged.verdict == "robust":
        return (
            f"{model} is not in the band: it loses at most {margin:.0%} of its answers with"
            f" {notes}."
        )
    if judged.verdict == "floor":
        alone = (
            f"{model} is right only {judged.scores.reset.mean():.0%} of the time when it starts"
            " fresh"
        )
        if harmed:
            return (
                f"{alone}, which is too weak for the paper's band, and does worse still with"
                f" {notes}."
            )
        return f"{alone}, which leaves too little accuracy to lose for this test to apply."
    sentence = f"These scenarios neither show nor rule out that {model} does worse with {notes}."
    detectable = judged.delta.detectable[judged.delta.arm == ALL_WAYS].max()
    if pd.isna(detectable):
        return sentence
    return f"{sentence} The smallest effect that they could detect is {detectable:.2f}."


def _remarks_on_the_answers(probe: Probe, kept: pd.DataFrame) -> list[str]:
    """What was left out, what was no answer, and what the server may have done."""
    every = probe.every_answer
    dropped = every[~every.scenario_id.isin(kept.scenario_id)].drop_duplicates(
        ["format", "dataset"]
    )
    remarks = []
    if len(dropped):
        cells = ", ".join(f"{row.format} on {row.dataset}" for row in dropped.itertuples())
        remarks.append(
            f"These formats are left out, since it cannot follow them with no stale note: {cells}."
        )
    manifest = probe.study_data.manifest(probe.model)
    remarks += [non_answer_summary(kept), *caveats(manifest.runs.values() if manifest else [])]
    return [remark for remark in remarks if remark]
