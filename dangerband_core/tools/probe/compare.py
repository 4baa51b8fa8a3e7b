"""`dangerband compare`: probes side by side, and paired on the scenarios that they share."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.tables import quote
from dangerband_core.statistics.scores import difference
from dangerband_core.tools.probe.answers import Probe, open_probe
from dangerband_core.tools.probe.assessment import DEFAULT, judge, scores_of
from dangerband_core.tools.probe.layouts import Tried
from dangerband_core.tools.probe.report import in_ascii

SCENARIO = [
    "scenario_id",
    "task",
    "evidence",
    "useful_text",
    "stale_text",
    "action_correct",
    "action_stale",
]
"""What two scenarios must share to be paired. Two task files may give one id to different ones."""
COMPARED = {
    "Cₘ": ("capability", "reset"),
    "inheriting": ("accuracy", "full"),
    "Δ": ("delta", "full - reset"),
}


class _Side(NamedTuple):
    """One hand-off of one probe."""

    labels: dict[str, Any]
    scores: pd.DataFrame
    """At its highest dose."""


def compare(folders: Sequence[Path], as_json: bool) -> None:
    """Print each probe's hand-offs, and each later probe's minus the first probe's."""
    if len(folders) < 2:
        raise DangerbandError("compare takes the folders of two or more probes.")
    first = _sides(folders[0])
    later = [side for folder in folders[1:] for side in _sides(folder)]
    alone = [{**side.labels, **_measures(side.scores, "", as_json)} for side in first + later]
    paired = [_paired(side, first, as_json) for side in later]
    if as_json:
        print(json.dumps({"probes": alone, "paired": paired}))
        return
    pairs = pd.DataFrame(paired, columns=["probe", "hand-off", "minus", "n", *COMPARED])
    print(f"At the highest dose, with 95% intervals.\n\n{in_ascii(pd.DataFrame(alone))}\n")
    print("Paired, on the scenarios that they share.\n")
    print(in_ascii(pairs.astype(object).fillna("none shared")))


def _sides(folder: Path) -> list[_Side]:
    probe = open_probe(folder)
    sides = []
    for tried in probe.handoffs:
        scores = scores_of(probe.answers, tried)
        labels = {
            "probe": str(folder),
            "model": probe.model,
            "asked": _how_asked(probe, tried),
            "hand-off": str(tried),
            "verdict": judge(scores).verdict,
        }
        sides.append(_Side(labels, scores[scores.dose == scores.dose.max()]))
    return sides


def _how_asked(probe: Probe, tried: Tried) -> str:
    """The formats, and whatever the user chose for this probe."""
    study = probe.study_data.study
    (arm,) = study.arms(tried.experiment).values()
    chosen = {
        "own tasks": study.task_file,
        "own system": arm.templates or study.prompts.grammar.system,
        "own wording": arm.wording.startswith("own-"),
        "thinking": arm.thinking,
    }
    formats = "/".join(sorted(probe.answers.format.unique()))
    return ", ".join([formats, *(name for name, value in chosen.items() if value)])


def _paired(side: _Side, bases: list[_Side], as_json: bool) -> dict[str, Any]:
    """A hand-off minus that of the first probe with its layout, and if possible its curator."""
    handoff = side.labels["hand-off"]

    def likeness(base: _Side) -> tuple[bool, bool]:
        other = base.labels["hand-off"]
        return other == handoff, other.partition(",")[2] == handoff.partition(",")[2]

    base = max(bases, key=likeness)
    shared = side.scores[SCENARIO].merge(base.scores[SCENARIO]).scenario_id
    both = pd.concat([side.scores.assign(model="this"), base.scores.assign(model="base")])
    both = both[both.scenario_id.isin(shared)].assign(experiment="", dose=0, dataset="")
    return {
        "probe": side.labels["probe"],
        "hand-off": handoff,
        "minus": f"{base.labels['probe']}: {base.labels['hand-off']}",
        **_measures(difference(both, model=("this", "base")), "_change", as_json),
    }


def _measures(scores: pd.DataFrame, suffix: str, as_json: bool) -> dict[str, Any]:
    """The number of scenarios and, if there are any, each of `COMPARED`."""
    found: dict[str, Any] = {"n": len(scores)}
    if scores.empty:
        return found
    for title, (metric, formula) in COMPARED.items():
        row = DEFAULT.mean(metric + suffix, scores, formula).iloc[0]
        if as_json:
            found[metric] = json.loads(
                row[["value", "ci_low", "ci_high"]].to_json(double_precision=4)
            )
        else:
            found[title] = quote(row)
    return found
