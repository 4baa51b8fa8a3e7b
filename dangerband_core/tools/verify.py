"""`dangerband verify`: check every stored hash, and ask the real models some prompts again."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from itertools import chain, islice, zip_longest

from dangerband_core import files
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.scenario import Dice
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.generation.backend import reference
from dangerband_core.generation.chain import Exchange, Trial
from dangerband_core.generation.plan import answered, scenarios_of, trials
from dangerband_core.generation.replay import replay_exchanges
from dangerband_core.generation.scenario_files import (
    check_hash,
    check_start,
    check_unchanged,
    scenario_file,
)
from dangerband_core.generation.store import AnswerStore, is_store
from dangerband_core.generation.study_data import StudyData

Piles = dict[tuple[str, str], dict[Exchange, Trial]]
"""The exchanges of each experiment and model, each with a trial that it belongs to."""


def verify(study_data: StudyData, replay: int, seed: int, model: str | None) -> None:
    """Check the hashes and the prompts, and then replay so many answers, of one model or of all."""
    study = study_data.study
    name = study.models[study.label(model)].name if model else None
    hashes = _check_hashes(study_data)
    piles = _rebuilt_exchanges(study_data)
    rebuilt = len({exchange.key for exchange in chain(*piles.values())})
    print(hashes)
    print(
        f"{rebuilt:,} of those answers have the key of a prompt that study {study.name} rebuilds."
    )
    if replay:
        chosen = [pile for (_, answerer), pile in piles.items() if name in (None, answerer)]
        sample = _sample(study_data, chosen, replay, seed)
        replay_exchanges(sample, study_data.real_data, partial(reference, study_data))


def _check_hashes(study_data: StudyData) -> str:
    """Check every store and every file of scenarios, and return a sentence that counts them."""
    folders = chain(*(files.matching(data, "answers/*/*/") for data in study_data.folders))
    # Opening one checks it.
    stores = [AnswerStore(folder) for folder in folders if is_store(folder)]
    total = sum(len(store.answers) for store in stores)
    if not total:
        raise DangerbandError(f"{study_data.folder} holds no answers.")
    # A file that is missing beside its hash must fail too.
    found = chain(
        *(files.matching(data, "scenarios/*/*/scenarios.*") for data in study_data.folders)
    )
    frozen = sorted({path.with_suffix(".jsonl") for path in found if path.suffix != ".partial"})
    for path in frozen:
        check_hash(path)
    for store in stores:
        data = store.folder.parents[2]
        for name, start in store.manifest.scenarios.items():
            check_start(data / "scenarios" / name / "scenarios.jsonl", start)
    models = len({store.manifest.identity for store in stores})
    return f"Hashes agree: {total:,} answers of {models} models, and {len(frozen)} scenario files."


def _rebuilt_exchanges(study_data: StudyData) -> Piles:
    """The stored answers whose prompts the study makes. A scenario that has changed is an error."""
    study = study_data.study
    piles: Piles = defaultdict(dict)
    for experiment in ("calibration", *study.experiments):
        planned = scenarios_of(study_data, experiment, Arm.planned, so_far=True)
        check_unchanged(scenario_file(study_data.folder, study.name, experiment), planned)
        with suppress(NotMeasured):
            wanted = trials(study_data, experiment, Arm.planned, so_far=True)
            for trial, exchanges in answered(study_data, wanted, older_too=True):
                for exchange in exchanges:
                    piles[experiment, exchange.identity.model][exchange] = trial
    return piles


def _sample(
    study_data: StudyData, piles: list[dict[Exchange, Trial]], n: int, seed: int
) -> dict[Exchange, Trial]:
    """n exchanges to replay. The piles take turns, so that a few reach as many as they can."""
    has_text = study_data.real_data.has_text
    trial_of = {exchange: trial for pile in piles for exchange, trial in pile.items()}
    textless = {
        trial.scenario.domain for trial in trial_of.values() if not has_text(trial.scenario)
    }
    for dataset in sorted(textless):
        print(
            f"Leaving out {dataset}, whose text is not stored. To replay it, add --{dataset} FILE."
        )
    dice = Dice(f"replay/{seed}")
    shuffled = [
        dice.shuffled([exchange for exchange, trial in pile.items() if has_text(trial.scenario)])
        for pile in piles
    ]
    rounds = zip_longest(*dice.shuffled(shuffled))
    in_turn = dict.fromkeys(exchange for exchange in chain(*rounds) if exchange)
    if not in_turn:
        raise DangerbandError(f"Study {study_data.study.name} has no stored answers to replay.")
    return {exchange: trial_of[exchange] for exchange in islice(in_turn, n)}
