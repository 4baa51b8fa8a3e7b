"""The reference engine: the paper's left-padded, batched `generate`, and for scoring, unpadded forward passes."""

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any

import torch
from transformers import GenerationConfig

from dangerband_core.generation.decoding import Steered
from dangerband_core.generation.engine import Branch, Engine, Job, Scoring
from dangerband_core.requests import Answer, Request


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
