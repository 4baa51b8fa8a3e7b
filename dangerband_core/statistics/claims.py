"""A claim's verdict, and the premise that must hold before the claim can be tested."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import pandas as pd

VerdictWord = Literal["supported", "contradicted", "inconclusive", "not testable", "not measured"]


class Verdict(NamedTuple):
    """What became of a claim."""

    verdict: VerdictWord
    n: int = 0
    detectable: float = float("nan")
    """The smallest effect that n scenarios would show four times in five."""
    tested: dict[str, Any] = {}
    """The interval that came nearest to another verdict, as a row of results."""
    premise: str = ""
    """Who met the premise, as a sentence."""


def agreed(verdicts: Iterable[Verdict]) -> Verdict:
    """The first of these verdicts, made inconclusive if any other differs from it."""
    first, *others = verdicts
    if any(other.verdict != first.verdict for other in others):
        return first._replace(verdict="inconclusive")
    return first


class Premise(NamedTuple):
    """Who may be judged. A rule could otherwise be confident about a model that only guessed."""

    met: list[str]
    """The models, or the data sets, that meet it."""
    of: list[str]
    """All that were looked at."""
    needed: int
    """How many must meet it."""
    text: str
    of_models: bool = True

    def keep(self, scores: pd.DataFrame) -> pd.DataFrame:
        """The scores of the models that meet it."""
        return scores[scores.model.isin(self.met)] if self.of_models else scores

    def judge(self, verdict: Verdict) -> Verdict:
        """The verdict if enough meet the premise, and otherwise `not testable`."""
        if len(self.of) < self.needed:
            return Verdict("not measured")
        if len(self.met) < self.needed:
            return Verdict("not testable", premise=self.text)
        return verdict._replace(premise=self.text)

    def __and__(self, other: "Premise") -> "Premise":
        """The premise that both hold."""
        return Premise(
            met=[name for name in self.met if name in other.met],
            of=[name for name in self.of if name in other.of],
            needed=max(self.needed, other.needed),
            text=f"{self.text} {other.text}",
        )
