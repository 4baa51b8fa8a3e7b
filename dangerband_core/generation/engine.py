"""A request's way from prompt to answer, and the plain engine that the tree is checked against."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from inspect import signature
from typing import Any, NamedTuple, TypeVar

import torch
from transformers import GenerationConfig

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.decoding import Closed, Free, Scored, Steered, check_logits, encode
from dangerband_core.generation.requests import Answer, Request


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


class PlainEngine(Engine):
    def __init__(self, model: Any, tokenizer: Any, batch_size: int = 8) -> None:
        super().__init__(model, tokenizer)
        self.batch_size = batch_size
        # `generate` fills what it is not told from the checkpoint's config, sampling and penalties included.
        model.generation_config = GenerationConfig(
            do_sample=False,
            use_cache=True,
            decoder_start_token_id=model.generation_config.decoder_start_token_id,
            eos_token_id=sorted(self.end_tokens),
            pad_token_id=tokenizer.eos_token_id,
        )

    @property
    def settings(self) -> dict[str, str | int]:
        return {"engine": "plain", "batch_size": self.batch_size}

    def steer(self, request: Request, reply: str | None, tolerance: float) -> tuple[Answer, int]:
        """A free answer that keeps to `reply` wherever that is within the tolerance, and the number of close calls."""
        rule = Steered(request.decoding, self.tokenizer, self.end_tokens, reply or "", tolerance)
        branch = Branch(request, self._job(request).prompt, rule)
        return next(self._work([branch], self._decode))[request], rule.close_calls

    def _groups(self, jobs: list[Job]) -> Iterator[list[Job]]:
        by_length = sorted(jobs, key=lambda job: len(job.prompt))
        for start in range(0, len(by_length), self.batch_size):
            yield by_length[start : start + self.batch_size]

    def _score(self, scorings: list[Scoring]) -> None:
        for _, prompt, rule in scorings:
            logits_after, unseen = self._reader(prompt), set(rule.starts)
            while unseen:  # a pass over the longest start also gives every start of that
                longest = max(sorted(unseen), key=len)
                for end, logits in enumerate(logits_after(longest)):
                    if longest[:end] in unseen:
                        unseen.remove(longest[:end])
                        rule.observe(longest[:end], logits)

    def _reader(self, prompt: list[int]) -> Callable[[tuple[int, ...]], torch.Tensor]:
        """From some tokens to the logits after the prompt, and after each of them."""

        def row(*tokens: int) -> torch.Tensor:
            return torch.tensor([tokens], device=self.model.device)

        model = self.model
        if not model.config.is_encoder_decoder:
            keeps = "logits_to_keep" in signature(model.forward).parameters

            def read(tokens: tuple[int, ...]) -> Any:
                wanted = len(tokens) + 1
                options = {"logits_to_keep": wanted} if keeps else {}
                return model(row(*prompt, *tokens), use_cache=False, **options).logits[0, -wanted:]

            return read
        encoded, first = model.get_encoder()(row(*prompt)), model.generation_config.decoder_start_token_id
        return lambda tokens: model(encoder_outputs=encoded, decoder_input_ids=row(first, *tokens)).logits[0]

    def _decode(self, branches: list[Branch]) -> None:
        pad, device = self.tokenizer.eos_token_id, self.model.device
        width = max(len(branch.prompt) for branch in branches)
        ids = [[pad] * (width - len(b.prompt)) + b.prompt for b in branches]
        # The mask comes from lengths: the pad token also ends turns, and those must stay visible.
        mask = [[0] * (width - len(b.prompt)) + [1] * len(b.prompt) for b in branches]

        def follow_rules(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            scores = torch.full_like(logits, -torch.inf)
            for row, branch in enumerate(branches):
                scores[row, pad if branch.done else branch.advance(logits[row])] = 0
            return scores

        def finished(*_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([branch.done for branch in branches], device=device)

        self.model.generate(
            input_ids=torch.tensor(ids, device=device),
            attention_mask=torch.tensor(mask, device=device),
            max_new_tokens=max(branch.rule.budget for branch in branches),
            logits_processor=[follow_rules],
            stopping_criteria=[finished],
        )
