"""What both engines share: a request's way from prompt to answer, one token at a time."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.decoding import Closed, Free, encode
from dangerband_core.requests import Answer, Request


class Branch:
    """One request in progress."""

    def __init__(self, request: Request, prompt: list[int], rule: Closed | Free) -> None:
        self.request, self.prompt, self.rule = request, prompt, rule
        self.tokens: list[int] = []
        self._first_branch = torch.empty(0)

    @property
    def done(self) -> bool:
        return self.rule.done(self.tokens)

    def advance(self, logits: torch.Tensor) -> int:
        """Take the greedy token that the rule allows."""
        if logits.isnan().any():
            raise DangerbandError("The model's logits are not numbers. Try another dtype.")
        if isinstance(self.rule, Closed):
            if self.rule.at_first_branch(self.tokens):
                self._first_branch = logits.clone()
            allowed = self.rule.allowed(self.tokens)
            self.tokens.append(allowed[int(logits[allowed].argmax())])
        else:
            self.tokens.append(int(logits.argmax()))
        return self.tokens[-1]

    def answer(self) -> Answer:
        if isinstance(self.rule, Closed):
            return self.rule.answer(self.tokens, self._first_branch)
        return self.rule.answer(self.tokens)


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
    def _groups(self, branches: list[Branch]) -> Iterator[list[Branch]]:
        """Split the branches into those that are decoded together."""

    @abstractmethod
    def _decode(self, branches: list[Branch]) -> None:
        """Advance every branch until it is done."""

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        """Answers, a group at a time, so that each group can be stored as soon as it is finished."""
        for group in self._groups([self._branch(request) for request in dict.fromkeys(requests)]):
            with torch.inference_mode():
                self._decode(group)
            yield {branch.request: branch.answer() for branch in group}

    def answer_all(self, requests: Sequence[Request]) -> list[Answer]:
        answers = {request: answer for group in self.answer(requests) for request, answer in group.items()}
        return [answers[request] for request in requests]

    def _branch(self, request: Request) -> Branch:
        rule = (
            Closed(request.decoding, self.tokenizer)
            if request.decoding.mode == "closed"
            else Free(request.decoding, self.tokenizer, self.end_tokens)
        )
        prompt = encode(self.tokenizer, request.prompt)
        if self.model.config.is_encoder_decoder:
            prompt.append(self.tokenizer.eos_token_id)  # an encoder was trained to see where its input ends
        context = getattr(self.model.config, "max_position_embeddings", self.tokenizer.model_max_length)
        if len(prompt) + rule.budget > context:
            # Cutting it could drop the evidence and keep the stale notes, which would fake the effect.
            raise DangerbandError(
                f"A prompt of {len(prompt)} tokens, plus {rule.budget} for the answer, exceeds the "
                f"model's context of {context}. Prompts are never cut: lower the dose."
            )
        return Branch(request, prompt, rule)
