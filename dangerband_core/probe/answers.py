"""Find a difficulty at which a model has accuracy to lose, and get its answers there.

A probe is an ordinary study of one model, so its folder can be verified, exported and resumed like any.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from pydantic import ValidationError

from dangerband_core import paths
from dangerband_core.benchmark.own import OWN, as_task_file, read_tasks
from dangerband_core.benchmark.scenario import DEVELOPMENT
from dangerband_core.benchmark.tasks import TASKS
from dangerband_core.errors import DangerbandError, Incomplete, explain
from dangerband_core.generation.backend import Backend
from dangerband_core.generation.connect import connect
from dangerband_core.generation.runner import Runner
from dangerband_core.notebook.parameters import Parameters
from dangerband_core.probe.study_file import save_study
from dangerband_core.records import sha256
from dangerband_core.scoring.table import answer_table, rate
from dangerband_core.scoring.validity import CAUSES, check_validity
from dangerband_core.statistics.gates import EFFORTFUL
from dangerband_core.storage import files
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.scenarios import serialise
from dangerband_core.study import Arm, Study

SCENARIOS = 72
"""The fewest on which a model that the notes do not move can be called `robust`."""
DOSES = [2, 8, 32]
EXAMPLE = "HuggingFaceTB/SmolLM2-360M-Instruct"
START = {"aggregation": "med", "counting": "hard"}
"""The shipped study's levels, where the most can be compared."""
AIM = (0.5, 0.9)
"""Above the gate's floor, because a level is judged on few scenarios."""
DEVELOPMENT_SCENARIOS = 16


class Probe(NamedTuple):
    archive: Archive
    tried: pd.DataFrame
    """Reset accuracy at each `task` and `level` of the search, and whether it was `chosen`."""
    answers: pd.DataFrame


def measure(
    model: str,
    out: Path | None = None,
    *,
    endpoint: str | None = None,
    tasks: Path | None = None,
    limit: int | None = None,
    dtype: str = "float32",
    concurrency: int = 4,
) -> Probe:
    """Asks the model only what `out` does not hold yet."""
    spec = {"name": model} | ({} if endpoint is None else {"endpoint": endpoint, "concurrency": concurrency})
    fields: dict[str, Any] = {"name": "probe", "ladder": [spec], "dtype": dtype}
    fields["decoding"] = "closed" if endpoint is None else "free"
    study = _study(fields, {})
    fields["ladder"] = [study.ladder[0].as_json()]
    own = read_tasks(tasks) if tasks else ()
    folder = _own_folder(out, "-".join(["probe", study.rungs[0], *([tasks.stem] if tasks else [])]))
    core: dict[str, Any] = {"n": limit or SCENARIOS, "doses": DOSES}
    experiments: dict[str, Any] = {}

    @cache
    def backend() -> Backend:
        return connect(Archive(study, folder), study.rungs[0])

    def answers_of(name: str, experiment: dict[str, Any]) -> tuple[Archive, pd.DataFrame]:
        experiments[name] = experiment
        archive = Archive(_study(fields, experiments, folder), folder)
        try:
            answers = answer_table(archive, name, Arm.planned)
        except Incomplete:
            Runner(archive, lambda *_: backend(), stop_for=CAUSES).run(name)
            answers = answer_table(archive, name, Arm.planned)
        check_validity(archive, answers)
        return archive, answers

    def capability(task: str, level: str) -> float:
        n = min(DEVELOPMENT_SCENARIOS, core["n"])
        experiment = {"tasks": [f"{task}/{level}"], "seed": DEVELOPMENT, "n": n, "baselines": ["reset"]}
        return float(rate(answers_of(f"{task}-{level}", experiment)[1], "correct", "reset").mean(axis=None))

    if tasks:
        tried = search({}, capability)
        # Other tasks are another study, so a folder's frozen scenarios never stand in the way.
        name = f"probe-{sha256(serialise(own))[:8]}"
        fields |= {"name": name, "task_file": f"{name}.jsonl"}
        folder.mkdir(parents=True, exist_ok=True)
        files.replace(folder / fields["task_file"], as_task_file(own).encode())
        core |= {"tasks": [OWN], "n": min(limit or len(own), len(own))}
    else:
        tried = search(START, capability)
        core["tasks"] = [f"{row.task}/{row.level}" for row in tried[tried.chosen].itertuples()][: core["n"]]
    archive, answers = answers_of("core", core)
    save_study(folder / "study.yaml", {**fields, "experiments": experiments})
    return Probe(archive, tried, answers)


def measure_or_example(given: Parameters) -> Probe:
    """For the notebook, which reads a stored probe unless it is given a model."""
    if given.model is not None:
        return measure(given.model, given.out, endpoint=given.endpoint, tasks=given.tasks, limit=given.n)
    if given.endpoint or given.tasks or given.out:
        raise DangerbandError("Bad parameter. endpoint, tasks and out need a model.")
    return measure(EXAMPLE, paths.root() / "frozen_data" / "probe")


def _own_folder(out: Path | None, name: str) -> Path:
    folder = (out or Path(paths.safe_name(name)[:100])).absolute()
    if not ((study := folder / "study.yaml").exists() and study.read_bytes().startswith(b"name: probe")):
        for path in (study, folder / "report.html", folder / "results.csv"):
            if path.exists():
                raise DangerbandError(f"{path} is not a probe's, and would be overwritten. Name another folder.")
    return folder


def _study(fields: dict[str, Any], experiments: dict[str, Any], folder: Path | None = None) -> Study:
    try:
        return Study.model_validate({**fields, "experiments": experiments, "source": "probe"}, context=folder)
    except ValidationError as error:
        raise DangerbandError(explain(error).removeprefix("ladder.0").lstrip(".: ")) from None


def search(start: dict[str, str], capability: Callable[[str, str], float]) -> pd.DataFrame:
    """Step to easier or harder levels until one is within the aim. No note is shown, so no harm can steer it."""
    rows = []
    for task, level in start.items():
        levels, found = TASKS[task].levels, dict[str, float]()
        at = levels.index(level)
        while 0 <= at < len(levels) and levels[at] not in found:
            found[levels[at]] = c_m = round(capability(task, levels[at]), 9)
            at += (c_m > AIM[1]) - (c_m < AIM[0])
        # A level that is too easy still has accuracy to lose. Among equals, the last one tried.
        best = min(reversed(found), key=lambda name: (found[name] < EFFORTFUL[0], abs(found[name] - sum(AIM) / 2)))
        rows += [(task, name, c_m, name == best) for name, c_m in found.items()]
    tried = pd.DataFrame(rows, columns=["task", "level", "capability", "chosen"])
    # A task that the model cannot do at any level would only dilute the other.
    if (able := tried.chosen & (tried.capability >= EFFORTFUL[0])).any():
        return tried.assign(chosen=able)
    return tried
