"""Is the model behind an endpoint still the one whose answers are stored? A server does not say, so it is asked."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from scipy.special import bdtrc

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.scenario import Dice
from dangerband_core.errors import NoVerdict
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.backend import Backend
from dangerband_core.generation.plan import answered, trials
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.requests import Answer, Request
from dangerband_core.generation.trials import Trial

FEW, MANY = 16, 64
"""Prompts from each pile: at first, and once any of those has come out otherwise."""
BY_CHANCE = 0.002


class Recheck:
    def __init__(self, connect: Callable[[Archive, str], Backend]) -> None:
        self._connect = connect
        self._unchecked: set[str] | None = None
        """The keys of the answers that were there before this probe."""

    def __call__(self, archive: Archive, experiments: Sequence[str]) -> None:
        ((label, model),) = archive.study.models.items()
        if self._unchecked is None:
            self._unchecked = set(store.answers) if model.endpoint and (store := archive.store(label)) else set()
        stored, piles = dict[Request, tuple[Trial, Answer]](), defaultdict[str, list[Request]](list)
        for experiment in experiments if self._unchecked else ():
            wanted = trials(archive, experiment, Arm.planned)
            top = max(trial.condition.dose for trial in wanted)
            for trial, (*_, (_, request, answer, key)) in answered(archive, wanted):
                if key in self._unchecked:
                    self._unchecked.remove(key)
                    stored[request] = trial, answer
                    # Harm shows at the highest dose, and perhaps in one layout alone.
                    piles[experiment if trial.condition.dose == top else ""].append(request)
        shuffled = [Dice("recheck").shuffled(pile) for pile in piles.values()]

        def option(request: Request, answer: Answer) -> str | None:
            trial, _ = stored[request]
            return chosen_option(answer, trial)

        def again(most: int) -> dict[Request, str | None]:
            groups = self._connect(archive, label).answer([request for pile in shuffled for request in pile[:most]])
            return {request: option(request, answer) for group in groups for request, answer in group.items()}

        then = {request: option(request, answer) for request, (_, answer) in stored.items()}
        if not stored or again(FEW).items() <= then.items():
            return
        first, second = again(MANY), again(MANY)
        for pile in (*(pile[:MANY] for pile in shuffled), list(first)):
            # Of three answers from one unsteady model, the odd one out is the stored one only a third of the time.
            split = [request for request in pile if len({then[request], first[request], second[request]}) == 2]
            changed = sum(first[request] == second[request] for request in split)
            if changed and bdtrc(changed - 1, len(split), 1 / 3) < BY_CHANCE:
                raise NoVerdict(
                    f"No verdict: {model.endpoint} now answers as another model would. Asked twice, it left its stored "
                    f"answer to {changed} of {len(pile)} prompts. To probe what it serves now, give a new --revision."
                )
