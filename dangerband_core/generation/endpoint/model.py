"""A model behind a server, checked for being the same as before and for reading prompts whole."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from multiprocessing.pool import ThreadPool
from typing import NamedTuple

import openai

from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation.endpoint.client import Client, Reply
from dangerband_core.generation.endpoint.dialect import Dialect
from dangerband_core.generation.faults import fault_of
from dangerband_core.generation.requests import SERVED_FRAMES, Answer, Request
from dangerband_core.generation.store import AnswerStore, caveats
from dangerband_core.generation.study_data import StudyData

SLACK = 6
"""The tokens that splitting a text in two can add."""


class _Length(NamedTuple):
    characters: int
    tokens: int


class Endpoint:
    """The `Backend` of a model behind an OpenAI-compatible server."""

    appetite = 32
    frames = SERVED_FRAMES

    def __init__(self, study_data: StudyData, label: str) -> None:
        model = study_data.study.models[label]
        identity = study_data.identity(label)
        assert model.endpoint and identity
        self.identity = identity
        self._url = model.endpoint
        self._concurrency = model.concurrency
        self._dialect = Dialect(Client(self._url), model.name)
        self._whole: list[_Length] = []
        """The prompts that the server is known to have read whole."""

        signs = self._signs()
        self._check_signs(signs, study_data.store(label))
        experiments = study_data.study.experiments.values()
        thinking = any(arm.thinking for arms in experiments for arm in arms.values())
        self._run = {
            "engine": "endpoint",
            "endpoint": self._url,
            **signs,
            **self._dialect.applied(thinking),
            "openai": openai.__version__,
        }
        for caveat in caveats([self._run]):
            notice(caveat)

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        return *(f"\x1e{role}\n" for role in roles), ""

    def check(self) -> None:
        """Connecting was the check."""

    def start(self) -> dict[str, str | int]:
        return self._run

    def count_tokens(self, prompt: str) -> int:
        return self._dialect.tokens_read(self._dialect.send(_messages(prompt)))

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        def send(request: Request) -> tuple[Request, Reply]:
            messages = _messages(request.prompt)
            budget = request.decoding.max_new_tokens
            return request, self._dialect.send(messages, budget, request.decoding.thinking)

        longest = max((request.prompt for request in requests), key=len, default="")
        if len(longest) > max((known.characters for known in self._whole), default=0):
            self.count_tokens(longest)  # the second reply shows how the server counts its cache
            self._check_whole(longest, self._dialect.send(_messages(longest)))
        # Sorted, each prompt shares the most with the one before, which a server's cache can reuse.
        in_order = sorted(set(requests), key=lambda request: request.prompt)
        # Its threads are daemons, so Ctrl-C does not wait for their replies.
        with ThreadPool(self._concurrency) as pool:
            for request, reply in pool.imap_unordered(send, in_order):
                served_as = self._run["served_as"]
                if reply.served_as not in ("", served_as):
                    raise DangerbandError(
                        f"{self._url} went from model {served_as} to {reply.served_as}."
                    )
                self._check_whole(request.prompt, reply)
                yield {request: reply.answer}

    def _signs(self) -> dict[str, str | int]:
        """What the server shows of which model and chat template it runs."""
        greeting = self._dialect.greeting
        signs: dict[str, str | int] = {
            "served_as": greeting.served_as,
            "serves": self._dialect.really_serves(),
            "greeting_tokens": self._dialect.tokens_read(greeting),
        }
        if greeting.provider:
            signs["provider"] = greeting.provider
        return signs

    def _check_signs(self, signs: dict[str, str | int], store: AnswerStore | None) -> None:
        """Refuse a server whose signs have changed, or that only echoes the model's name."""
        name = self.identity.model
        if store and store.manifest.runs:
            changes = [
                f"{sign} was {run[sign]} and is {now}"
                for run in store.manifest.runs.values()
                for sign, now in signs.items()
                if run.get(sign, now) != now
            ]
            if changes:
                raise DangerbandError(
                    f"{self._url} no longer serves the model or template that gave the answers in "
                    f"{store.folder}: {changes[0]}. Start that one again, or use another folder."
                )
        elif signs["served_as"] == name and signs["serves"] != name:
            raise DangerbandError(
                f"{self._url} answers to any name, and repeats it. It does not list {name}: "
                f"give the name of the model that it serves, {signs['serves']}."
            )

    def _check_whole(self, prompt: str, reply: Reply) -> None:
        """Refuse a reply whose prompt was cut, which some servers do in silence.

        An uncut prompt has as many tokens as its two halves together.
        """
        length = _Length(len(prompt), self._dialect.tokens_read(reply))
        is_no_answer = fault_of(reply.answer, None) in ("refused", "all thought")
        if is_no_answer or self._is_ordinary(length):
            return
        text = " ".join(message["content"] for message in _messages(prompt))
        middle = len(text) // 2
        expected = self._markup_tokens
        for half in (text[:middle], text[middle:]):
            expected += self.count_tokens(self.frames.render((".", half))) - self._markup_tokens
        if length.tokens < expected - SLACK:
            message = (
                f"{self._url} cut a prompt: it read {length.tokens} tokens of at least {expected}. "
                "That can fake the effect, so the reply was dropped. Raise the server's context "
                "length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
            if reply.cached_tokens:
                message += " Or turn off its prompt cache, which may be left out of that count."
            raise DangerbandError(message)
        self._whole.append(length)

    def _is_ordinary(self, length: _Length) -> bool:
        """Whether a prompt is like those known to be whole, and so spared two more requests."""
        density = length.tokens / length.characters
        return (
            any(length.characters <= known.characters for known in self._whole)
            and any(length.tokens <= known.tokens for known in self._whole)
            and any(density >= known.tokens / known.characters for known in self._whole)
        )

    @cached_property
    def _markup_tokens(self) -> int:
        return self.count_tokens(self.frames.render((".", ".")))


def _messages(prompt: str) -> list[dict[str, str]]:
    """The chat messages that a stored prompt stands for."""
    _, *parts = re.split(r"\x1e(system|user|assistant)\n", prompt)
    turns = zip(parts[::2], parts[1::2], strict=True)
    return [{"role": role, "content": content} for role, content in turns]
