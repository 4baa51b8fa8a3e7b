"""The premises of the preregistration. A claim is judged on the models that meet its premise."""

from collections.abc import Sequence

import pandas as pd

from dangerband_core.statistics.claims import Premise
from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.statistics.gates import effortfulness_gate


def premise(what: str, holds: pd.Series, needed: int = 1, of_models: bool = True) -> Premise:
    """The premise that a model does `what`. `holds` says for each model whether it does."""
    met = list(holds.index[holds.astype(bool)])
    failed = list(holds.index[~holds.astype(bool)])
    names = f"all {len(met)}" if len(met) > 2 and not failed else ", ".join(met) or "none"
    text = f"{what}: {names}"
    if met and failed:
        text += f" (not {', '.join(failed)})"
    if needed > 1 and len(met) < needed:
        text += f"; {needed} needed"
    return Premise(met, list(holds.index), needed, f"{text}.", of_models)


def above_chance(scores: pd.DataFrame, boot: Bootstrap, needed: int = 1) -> Premise:
    """The premise that a model is above chance under Reset, and so reads the task at all."""
    lead = boot.mean("lead", scores, "reset - chance", by="model").set_index("model")
    return premise("Above chance", lead.ci_low.round(9) > 0, needed)


def in_gate(
    scores: pd.DataFrame, boot: Bootstrap, small: Sequence[str], needed: int = 1
) -> Premise:
    """The premise that a model passes the paper's effortfulness gate.

    Without it, a net loss cannot be told from inability. The `small` models must also gain from the
    useful note.
    """
    capability = scores.groupby("model", sort=False).reset.mean().dropna()
    benefit = boot.mean("benefit", scores, "selective - reset", by="model").set_index("model")
    passes = effortfulness_gate(capability, benefit, small, boot.floor)
    return premise("Pass the gate", passes, needed)


def mostly(what: str, share: pd.Series, needed: int = 1) -> Premise:
    """The premise that a model did what its arm asks at least half of the time."""
    return premise(what, share >= 0.5, needed)


def each_has_signal(scores: pd.DataFrame, boot: Bootstrap) -> Premise:
    """The premise that on each data set some model is above chance, for a router to go by."""
    signal = {
        name: bool(above_chance(rows, boot).met)
        for name, rows in scores.groupby("dataset", sort=False)
    }
    needed = max(1, len(signal))
    return premise("Have a model above chance", pd.Series(signal), needed, of_models=False)
