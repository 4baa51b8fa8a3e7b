"""What every engine does: it turns requests into jobs, and computes them a group at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import torch

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.local.decoding import Closed, Free, Scored, encode_all, spell
from dangerband_core.generation.requests import Answer, Request

Rule = TypeVar("Rule", bound=Scored | Closed | Free, covariant=True)


@dataclass(frozen=True)
class Job(Generic[Rule]):
    """A request in progress: its prompt as tokens, and the rule that makes its answer."""

    request: Request
    prompt: list[int]
    rule: Rule


Scoring = Job[Scored]
"""A job whose tokens are all known in advance, so that it takes a single pass."""
Writing = Job[Closed | Free]
"""A job that is decoded greedily, a token at a time."""
Group = dict[Request, Answer]


class Engine(ABC):
    """A way to compute a local model's answers."""

    appetite = 32
    """How many requests it should be given at once, at the least."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = tokenizer
        configured = model.generation_config.eos_token_id
        listed = configured if isinstance(configured, list) else [configured]
        self.end_tokens: set[int] = {*listed, tokenizer.eos_token_id} - {None}

    @property
    @abstractmethod
    def settings(self) -> dict[str, str | int]:
        """For the manifest: what could move a logit in its last digits."""

    @abstractmethod
    def _batches(self, jobs: list[Job[Rule]]) -> Iterator[list[list[Job[Rule]]]]:
        """The jobs, in batches that are computed together.

        A batch is a list of rows. A row is one sequence of the model's input, and has the jobs
        that share its tokens: one job in the plain engine, and a tree of them in the tree engine.
        """

    @abstractmethod
    def _score(self, rows: list[list[Scoring]]) -> None:
        """Compute a batch: each rule must `observe` the prediction after each of its `starts`."""

    @abstractmethod
    def _write(self, rows: list[list[Writing]]) -> None:
        """Compute a batch: each rule must `advance` by a prediction until it is `done`."""

    def answer(self, requests: Sequence[Request]) -> Iterator[Group]:
        """Answers, a group at a time, so that each group can be stored once it is finished."""
        scorings, writings = self._jobs(list(dict.fromkeys(requests)))
        yield from self._work(scorings, self._score)
        yield from self._work(writings, self._write)

    def answer_all(self, requests: Sequence[Request]) -> list[Answer]:
        """The answer to each request, in their order."""
        answers: Group = {}
        for group in self.answer(requests):
            answers |= group
        return [answers[request] for request in requests]

    def _work(
        self, jobs: list[Job[Rule]], compute: Callable[[list[list[Job[Rule]]]], None]
    ) -> Iterator[Group]:
        for rows in self._batches(jobs):
            with torch.inference_mode():
                compute(rows)
            yield {job.request: job.rule.answer() for row in rows for job in row}

    def _jobs(self, requests: list[Request]) -> tuple[list[Scoring], list[Writing]]:
        prompts = encode_all(self.tokenizer, [request.prompt for request in requests])
        if self.model.config.is_encoder_decoder:  # an encoder was trained to see its input end
            prompts = [[*prompt, self.tokenizer.eos_token_id] for prompt in prompts]
        choosing = {request.decoding for request in requests if request.decoding.mode != "free"}
        options = spell(list(choosing), self.tokenizer)

        scorings: list[Scoring] = []
        writings: list[Writing] = []
        for request, prompt in zip(requests, prompts, strict=True):
            decoding = request.decoding
            if decoding.mode == "scored":
                scorings.append(Job(request, prompt, Scored(options[decoding])))
            elif decoding.mode == "closed":
                closed = Closed(options[decoding], self.tokenizer.eos_token_id)
                writings.append(Job(request, prompt, closed))
            else:
                free = Free(decoding, self.tokenizer, self.end_tokens)
                writings.append(Job(request, prompt, free))
        self._check_lengths([*scorings, *writings])
        return scorings, writings

    def _check_lengths(self, jobs: Sequence[Job[Any]]) -> None:
        """Cutting a prompt could drop the evidence and keep the stale notes, and so fake a harm."""
        config = self.model.config.get_text_config()
        context = getattr(config, "max_position_embeddings", self.tokenizer.model_max_length)
        for job in jobs:
            if len(job.prompt) + job.rule.budget > context:
                raise DangerbandError(
                    f"A prompt of {len(job.prompt)} tokens, plus {job.rule.budget} for the answer, "
                    f"exceeds the model's context of {context}. "
                    "Prompts are never cut: lower the dose."
                )
