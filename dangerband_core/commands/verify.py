"""`dangerband verify`."""

from collections import defaultdict
from contextlib import suppress
from itertools import chain, islice, zip_longest

from dangerband_core.benchmark.scenario import Dice
from dangerband_core.errors import DangerbandError
from dangerband_core.plan import Incomplete, answered, scenarios_of, trials
from dangerband_core.storage.answers import AnswerStore, is_store
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.scenarios import check_hash, scenario_file, unfrozen
from dangerband_core.study import Arm
from dangerband_core.trials import Exchange


def verify(archive: Archive, replay: int, seed: int, model: str | None) -> None:
    study, data = archive.study, archive.data
    label = study.label(model) if model else None
    stores = [AnswerStore(folder) for folder in sorted(data.glob("answers/*/*/")) if is_store(folder)]
    if not any(store.answers for store in stores):
        raise DangerbandError(f"{data} holds no answers.")
    frozen = sorted({path.with_suffix(".jsonl") for path in data.glob("scenarios/*/*/scenarios.*")})
    for path in frozen:
        check_hash(path)
    experiments = ["calibration", *study.experiments]
    for experiment in experiments:
        unfrozen(scenario_file(data, study.name, experiment), scenarios_of(study, experiment, Arm.planned))
    total = sum(len(store.answers) for store in stores)
    print(f"Hashes agree: {total:,} answers of {len(stores)} models, and {len(frozen)} scenario files.")

    cells = _exchanges(archive, experiments)
    rebuilt = len(set(chain(*cells.values())))
    print(f"{rebuilt:,} of those answers have the hash of a prompt that study {study.name} rebuilds.")
    if replay:
        from dangerband_core.generation.replay import replay_exchanges

        # Experiments and models take turns, so that a small sample still reaches as many as it can.
        dice, name = Dice(f"replay/{seed}"), study.models[label].name if label else None
        piles = [dice.shuffled(pile) for (_, m), pile in cells.items() if name in (None, m)]
        in_turn = dict.fromkeys(filter(None, chain(*zip_longest(*dice.shuffled(piles)))))
        if not in_turn:
            raise DangerbandError(f"Study {study.name} has no stored answers to replay.")
        replay_exchanges(list(islice(in_turn, replay)))


def _exchanges(archive: Archive, experiments: list[str]) -> dict[tuple[str, str], list[Exchange]]:
    cells: dict[tuple[str, str], list[Exchange]] = defaultdict(list)
    for experiment in experiments:
        with suppress(Incomplete):
            for _, exchanges in answered(archive, trials(archive, experiment, Arm.planned)):
                for exchange in exchanges:
                    cells[experiment, exchange.identity.model].append(exchange)
    return cells
