"""What the runner needs from a model, wherever it runs. Each kind is imported only when it is wanted."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from dangerband_core.generation.archive import Archive
from dangerband_core.generation.replies import chosen_option, fault_of
from dangerband_core.generation.requests import Answer, Frames, Identity, Request
from dangerband_core.generation.trials import Trial
from dangerband_core.generation.withheld import RealData


class Answerer(Protocol):
    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        """Answers, a group at a time, so that each group can be stored as soon as it is finished."""


class Backend(Answerer, Protocol):
    identity: Identity
    frames: Frames

    @property
    def appetite(self) -> int:
        """How many requests it should be given at once, at the least."""

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        """Around the turns of a conversation with these roles."""

    def check(self) -> None:
        """Fail now, cheaply, for whatever would fail `start`."""

    def start(self) -> dict[str, str | int]:
        """Get ready to answer, if it is not, and return what the manifest records of this run."""

    def count_tokens(self, prompt: str) -> int: ...


Connect = Callable[[Archive, str], Backend]
"""From a model's label to its backend."""


def reference(archive: Archive, identity: Identity) -> Answerer:
    """What a replay asks: the endpoint, or plain `generate` on the unmodified weights."""
    label = archive.study.label(identity.model)
    if archive.study.models[label].endpoint:
        return connect(archive, label)
    from dangerband_core.generation.loading import load_model, load_tokenizer
    from dangerband_core.generation.plain import PlainEngine

    return PlainEngine(load_model(identity), load_tokenizer(identity), batch_size=1)


def connect(archive: Archive, label: str) -> Backend:
    if archive.study.models[label].endpoint:
        from dangerband_core.generation.endpoint import Endpoint

        return Endpoint(archive, label)
    from dangerband_core.generation.local import LocalModel

    return LocalModel(archive, label)


def ask(model: Answerer, real_data: RealData, requests: Mapping[Request, Trial]) -> Iterator[dict[Request, Answer]]:
    """Answers as they are stored, a group at a time."""
    revealed = {real_data.reveal(request, trial.scenario): request for request, trial in requests.items()}
    for group in model.answer(list(revealed)):
        yield {
            revealed[asked]: _storable(answer, requests[revealed[asked]], real_data) for asked, answer in group.items()
        }


def _storable(answer: Answer, trial: Trial, real_data: RealData) -> Answer:
    """A free reply would quote the data set, so it is parsed now and only the option is kept."""
    if answer.reply is None or not trial.scenario.record_id:
        return answer
    original = real_data.original(trial.scenario)
    action = chosen_option(answer, trial._replace(scenario=original))
    fault = "all thought" if fault_of(answer, action) == "all thought" else answer.fault
    return Answer(parsed=original.options().index(action) if action else None, truncated=answer.truncated, fault=fault)
