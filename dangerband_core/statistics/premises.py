"""What must hold before a claim can be tested. A claim is judged on the models that meet its premise."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.statistics.gates import effortfulness_gate
from dangerband_core.statistics.verdicts import Finding


class Verdict(NamedTuple):
    finding: Finding
    premise: str = ""


class Premise(NamedTuple):
    met: list[str]
    """The models, or data sets, that meet it."""
    of: list[str]
    needed: int
    text: str

    def keep(self, scores: pd.DataFrame) -> pd.DataFrame:
        return scores[scores.model.isin(self.met)]

    def judge(self, finding: Finding) -> Verdict:
        if len(self.of) < self.needed:
            return Verdict(Finding("not measured"))
        return Verdict(finding if len(self.met) >= self.needed else Finding("not testable"), self.text)

    def __and__(self, other: "Premise") -> "Premise":
        met, of = ([name for name in ours if name in theirs] for ours, theirs in zip(self[:2], other[:2], strict=True))
        return Premise(met, of, max(self.needed, other.needed), f"{self.text} {other.text}")


def premise(what: str, holds: pd.Series, needed: int = 1) -> Premise:
    """`holds` says for each model whether it does `what`."""
    met, failed = list(holds.index[holds.astype(bool)]), list(holds.index[~holds.astype(bool)])
    names = f"all {len(met)}" if len(met) > 2 and not failed else ", ".join(met) or "none"
    text = f"{what}: {names}" + f" (not {', '.join(failed)})" * bool(met and failed)
    return Premise(met, list(holds.index), needed, text + f"; {needed} needed" * (len(met) < needed > 1) + ".")


def above_chance(scores: pd.DataFrame, boot: Bootstrap, needed: int = 1) -> Premise:
    """A model that is not may not be reading the task at all."""
    lead = boot.mean("lead", scores, "reset - chance", by="model").set_index("model")
    return premise("Above chance", lead.ci_low.round(9) > 0, needed)


def in_gate(scores: pd.DataFrame, boot: Bootstrap, small: Sequence[str], needed: int = 1) -> Premise:
    """The paper's effortfulness gate, without which a net loss cannot be told from inability."""
    capability = scores.groupby("model", sort=False).reset.mean().dropna()
    benefit = boot.mean("benefit", scores, "selective - reset", by="model").set_index("model")
    return premise("Pass the gate", effortfulness_gate(capability, benefit, small), needed)


def mostly(what: str, share: pd.Series, needed: int = 1) -> Premise:
    """The model did what its arm asks at least half of the time."""
    return premise(what, share >= 0.5, needed)


def each_has_signal(scores: pd.DataFrame, boot: Bootstrap) -> Premise:
    """On each data set some model is above chance, so that there is capability for a router to go by."""
    signal = {name: bool(above_chance(rows, boot).met) for name, rows in scores.groupby("dataset", sort=False)}
    return premise("Have a model above chance", pd.Series(signal), needed=max(1, len(signal)))
