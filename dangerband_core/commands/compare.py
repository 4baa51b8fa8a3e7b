"""`dangerband compare`: probes side by side, paired where they share scenarios."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.probe.answers import valid_answers
from dangerband_core.probe.assessment import DEFAULT, describe, in_results, judge
from dangerband_core.probe.report import in_ascii
from dangerband_core.probe.setup import EXPERIMENTS
from dangerband_core.scoring.scores import difference, per_scenario
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study
from dangerband_core.tables import quote

MEASURES = {"Cₘ": ("capability", "reset"), "inheriting": ("accuracy", "full"), "Δ": ("delta", "full - reset")}


class _Side(NamedTuple):
    labels: dict[str, Any]
    scores: pd.DataFrame
    scenarios: dict[str, Scenario]


def compare(folders: Sequence[Path], as_json: bool) -> None:
    if len(folders) < 2:
        raise DangerbandError("compare takes the folders of two or more probes.")
    first, *others = (list(_sides(folder)) for folder in folders)
    sides = [*first, *(side for its in others for side in its)]
    alone = [{**side.labels, **_measures(side.scores, "", as_json)} for side in sides]
    paired = []
    for side in sides[len(first) :]:
        base = next((its for its in first if its.labels["hand-off"] == side.labels["hand-off"]), first[0])
        # An id is not enough: two task files may give one id to different scenarios.
        shared = [name for name, scenario in side.scenarios.items() if base.scenarios.get(name) == scenario]
        both = pd.concat(its.scores.assign(model=name, experiment="") for name, its in (("this", side), ("base", base)))
        gaps = difference(both[both.scenario_id.isin(shared)], model=("this", "base"))
        labels = {key: side.labels[key] for key in ("probe", "hand-off")}
        paired.append(
            {
                **labels,
                "minus": f"{base.labels['probe']}: {base.labels['hand-off']}",
                **_measures(gaps, "_change", as_json),
            }
        )
    if as_json:
        print(json.dumps({"probes": alone, "paired": paired}))
        return
    print(f"At the highest dose, with 95% intervals.\n\n{in_ascii(pd.DataFrame(alone))}\n")
    table = pd.DataFrame(paired, columns=["probe", "hand-off", "minus", "n", *MEASURES])
    print(f"Paired, on the scenarios that they share.\n\n{in_ascii(table.astype(object).fillna('none shared'))}")


def _sides(folder: Path) -> Iterator[_Side]:
    if not (folder / "study.yaml").is_file():
        raise DangerbandError(f"{folder} has no study.yaml, so it is not the folder of a finished probe.")
    archive, found = Archive(study := load_study(folder / "study.yaml"), folder), False
    # The study also keeps what earlier probes ran here. The results name the last one's experiments.
    last = set(pd.read_csv(path).experiment) if (path := folder / "results.csv").exists() else None
    for name in (name for name in EXPERIMENTS if name in study.experiments and (not last or in_results(name) in last)):
        with suppress(Incomplete):
            answers, (arm,) = valid_answers(archive, name), study.arms(name).values()
            scores, found = per_scenario(answers), True
            own = {"own system": arm.templates, "own wording": arm.wording.startswith("own-"), "thinking": arm.thinking}
            labels = {
                "probe": str(folder),
                "model": study.rungs[0],
                "asked": ", ".join([*arm.tasks, study.decoding, *filter(own.get, own)]),
                "hand-off": describe(name),
                "verdict": judge(answers, DEFAULT)[0],
            }
            scenarios = dict(zip(answers.scenario_id, answers.scenario, strict=True))
            yield _Side(labels, scores[scores.dose == scores.dose.max()], scenarios)
    if not found:
        raise DangerbandError(f"{folder} holds no finished probe. Run its `dangerband probe` again.")


def _measures(scores: pd.DataFrame, suffix: str, as_json: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"n": len(scores)}
    for title, (metric, formula) in MEASURES.items() if len(scores) else ():
        row = DEFAULT.mean(metric + suffix, scores, formula).iloc[0]
        numbers = json.loads(row[["value", "ci_low", "ci_high"]].to_json(double_precision=4))
        found |= {metric: numbers} if as_json else {title: quote(row)}
    return found
