"""A model behind an OpenAI-compatible server. A failed request is an error, never an answer."""

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any, NamedTuple

import openai

from dangerband_core.errors import DangerbandError
from dangerband_core.requests import Answer, Frames, Request
from dangerband_core.storage.archive import Archive

KEY_VARIABLES = ("DANGERBAND_API_KEY", "OPENAI_API_KEY")
RETRIES, TIMEOUT = 5, 300.0
"""The client retries time-outs, lost connections, 429 and 5xx, with growing pauses."""

# Repetition is the treatment, so no penalty may damp it, and thinking is off. Servers spell these
# differently and some refuse what they do not know, so each is sent only where it is accepted.
SETTINGS: dict[str, Any] = {
    "frequency_penalty": 0,
    "presence_penalty": 0,
    "repeat_penalty": 1,
    "repetition_penalty": 1,
    "chat_template_kwargs": {"enable_thinking": False},
    "reasoning_effort": "none",
}

# The server applies the chat template, so a stored prompt is the messages, each after a record separator.
MARKS = tuple(f"\x1e{role}\n" for role in ("system", "user", "assistant", "user"))
GREETING = f"{MARKS[0]}Be brief.{MARKS[1]}Hello"
SLACK = 6
"""The tokens that splitting a text in two can add."""


class Reply(NamedTuple):
    answer: Answer
    prompt_tokens: int
    served_as: str


class _Refused(DangerbandError):
    """The server understood the request, and will not take it."""


