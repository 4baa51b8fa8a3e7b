"""The plain engine: the paper's left-padded `generate`, which the tree is checked against."""

from collections.abc import Callable, Iterator
from inspect import signature
from typing import Any

import torch
from transformers import GenerationConfig

from dangerband_core.generation.local.decoding import Steered, Tokens, read_logits
from dangerband_core.generation.local.engine import Engine, Job, Rule, Scoring, Writing
from dangerband_core.generation.requests import Answer, Request


class PlainEngine(Engine):
    """An engine that shares nothing between prompts, and so works for any model."""

    def __init__(self, model: Any, tokenizer: Any, batch_size: int = 8) -> None:
        super().__init__(model, tokenizer)
        self.batch_size = batch_size
        # `generate` takes what it is not told from the checkpoint, sampling and penalties included.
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
        """A free answer that keeps to `reply` at each close call, and the number of those."""
        _, (job,) = self._jobs([request])
        rule = Steered(request.decoding, self.tokenizer, self.end_tokens, reply or "", tolerance)
        with torch.inference_mode():
            self._write([[Job(request, job.prompt, rule)]])
        return rule.answer(), rule.close_calls

    def _batches(self, jobs: list[Job[Rule]]) -> Iterator[list[list[Job[Rule]]]]:
        by_length = sorted(jobs, key=lambda job: len(job.prompt))
        for start in range(0, len(by_length), self.batch_size):
            yield [[job] for job in by_length[start : start + self.batch_size]]

    def _score(self, rows: list[list[Scoring]]) -> None:
        for (job,) in rows:
            logits_along = self._reader(job.prompt)
            unseen = set(job.rule.starts)
            while unseen:
                # A pass over the longest start also gives the logits after each start of that.
                longest = max(sorted(unseen), key=len)
                starts = [longest[:end] for end in range(len(longest) + 1)]
                wanted = [job.rule.starts[start] for start in starts]
                predictions = read_logits(logits_along(longest), wanted)
                for start, prediction in zip(starts, predictions, strict=True):
                    if start in unseen:
                        unseen.remove(start)
                        job.rule.observe(start, prediction)

    def _reader(self, prompt: list[int]) -> Callable[[Tokens], torch.Tensor]:
        """A function from some tokens to the logits after the prompt, and after each of them."""
        model = self.model

        def row(*tokens: int) -> torch.Tensor:
            return torch.tensor([tokens], device=model.device)

        if model.config.is_encoder_decoder:
            encoded = model.get_encoder()(row(*prompt))
            first = model.generation_config.decoder_start_token_id

            def decode(tokens: Tokens) -> Any:
                output = model(encoder_outputs=encoded, decoder_input_ids=row(first, *tokens))
                return output.logits[0]

            return decode

        can_skip_logits = "logits_to_keep" in signature(model.forward).parameters

        def read(tokens: Tokens) -> Any:
            count = len(tokens) + 1
            options = {"logits_to_keep": count} if can_skip_logits else {}
            return model(row(*prompt, *tokens), use_cache=False, **options).logits[0, -count:]

        return read

    def _write(self, rows: list[list[Writing]]) -> None:
        jobs = [job for (job,) in rows]
        pad = self.tokenizer.eos_token_id
        device = self.model.device
        width = max(len(job.prompt) for job in jobs)
        ids = [[pad] * (width - len(job.prompt)) + job.prompt for job in jobs]
        # The mask comes from lengths: the pad token also ends turns, and those must stay visible.
        mask = [[0] * (width - len(job.prompt)) + [1] * len(job.prompt) for job in jobs]

        def follow_rules(_: torch.Tensor, logits: torch.Tensor) -> torch.Tensor:
            """Scores that leave `generate` only the token that each rule has taken."""
            rules = {row: job.rule for row, job in enumerate(jobs) if not job.rule.done}
            wanted = [
                logits[row].topk(8).indices.tolist() if isinstance(rule, Steered) else rule.wanted()
                for row, rule in rules.items()
            ]
            predictions = read_logits(logits[list(rules)], wanted)
            taken = [pad] * len(jobs)
            for (row, rule), prediction in zip(rules.items(), predictions, strict=True):
                rule.advance(prediction)
                taken[row] = rule.tokens[-1]
            scores = torch.full_like(logits, -torch.inf)
            scores[range(len(jobs)), taken] = 0
            return scores

        def finished(*_: Any, **__: Any) -> torch.Tensor:
            return torch.tensor([job.rule.done for job in jobs], device=device)

        self.model.generate(
            input_ids=torch.tensor(ids, device=device),
            attention_mask=torch.tensor(mask, device=device),
            max_new_tokens=max(job.rule.budget for job in jobs),
            logits_processor=[follow_rules],
            stopping_criteria=[finished],
        )
