"""The commands `probe` and `compare`."""

import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dangerband_core import paths
from dangerband_core.benchmark.study import load_study
from dangerband_core.edge.probe import report
from dangerband_core.edge.probe.answers import dry_run, measure, probe_folder, valid_answers
from dangerband_core.edge.probe.assessment import DEFAULT, assess, counts_of, describe, in_results, judge
from dangerband_core.edge.probe.report import in_ascii
from dangerband_core.edge.probe.setup import EXPERIMENTS, Setup, shipped
from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.requests import CHARACTERS_PER_TOKEN
from dangerband_core.notebook.results import as_csv, as_records
from dangerband_core.notebook.tables import quote
from dangerband_core.scoring.table import Tables
from dangerband_core.statistics.scores import difference, per_scenario


def probe(setup: Setup) -> set[str]:
    """Returns what `--fail-on` looks for: the verdict, and `danger` for any significant harm."""
    with redirect_stdout(sys.stderr):  # standard output is for the result alone
        measured = measure(setup)
    others = Tables(shipped(paths.DEFAULT_STUDY), paths.SHIPPED / "frozen_data")
    found, folder = assess(measured, others), measured.archive.data
    page = report.as_html(measured, found, list(others.study.models))
    probe_folder(folder).write({"results.csv": as_csv(found.results).encode(), "report.html": page.encode()})
    if setup.as_json:
        each = [
            {"layout": EXPERIMENTS[e][0], "curated": EXPERIMENTS[e][1], "verdict": v} for e, v in found.verdicts.items()
        ]
        summary = {"verdict": found.verdict, "handoff": found.handoff, "remarks": found.remarks, "layouts": each}
        print(json.dumps({**summary, "harmed": found.harmed, "results": as_records(found.results)}))
    else:
        print(f"{report.as_text(measured, found)}\n\nReport: {folder / 'report.html'}")
    return {found.verdict, *["danger"] * found.harmed}


def estimate(setup: Setup) -> None:
    with redirect_stdout(sys.stderr):
        cost = dry_run(setup)
    if setup.as_json:
        print(json.dumps(cost))
        return
    replies = f", and at most {cost['max_reply_tokens']:,} in reply" * bool(cost["max_reply_tokens"])
    print(f"It would make {cost['requests']:,} requests, with {cost['prompt_tokens']:,} tokens of prompt{replies}.")
    if setup.endpoint:
        print(f"A token is taken for {CHARACTERS_PER_TOKEN} characters. Checking the server adds some requests.")
    if not cost["level_chosen"]:
        print("The difficulty is not chosen yet. Each further level that it tries adds up to 64 requests.")


SCENARIO = ["scenario_id", "task", "evidence", "useful_text", "stale_text", "action_correct", "action_stale", "options"]
COMPARED = {"Cₘ": ("capability", "reset"), "inheriting": ("accuracy", "full"), "Δ": ("delta", "full - reset")}


class _Side(NamedTuple):
    labels: dict[str, Any]
    scores: pd.DataFrame
    scenarios: dict[str, tuple[str, ...]]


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
    table = pd.DataFrame(paired, columns=["probe", "hand-off", "minus", "n", *COMPARED])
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
                "verdict": judge(counts_of(answers), DEFAULT)[0],
            }
            scenarios = {name: tuple(fields) for name, *fields in answers[SCENARIO].itertuples(index=False)}
            yield _Side(labels, scores[scores.dose == scores.dose.max()], scenarios)
    if not found:
        raise DangerbandError(f"{folder} holds no finished probe. Run its `dangerband probe` again.")


def _measures(scores: pd.DataFrame, suffix: str, as_json: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"n": len(scores)}
    for title, (metric, formula) in COMPARED.items() if len(scores) else ():
        row = DEFAULT.mean(metric + suffix, scores, formula).iloc[0]
        numbers = json.loads(row[["value", "ci_low", "ci_high"]].to_json(double_precision=4))
        found |= {metric: numbers} if as_json else {title: quote(row)}
    return found
