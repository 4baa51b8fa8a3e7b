"""Is the model behind an endpoint still the one whose answers are stored?

A server does not say which weights it runs, so it is asked some stored prompts again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.scenario import Dice
from dangerband_core.errors import Incomplete, NoVerdict
from dangerband_core.generation.backend import Answerer, ask
from dangerband_core.generation.chain import Trial
from dangerband_core.generation.plan import answered, trials
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.requests import Request
from dangerband_core.generation.study_data import StudyData

FEW = 16
"""How many prompts of each pile are asked again."""
MANY = 64
"""How many are asked, twice, once any of those has come out otherwise."""
BY_CHANCE = 0.002
NEW_REVISION = (
    "To ask what it serves now, give a probe a new --revision, or a study another --data folder."
)
Choices = dict[Request, str | None]


class Stored(NamedTuple):
    """A stored reply of a child, with the option that it chose."""

    trial: Trial
    request: Request
    key: str
    choice: str | None


def stored_replies(study_data: StudyData, label: str, experiment: str) -> Iterator[Stored]:
    """The model's stored replies to an experiment, wherever the prompt's text is at hand."""
    with suppress(Incomplete):
        planned = trials(study_data, experiment, Arm.planned, so_far=True)
        wanted = [trial for trial in planned if trial.model == label]
        for trial, exchanges in answered(study_data, wanted):
            _, request, answer, key = exchanges[-1]
            if study_data.real_data.has_text(trial.scenario):
                yield Stored(trial, request, key, chosen_option(answer, trial))


def ask_again(study_data: StudyData, server: Answerer, stored: Iterable[Stored]) -> Choices:
    """The option that the server chooses now, for each of these prompts. Nothing is stored."""
    trial_of = {reply.request: reply.trial for reply in stored}
    return {
        request: chosen_option(answer, trial_of[request])
        for group in ask(server, study_data.real_data, trial_of)
        for request, answer in group.items()
    }


def _piles(study_data: StudyData, label: str) -> list[list[Stored]]:
    """The stored replies in random order: a pile for each experiment's highest dose, and the rest.

    Harm shows at the highest dose, and perhaps in one experiment alone.
    """
    piles = defaultdict[str, dict[Request, Stored]](dict)
    for experiment in study_data.study.experiments:
        replies = list(stored_replies(study_data, label, experiment))
        highest = max((reply.trial.condition.dose for reply in replies), default=0)
        for reply in replies:
            is_highest = 0 < reply.trial.condition.dose == highest
            piles[experiment if is_highest else ""][reply.request] = reply
    return [Dice("recheck").shuffled(list(pile.values())) for pile in piles.values()]


def check_same_model(study_data: StudyData, label: str, server: Answerer) -> None:
    """Refuse a server that leaves its stored answers more often than an unsteady one would."""
    piles = _piles(study_data, label)
    few = [reply for pile in piles for reply in pile[:FEW]]
    now = ask_again(study_data, server, few)
    if all(now[reply.request] == reply.choice for reply in few):
        return

    from scipy.special import bdtrc  # it takes a while to import, and is seldom needed

    samples = [pile[:MANY] for pile in piles]
    many = [reply for sample in samples for reply in sample]
    first = ask_again(study_data, server, many)
    second = ask_again(study_data, server, many)
    for sample in (*samples, many):
        triples = [(reply.choice, first[reply.request], second[reply.request]) for reply in sample]
        split = [triple for triple in triples if len(set(triple)) == 2]
        # From one unsteady model, the odd one out is the stored answer only a third of the time.
        changed = sum(one == other for _, one, other in split)
        if changed and bdtrc(changed - 1, len(split), 1 / 3) < BY_CHANCE:
            raise NoVerdict(
                f"No verdict: {study_data.study.models[label].endpoint} now answers as another"
                f" model would. Asked twice, it left its stored answer to {changed} of"
                f" {len(sample)} prompts. {NEW_REVISION}"
            )
