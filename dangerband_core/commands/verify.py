"""`dangerband verify`."""

from collections import defaultdict
from functools import partial
from itertools import chain, islice, zip_longest

from dangerband_core.benchmark.scenario import Dice, Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.connect import reference
from dangerband_core.generation.replay import replay_exchanges
from dangerband_core.plan import scenarios_of, stored
from dangerband_core.storage.answers import AnswerStore, is_store
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.scenarios import check_hash, check_start, scenario_file, unfrozen
from dangerband_core.study import Arm
from dangerband_core.trials import Exchange

Cells = dict[tuple[str, str], dict[Exchange, Scenario]]
"""The exchanges of each experiment and model."""


def verify(archive: Archive, replay: int, seed: int, model: str | None) -> None:
    study, data = archive.study, archive.data
    label = study.label(model) if model else None
    stores = [AnswerStore(folder) for folder in sorted(data.glob("answers/*/*/")) if is_store(folder)]
    if not any(store.answers for store in stores):
        raise DangerbandError(f"{data} holds no answers.")
    frozen = sorted(
        {path.with_suffix(".jsonl") for path in data.glob("scenarios/*/*/scenarios.*") if path.suffix != ".partial"}
    )
    for path in frozen:
        check_hash(path)
    for store in stores:
        for experiment, start in store.manifest.scenarios.items():
            check_start(data / "scenarios" / experiment / "scenarios.jsonl", start)
    total = sum(len(store.answers) for store in stores)

    cells: Cells = defaultdict(dict)
    for experiment in ("calibration", *study.experiments):
        planned = scenarios_of(archive, experiment, Arm.planned, so_far=True)
        unfrozen(scenario_file(data, study.name, experiment), planned)
        for trial, exchanges in stored(archive, experiment):
            for exchange in exchanges:
                cells[experiment, exchange.identity.model][exchange] = trial.scenario
    print(f"Hashes agree: {total:,} answers of {len(stores)} models, and {len(frozen)} scenario files.")
    rebuilt = len(set(chain(*cells.values())))
    print(f"{rebuilt:,} of those answers have the key of a prompt that study {study.name} rebuilds.")
    if replay:
        name = study.models[label].name if label else None
        chosen = {cell: pile for cell, pile in cells.items() if name in (None, cell[1])}
        replay_exchanges(_sample(archive, chosen, replay, seed), archive.real_data, partial(reference, archive))


def _sample(archive: Archive, cells: Cells, n: int, seed: int) -> dict[Exchange, Scenario]:
    """Experiments and models take turns, so that a small sample still reaches as many as it can."""
    scenarios = {exchange: scenario for pile in cells.values() for exchange, scenario in pile.items()}
    for dataset in sorted({s.domain for s in scenarios.values() if not archive.real_data.has_text(s)}):
        print(f"Leaving out {dataset}, whose text is not stored. To replay it, add --{dataset} FILE.")
    dice = Dice(f"replay/{seed}")
    piles = [dice.shuffled([e for e in pile if archive.real_data.has_text(pile[e])]) for pile in cells.values()]
    in_turn = dict.fromkeys(filter(None, chain(*zip_longest(*dice.shuffled(piles)))))
    if not in_turn:
        raise DangerbandError(f"Study {archive.study.name} has no stored answers to replay.")
    return {exchange: scenarios[exchange] for exchange in islice(in_turn, n)}
