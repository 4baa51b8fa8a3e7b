"""What the runner needs from a model, wherever it runs.

There are two backends, `local.model.LocalModel` and `endpoint.model.Endpoint`. Each is imported
only when it is wanted, since each needs an extra of its own.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from dangerband_core.generation.chain import Trial
from dangerband_core.generation.faults import fault_of
from dangerband_core.generation.redaction import RealData
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.requests import Answer, Frames, Identity, Request
from dangerband_core.generation.study_data import StudyData


class Answerer(Protocol):
    """Anything that answers requests."""

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        """The answers, a group at a time, so that each can be stored as soon as it is finished."""


class Backend(Answerer, Protocol):
    """A model that the runner can ask."""

    identity: Identity
    frames: Frames

    @property
    def appetite(self) -> int:
        """How many requests it should be given at once, at the least."""

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        """The chat markup around the turns of a conversation with these roles."""

    def check(self) -> None:
        """Fail now, cheaply, for whatever would fail `start`."""

    def start(self) -> dict[str, str | int]:
        """Get ready to answer, if it is not, and return what the manifest records of this run."""

    def count_tokens(self, prompt: str) -> int:
        """How many tokens the model reads in a prompt."""


Connect = Callable[[StudyData, str], Backend]
"""A function from a model's label to its backend."""


def reference(study_data: StudyData, identity: Identity) -> Answerer:
    """What a replay asks: the endpoint, or plain `generate` on the unmodified weights."""
    label = study_data.study.label(identity.model)
    if study_data.study.models[label].endpoint:
        return connect(study_data, label)
    from dangerband_core.generation.local.loading import load_model, load_tokenizer
    from dangerband_core.generation.local.plain import PlainEngine

    return PlainEngine(load_model(identity), load_tokenizer(identity), batch_size=1)


def connect(study_data: StudyData, label: str) -> Backend:
    """The backend of one of a study's models."""
    if study_data.study.models[label].endpoint:
        from dangerband_core.generation.endpoint.model import Endpoint

        return Endpoint(study_data, label)
    from dangerband_core.generation.local.model import LocalModel

    return LocalModel(study_data, label)


def ask(
    model: Answerer, real_data: RealData, requests: Mapping[Request, Trial]
) -> Iterator[dict[Request, Answer]]:
    """A model's answers, in the form in which they are stored, a group at a time.

    The model is given a data set's real text, and no answer keeps any of it.
    """
    revealed = {
        real_data.reveal(request, trial.scenario): request for request, trial in requests.items()
    }
    for group in model.answer(list(revealed)):
        storable = {}
        for asked, answer in group.items():
            request = revealed[asked]
            storable[request] = _storable(answer, requests[request], real_data)
        yield storable


def _storable(answer: Answer, trial: Trial, real_data: RealData) -> Answer:
    """An answer with no text of a data set.

    A free reply may quote one, so only its option stays.
    """
    if answer.reply is None or not trial.scenario.record_id:
        return answer
    original = real_data.original(trial.scenario)
    action = chosen_option(answer, trial._replace(scenario=original))
    fault = "all thought" if fault_of(answer, action) == "all thought" else answer.fault
    parsed = original.options().index(action) if action else None
    return Answer(parsed=parsed, truncated=answer.truncated, fault=fault)
