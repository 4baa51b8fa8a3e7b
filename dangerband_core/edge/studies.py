"""The commands on a study's answers: `run`, `status`, `calibrate` and `verify`."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice, zip_longest
from typing import TYPE_CHECKING

import pandas as pd

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.scenario import Dice
from dangerband_core.benchmark.study import Study
from dangerband_core.edge.recorder import record_deliveries
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured, notice
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.backend import connect, reference
from dangerband_core.generation.frozen import check_hash, check_start, scenario_file, unfrozen
from dangerband_core.generation.plan import answered, models_to_ask, scenarios_of, trials
from dangerband_core.generation.replay import replay_exchanges
from dangerband_core.generation.runner import Runner
from dangerband_core.generation.store import AnswerStore, is_store
from dangerband_core.generation.trials import Exchange, Trial
from dangerband_core.paths import writable
from dangerband_core.scoring.table import Tables
from dangerband_core.statistics.bootstrap import bootstrap
from dangerband_core.statistics.gates import effortfulness_gate, pick_level
from dangerband_core.statistics.scores import rate

if TYPE_CHECKING:
    from dangerband_core.edge.cluster import Cluster


def run(
    archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None, cluster: "Cluster | None" = None
) -> None:
    study = archive.study
    writable(archive.data, "--data")
    label = study.label(model) if model else None
    # A misspelt name fails here, and not hours in.
    chosen = [experiment for experiment in experiments or study.experiments if _involves(study, experiment, label)]
    for experiment in chosen:
        record_deliveries(archive, experiment, limit)
    archive = archive.reopened()
    runner, waiting, generated = Runner(archive, connect, limit), dict[str, DangerbandError](), 0
    needed = [m for m in models_to_ask(archive, chosen, partial(Arm.planned, limit=limit)) if label in (None, m)]
    if cluster and any(not study.models[m].endpoint for m in needed):
        cluster.check_gpus()
    for gated, refusal in runner.check(needed).items():
        notice(f"Going on without {gated}. {refusal}")
        waiting |= {experiment: refusal for experiment in chosen if _involves(study, experiment, gated)}
    chosen = [experiment for experiment in chosen if experiment not in waiting]
    if cluster:
        generated = cluster.run(archive, chosen, label, limit)
        # The pass below then asks nothing. It finishes the records, and finds what could not be run.
        runner = Runner(archive.reopened(), connect, limit)
    for experiment in chosen:
        try:
            runner.run(experiment, label)
        except Incomplete as error:  # it waits for another model or a data set, and the rest need not
            waiting[experiment] = error
    print(f"Study {study.name}. Generated {generated + runner.generated:,} answers.")
    if waiting:
        raise Incomplete(" ".join(f"{experiment} is not done. {error}" for experiment, error in waiting.items()))


def _involves(study: Study, experiment: str, label: str | None) -> bool:
    for arm in study.arms(experiment).values():
        on_ladder = study.rungs if not arm.models or arm.needs_control else []
        if label is None or label in (*arm.models, *on_ladder, arm.parent):
            return True
    return False


def status(archive: Archive) -> None:
    study = archive.study
    left, width = (max(map(len, names)) + 2 for names in ([*study.experiments, "experiment"], study.models))
    print(f"Study {study.name}\n{'experiment':{left}}{'model':{width}}{'done':>8}{'missing':>9}")
    missing, waiting = 0, []
    for experiment in study.experiments:
        try:
            wanted = trials(archive, experiment, Arm.planned)
        except Incomplete as error:
            print(f"{experiment:{left}}{error}")
            waiting.append(experiment)
            continue
        total = Counter(trial.model for trial in wanted)
        done = Counter(trial.model for trial, _ in answered(archive, wanted))
        for model in (model for model in study.models if model in total):
            print(f"{experiment:{left}}{model:{width}}{done[model]:>8}{total[model] - done[model]:>9}")
        missing += total.total() - done.total()
    if waiting:
        print(f"Missing: {missing:,} instances, and all of {', '.join(waiting)}.")
    else:
        print(f"Missing: {missing:,} instances." if missing else "Nothing is missing.")


def calibrate(archive: Archive) -> None:
    study = archive.study
    if not study.levels:
        raise DangerbandError(f"Study {study.name} has no levels to calibrate.")
    if models := models_to_ask(archive, ["calibration"], Arm.planned):
        writable(archive.data, "--data")
        for refusal in (runner := Runner(archive, connect)).check(models).values():
            raise refusal
        runner.run("calibration")
    answers = (tables := Tables(study, archive.data)).answers("calibration")
    # Levels are compared by the share of right answers, which non-answers would lower.
    tables.check_validity(answers.assign(arm=""))

    print(f"Study {study.name}\n")
    picks = {}
    for task in study.levels:
        at = {level: answers[answers.arm.str.startswith(f"{task}/{level}/")] for level in study.levels_to_try(task)}
        capability = pd.DataFrame({level: rate(rows, "correct", "reset").mean() for level, rows in at.items()}).T
        picks[task] = level = pick_level(capability)
        reset, selective = (rate(at[level], "correct", policy) for policy in ("reset", "selective"))
        benefit = bootstrap(selective - reset[selective.columns]).pointwise()
        gate = effortfulness_gate(capability.loc[level], benefit, study.small_models)
        print(f"{task}: Reset accuracy on {study.calibration_n} development scenarios per level")
        print(capability.rename_axis(columns=None).to_string(float_format="{:.2f}".format))
        print(f"Gate at {level}: " + ", ".join(f"{m} {'passes' if ok else 'fails'}" for m, ok in gate.items()) + "\n")
    print("levels: {" + ", ".join(f"{task}: {level}" for task, level in picks.items()) + "}")
    print("The study has these levels." if picks == study.levels else "To adopt them, put that line in the study.")


Cells = dict[tuple[str, str], dict[Exchange, Trial]]
"""The exchanges of each experiment and model."""


def verify(archive: Archive, replay: int, seed: int, model: str | None) -> None:
    study, data = archive.study, archive.data
    label = study.label(model) if model else None
    stores = [
        AnswerStore(at) for folder in archive.folders for at in sorted(folder.glob("answers/*/*/")) if is_store(at)
    ]
    if not any(store.answers for store in stores):
        raise DangerbandError(f"{data} holds no answers.")
    found = (path for folder in archive.folders for path in folder.glob("scenarios/*/*/scenarios.*"))
    frozen = sorted({path.with_suffix(".jsonl") for path in found if path.suffix != ".partial"})
    for path in frozen:
        check_hash(path)
    for store in stores:
        for experiment, start in store.manifest.scenarios.items():
            check_start(store.folder.parents[2] / "scenarios" / experiment / "scenarios.jsonl", start)
    total, models = sum(len(store.answers) for store in stores), {store.manifest.identity for store in stores}

    cells: Cells = defaultdict(dict)
    for experiment in ("calibration", *study.experiments):
        planned = scenarios_of(archive, experiment, Arm.planned, so_far=True)
        unfrozen(scenario_file(data, study.name, experiment), planned)
        with suppress(NotMeasured):
            for trial, exchanges in answered(archive, trials(archive, experiment, Arm.planned, so_far=True)):
                for exchange in exchanges:
                    cells[experiment, exchange.identity.model][exchange] = trial
    print(f"Hashes agree: {total:,} answers of {len(models)} models, and {len(frozen)} scenario files.")
    rebuilt = len({exchange.key for exchange in chain(*cells.values())})
    print(f"{rebuilt:,} of those answers have the key of a prompt that study {study.name} rebuilds.")
    if replay:
        name = study.models[label].name if label else None
        chosen = {cell: pile for cell, pile in cells.items() if name in (None, cell[1])}
        replay_exchanges(_sample(archive, chosen, replay, seed), archive.real_data, partial(reference, archive))


def _sample(archive: Archive, cells: Cells, n: int, seed: int) -> dict[Exchange, Trial]:
    """Experiments and models take turns, so that a small sample still reaches as many as it can."""
    trial_of = {exchange: trial for pile in cells.values() for exchange, trial in pile.items()}
    scenarios = (trial.scenario for trial in trial_of.values())
    for dataset in sorted({s.domain for s in scenarios if not archive.real_data.has_text(s)}):
        print(f"Leaving out {dataset}, whose text is not stored. To replay it, add --{dataset} FILE.")
    dice = Dice(f"replay/{seed}")
    piles = [
        dice.shuffled([e for e in pile if archive.real_data.has_text(pile[e].scenario)]) for pile in cells.values()
    ]
    in_turn = dict.fromkeys(filter(None, chain(*zip_longest(*dice.shuffled(piles)))))
    if not in_turn:
        raise DangerbandError(f"Study {archive.study.name} has no stored answers to replay.")
    return {exchange: trial_of[exchange] for exchange in islice(in_turn, n)}
