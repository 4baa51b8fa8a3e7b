"""The best that plain transformers can do on a `cloze` scenario: one cache, cut back to what the next prompt shares."""

from typing import Any

import torch
from transformers import DynamicCache

from dangerband_core.generation.engine import PlainEngine, Scoring
from dangerband_core.generation.tree import shared_length


class CachedEngine(PlainEngine):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer, batch_size=10_000)
        self.cache, self.held = DynamicCache(), list[int]()

    def _score(self, scorings: list[Scoring]) -> None:
        # In sorted order, no shared token is computed twice.
        reads = [([*prompt, *start], rule, start) for _, prompt, rule in scorings for start in rule.starts]
        for tokens, rule, start in sorted(reads, key=lambda read: read[0]):
            keep = min(shared_length(self.held, tokens), len(tokens) - 1)
            self.cache.crop(keep - len(self.held))
            output = self.model(torch.tensor([tokens[keep:]]), cache=self.cache, use_cache=True, logits_to_keep=1)
            rule.observe(start, output.logits[0, -1])
            self.held = tokens
