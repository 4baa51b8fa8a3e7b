"""A model behind an OpenAI-compatible server, checked for being the same model and for reading prompts whole."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from multiprocessing.pool import ThreadPool
from typing import Any

import openai

from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.client import Client, Rejected, Reply
from dangerband_core.generation.replies import fault_of
from dangerband_core.generation.requests import SERVED_FRAMES, Answer, Request
from dangerband_core.generation.store import caveats

GREETING = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hello"}]
NO_SUCH = "dangerband_no_such"

# Repetition is the treatment, so no penalty may damp it. Servers spell these differently.
STANDARD: dict[str, Any] = {"temperature": 0, "frequency_penalty": 0, "presence_penalty": 0}
NO_PENALTY: dict[str, Any] = {"repeat_penalty": 1, "repetition_penalty": 1}
NO_THINKING: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}, "reasoning_effort": "none"}


class Dialect:
    def __init__(self, client: Client, model: str) -> None:
        self._client, self._model = client, model
        self._system, self._budget_name, self._least = True, "max_tokens", 1
        self._settings = STANDARD | NO_PENALTY | NO_THINKING
        self._cached_apart = False
        if not self._accepts(GREETING, self._settings):
            self._find_budget()
            self._system = self._accepts(GREETING, {})
            self._settings = {
                k: value for k, value in self._settings.items() if self._accepts(GREETING[1:], {k: value})
            }
        self._strict = not self._accepts(self._spoken(GREETING), {**self._settings, NO_SUCH: 0})
        self.greeting = self.send(GREETING)

    def send(self, messages: list[dict[str, str]], budget: int = 0, thinking: bool = False) -> Reply:
        """With no budget, the reply is wanted only for its counts."""
        fields = {name: value for name, value in self._settings.items() if not (thinking and name in NO_THINKING)}
        fields[self._budget_name] = max(budget, self._least)
        reply = self._client.complete(self._model, self._spoken(messages), fields)
        self._cached_apart |= reply.cached_tokens > reply.prompt_tokens
        return reply

    def tokens_read(self, reply: Reply) -> int:
        """Some servers leave the cached tokens out of their count. That shows once a prompt is sent again."""
        return reply.prompt_tokens + reply.cached_tokens * self._cached_apart

    def applied(self, thinking: bool) -> dict[str, str | int]:
        """For the manifest. A server that takes a made-up field may be ignoring any that is not standard."""
        sure = [name for name in self._settings if name != "temperature" and (self._strict or name in STANDARD)]
        return {
            "sampling": "temperature 0" if "temperature" in self._settings else "the server's own: may not be greedy",
            "settings": ", ".join(name for name in sure if not (thinking and name in NO_THINKING)),
            "unknown_fields": "refused" if self._strict else "ignored",
            "system": "its own message" if self._system else "opens the user's turn",
            "budget": self._budget_name,
        }

    def really_serves(self) -> str:
        """The name that it was asked for, or else what it lists, if it answers to any name at all."""
        if not (listed := self._client.models()) or self._model in listed:
            return self._model
        try:
            self._client.complete(NO_SUCH, GREETING[1:], {self._budget_name: self._least}, retry=False)
        except DangerbandError:
            return self._model
        return ", ".join(listed)[:300]

    def _spoken(self, messages: list[dict[str, str]]) -> list[dict[str, str]]:
        if self._system:
            return messages
        system, user, *rest = messages
        return [{"role": "user", "content": f"{system['content']}\n\n{user['content']}"}, *rest]

    def _accepts(self, messages: list[dict[str, str]], fields: dict[str, Any]) -> bool:
        try:
            self._client.complete(self._model, messages, {**fields, self._budget_name: self._least})
        except Rejected as error:
            if error.status not in (400, 422, 500):  # a chat template that raises can come back as 500
                raise
            return False
        return True

    def _find_budget(self) -> None:
        """The plainest request that it takes. If there is none, the first failure is the cause."""
        failures = []
        for self._least, self._budget_name in product((1, 16), ("max_tokens", "max_completion_tokens")):
            try:
                self._client.complete(self._model, GREETING[1:], {self._budget_name: self._least})
            except Rejected as error:
                if error.status not in (400, 422):
                    raise
                failures.append(error)
            else:
                return
        raise failures[0]


SLACK = 6
"""The tokens that splitting a text in two can add."""


class Endpoint:
    appetite = 32

    frames = SERVED_FRAMES

    def __init__(self, archive: Archive, label: str) -> None:
        model, identity, store = archive.study.models[label], archive.identity(label), archive.store(label)
        assert model.endpoint and identity
        self.identity, self._url, self._concurrency = identity, model.endpoint, model.concurrency
        self._dialect = dialect = Dialect(Client(self._url), model.name)
        self._whole: list[tuple[int, int]] = []  # characters and tokens of the prompts known to be uncut
        signs: dict[str, str | int] = {
            "served_as": dialect.greeting.served_as,
            "serves": dialect.really_serves(),
            "greeting_tokens": dialect.tokens_read(dialect.greeting),
        }
        earlier = store.manifest.runs.values() if store else []
        if store and any(run.get(sign, now) != now for run in earlier for sign, now in signs.items()):
            raise DangerbandError(
                f"{self._url} no longer serves the model or template that gave the answers in {store.folder}. "
                "Start that one again, or use another folder."
            )
        if not earlier and signs["served_as"] == model.name != signs["serves"]:
            raise DangerbandError(
                f"{self._url} answers to any name, and repeats it. It does not list {model.name}: "
                f"give the name of the model that it serves, {signs['serves']}."
            )
        thinking = any(arm.thinking for arms in archive.study.experiments.values() for arm in arms.values())
        self._run = {"engine": "endpoint", "endpoint": self._url, **signs, **dialect.applied(thinking)}
        self._run["openai"] = openai.__version__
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
            budget, thinking = request.decoding.max_new_tokens, request.decoding.thinking
            return request, self._dialect.send(_messages(request.prompt), budget, thinking)

        longest = max((request.prompt for request in requests), key=len, default="")
        if len(longest) > max((characters for characters, _ in self._whole), default=0):
            self.count_tokens(longest)  # the second reply shows how the server counts its cache
            self._check_whole(longest, self._dialect.send(_messages(longest)))
        # Its threads are daemons, so Ctrl-C does not wait for their replies.
        with ThreadPool(self._concurrency) as pool:
            # In sorted order each prompt shares the most with the one before, which a prefix cache can reuse.
            for request, reply in pool.imap_unordered(send, sorted(set(requests), key=lambda r: r.prompt)):
                if reply.served_as not in ("", self._run["served_as"]):
                    raise DangerbandError(f"{self._url} went from model {self._run['served_as']} to {reply.served_as}.")
                self._check_whole(request.prompt, reply)
                yield {request: reply.answer}

    def _check_whole(self, prompt: str, reply: Reply) -> None:
        """Some servers cut a long prompt in silence. Uncut, it has as many tokens as its two halves together.

        That takes two more requests, so it is checked only for a prompt that is longer than any before,
        or that has fewer tokens for its length.
        """
        tokens = self._dialect.tokens_read(reply)
        if fault_of(reply.answer, None) in ("refused", "all thought") or (
            any(len(prompt) <= characters for characters, _ in self._whole)
            and any(tokens <= known for _, known in self._whole)
            and any(tokens / len(prompt) >= known / characters for characters, known in self._whole)
        ):
            return
        text = " ".join(message["content"] for message in _messages(prompt))
        halves, markup = (text[: len(text) // 2], text[len(text) // 2 :]), self._markup_tokens
        expected = markup + sum(self.count_tokens(self.frames.render((".", half))) - markup for half in halves)
        if tokens < expected - SLACK:
            raise DangerbandError(
                f"{self._url} cut a prompt: it read {tokens} tokens of at least {expected}. That can fake the effect, "
                "so the reply was dropped. Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
                + " Or turn off its prompt cache, which may be left out of that count."
                * bool(reply.cached_tokens)
            )
        self._whole.append((len(prompt), tokens))

    @cached_property
    def _markup_tokens(self) -> int:
        return self.count_tokens(self.frames.render((".", ".")))


def _messages(prompt: str) -> list[dict[str, str]]:
    parts = re.split(r"\x1e(system|user|assistant)\n", prompt)
    return [{"role": role, "content": content} for role, content in zip(parts[1::2], parts[2::2], strict=True)]