class Endpoint:
    frames = Frames(direct=(*MARKS[:2], ""), second_turn=(*MARKS, ""))

    def __init__(self, archive: Archive, label: str) -> None:
        model, identity = archive.study.models[label], archive.identity(label)
        assert model.endpoint and identity
        self.identity, self._url, self._concurrency = identity, model.endpoint, model.concurrency
        self._key = next(filter(None, (os.environ.get(name, "").strip() for name in KEY_VARIABLES)), "")
        if not (self._key.isascii() and self._key.isprintable()):
            raise DangerbandError("The API key in the environment has a character that no key can have.")
        self._client = openai.OpenAI(
            base_url=self._url, api_key=self._key or "none", max_retries=RETRIES, timeout=TIMEOUT
        )
        self._whole: list[tuple[int, int]] = []  # characters and tokens of the prompts known to be uncut
        self._settings = self._accepted_settings()
        greeting = self._send(GREETING, 1, self._settings)
        self._run: dict[str, str | int] = {
            "engine": "endpoint",
            "endpoint": self._url,
            "served_as": greeting.served_as,
            "greeting_tokens": greeting.prompt_tokens,
            "sampling": "temperature 0",
            "settings": ", ".join(self._settings),
            "openai": openai.__version__,
        }
        if store := archive.store(label):
            for run in store.manifest.runs.values():
                if any(run.get(sign) != self._run[sign] for sign in ("served_as", "greeting_tokens")):
                    raise DangerbandError(
                        f"{self._url} no longer serves the model or template that gave the answers in {store.folder}. "
                        "Start that one again, or use another folder."
                    )

    def start(self) -> dict[str, str | int]:
        return self._run

    def count_tokens(self, prompt: str) -> int:
        return self._send(prompt, 1, self._settings).prompt_tokens

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        # In sorted order each prompt shares the most with the one before, which a prefix cache can reuse.
        ordered = sorted(set(requests), key=lambda request: request.prompt)
        replies: dict[Request, Reply] = {}
        answers: dict[Request, Answer] = {}
        failure = None
        pool = ThreadPoolExecutor(self._concurrency)
        try:
            sent = [pool.submit(self._send, r.prompt, r.decoding.max_new_tokens, self._settings) for r in ordered]
            for request, future in zip(ordered, sent, strict=True):
                if (reply := future.result()).served_as != self._run["served_as"]:
                    raise DangerbandError(f"{self._url} went from model {self._run['served_as']} to {reply.served_as}.")
                replies[request] = reply
        except DangerbandError as error:
            failure = error
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        try:
            for request in sorted(replies, key=lambda request: -len(request.prompt)):
                self._check_whole(request.prompt, replies[request].prompt_tokens)
                answers[request] = replies[request].answer
        except DangerbandError as error:
            failure = failure or error
        if answers:
            yield {request: answers[request] for request in ordered if request in answers}
        if failure:
            raise failure

    def _check_whole(self, prompt: str, tokens: int) -> None:
        """Some servers cut a long prompt in silence. Uncut, it has as many tokens as its two halves together.

        That takes two more requests, so it is checked only for a prompt that is longer than any before,
        or that has fewer tokens for its length.
        """
        if (
            any(len(prompt) <= characters for characters, _ in self._whole)
            and any(tokens <= known for _, known in self._whole)
            and any(tokens / len(prompt) >= known / characters for characters, known in self._whole)
        ):
            return
        text = " ".join(message["content"] for message in _messages(prompt))
        halves, markup = (text[: len(text) // 2], text[len(text) // 2 :]), self._markup_tokens
        expected = markup + sum(self.count_tokens(f"{MARKS[0]}.{MARKS[1]}{half}") - markup for half in halves)
        if tokens < expected - SLACK:
            raise DangerbandError(
                f"{self._url} cut a prompt: it read {tokens} tokens of at least {expected}. That can fake the effect, "
                "so the reply was dropped. Raise the server's context length (for Ollama, OLLAMA_CONTEXT_LENGTH)."
            )
        self._whole.append((len(prompt), tokens))

    @cached_property
    def _markup_tokens(self) -> int:
        return self.count_tokens(f"{MARKS[0]}.{MARKS[1]}.")

    def _accepted_settings(self) -> dict[str, Any]:
        def accepts(settings: dict[str, Any]) -> bool:
            try:
                self._send(GREETING, 1, settings)
            except _Refused:
                return False
            return True

        return SETTINGS if accepts(SETTINGS) else {k: value for k, value in SETTINGS.items() if accepts({k: value})}

    def _send(self, prompt: str, budget: int, settings: dict[str, Any]) -> Reply:
        try:
            completion = self._client.chat.completions.create(
                model=self.identity.model,
                messages=_messages(prompt),
                temperature=0,
                max_tokens=budget,
                extra_body=settings,
            )
            choice, usage = completion.choices[0], completion.usage
            text, reason = choice.message.content, choice.finish_reason
        except openai.APIStatusError as error:
            advice = f" The key is read from {' or '.join(KEY_VARIABLES)}." * (error.status_code in (401, 403))
            cause = self._redact(" ".join(error.response.text.split()), shortest=1)[:300]
            kind = _Refused if error.status_code in (400, 422) else DangerbandError
            raise kind(f"{self._url} answered {error.status_code}: {cause}{advice}") from None
        except openai.APIConnectionError as error:
            raise DangerbandError(f"No reply from {self._url} in {RETRIES + 1} tries: {error.message}") from None
        # The client hands over whatever came with status 200, unchecked.
        except (openai.APIError, AttributeError, LookupError, TypeError, ValueError):
            raise DangerbandError(f"{self._url} replied with something other than a chat completion.") from None
        if reason == "length" and not isinstance(text, str):
            text = ""
        if reason in ("content_filter", "error", "abort") or not isinstance(text, str):
            raise DangerbandError(f"{self._url} gave no text (finish_reason {self._redact(repr(reason))}).")
        if budget > 1 and reason == "length" and (not text or text.count("<think>") > text.count("</think>")):
            raise DangerbandError(
                f"The model at {self._url} spent its {budget} tokens on thinking. Turn that off there."
            )
        if not isinstance(tokens := getattr(usage, "prompt_tokens", None), int) or tokens < 1:
            raise DangerbandError(f"{self._url} reports no token counts, so a cut prompt could not be noticed.")
        reply = self._redact(text).encode(errors="replace").decode()
        return Reply(Answer(reply=reply, truncated=reason == "length"), tokens, self._redact(str(completion.model)))

    def _redact(self, text: str, shortest: int = 8) -> str:
        """A placeholder key such as `none` is no secret, and may well be a word of a reply."""
        return text.replace(self._key, "[key]") if len(self._key) >= shortest else text


def _messages(prompt: str) -> list[Any]:
    parts = re.split(r"\x1e(system|user|assistant)\n", prompt)
    return [{"role": role, "content": content} for role, content in zip(parts[1::2], parts[2::2], strict=True)]
