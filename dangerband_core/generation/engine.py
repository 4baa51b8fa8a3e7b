"""What both engines share: a request's way from prompt to answer, one token at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.decoding import Closed, Free, Scored, check_logits, encode
from dangerband_core.requests import Answer, Request


class Branch:
    """One request that is decoded greedily, in progress."""

    def __init__(self, request: Request, prompt: list[int], rule: Closed | Free) -> None:
        self.request, self.prompt, self.rule = request, prompt, rule
        self.tokens: list[int] = []
        self._first_branch = torch.empty(0)

    @property
    def room(self) -> int:
        """The most tokens that it adds to its prompt."""
        return self.rule.budget

    @property
    def done(self) -> bool:
        return self.rule.done(self.tokens)

    def advance(self, logits: torch.Tensor) -> int:
        """Take the greedy token that the rule allows."""
        check_logits(logits)
        if isinstance(self.rule, Closed):
            if self.rule.at_first_branch(self.tokens):
                self._first_branch = logits.clone()
            allowed = self.rule.allowed(self.tokens)
            self.tokens.append(allowed[int(logits[allowed].argmax())])
        else:
            self.tokens.append(self.rule.pick(self.tokens, logits))
        return self.tokens[-1]

    def answer(self) -> Answer:
        if isinstance(self.rule, Closed):
            return self.rule.answer(self.tokens, self._first_branch)
        return self.rule.answer(self.tokens)


class Scoring(NamedTuple):
    """One request whose options are scored. Its tokens are known in advance, so it takes a single pass."""

    request: Request
    prompt: list[int]
    rule: Scored

    @property
    def room(self) -> int:
        return len(self.rule.starts)

    def answer(self) -> Answer:
        return self.rule.answer()


Job = TypeVar("Job", Branch, Scoring)


class Engine(ABC):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model, self.tokenizer = model, tokenizer
        configured = model.generation_config.eos_token_id
        listed = configured if isinstance(configured, list) else [configured]
        self.end_tokens: set[int] = {*listed, tokenizer.eos_token_id} - {None}

    @property
    @abstractmethod
    def settings(self) -> dict[str, str | int]:
        """For the manifest: what could move a logit in its last digits."""

    @abstractmethod
    def _groups(self, jobs: list[Job]) -> Iterator[list[Job]]:
        """Split the jobs into those that are computed together."""

    @abstractmethod
    def _decode(self, branches: list[Branch]) -> None:
        """Advance every branch until it is done."""

    @abstractmethod
    def _score(self, scorings: list[Scoring]) -> None:
        """Show each rule the logits that it needs."""

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        """Answers, a group at a time, so that each group can be stored as soon as it is finished."""
        jobs = [self._job(request) for request in dict.fromkeys(requests)]
        yield from self._work([job for job in jobs if isinstance(job, Scoring)], self._score)
        yield from self._work([job for job in jobs if isinstance(job, Branch)], self._decode)

    def _work(self, jobs: list[Job], compute: Callable[[list[Job]], None]) -> Iterator[dict[Request, Answer]]:
        for group in self._groups(jobs):
            with torch.inference_mode():
                compute(group)
            yield {job.request: job.answer() for job in group}

    def answer_all(self, requests: Sequence[Request]) -> list[Answer]:
        answers = {request: answer for group in self.answer(requests) for request, answer in group.items()}
        return [answers[request] for request in requests]

    def _job(self, request: Request) -> Branch | Scoring:
        rule: Closed | Scored | Free
        if request.decoding.mode == "free":
            rule = Free(request.decoding, self.tokenizer, self.end_tokens)
        else:
            rule = (Closed if request.decoding.mode == "closed" else Scored)(request.decoding, self.tokenizer)
        prompt = encode(self.tokenizer, request.prompt)
        if self.model.config.is_encoder_decoder:
            prompt.append(self.tokenizer.eos_token_id)  # an encoder was trained to see where its input ends
        context = getattr(
            self.model.config.get_text_config(), "max_position_embeddings", self.tokenizer.model_max_length
        )
        if len(prompt) + rule.budget > context:
            # Cutting it could drop the evidence and keep the stale notes, which would fake the effect.
            raise DangerbandError(
                f"A prompt of {len(prompt)} tokens, plus {rule.budget} for the answer, exceeds the "
                f"model's context of {context}. Prompts are never cut: lower the dose."
            )
        return Scoring(request, prompt, rule) if isinstance(rule, Scored) else Branch(request, prompt, rule)
