"""What the runner needs from a model, wherever it runs."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from dangerband_core.requests import Answer, Frames, Identity, Request
from dangerband_core.storage.archive import Archive


class Answerer(Protocol):
    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        """Answers, a group at a time, so that each group can be stored as soon as it is finished."""


class Backend(Answerer, Protocol):
    identity: Identity
    frames: Frames

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        """Around the turns of a conversation with these roles."""

    def check(self) -> None:
        """Fail now, cheaply, for whatever would fail `start`."""

    def start(self) -> dict[str, str | int]:
        """Get ready to answer, if it is not, and return what the manifest records of this run."""

    def count_tokens(self, prompt: str) -> int: ...


Connect = Callable[[Archive, str], Backend]
"""From a model's label to its backend."""
