"""The best that plain transformers can do on a `cloze` scenario: one cache, cut back to what the
next prompt shares.
"""

from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from dangerband_core.generation.local.decoding import read_logits
from dangerband_core.generation.local.engine import Scoring
from dangerband_core.generation.local.forest import shared_length
from dangerband_core.generation.local.plain import PlainEngine


class CachedEngine(PlainEngine):
    def __init__(self, model: Any, tokenizer: Any) -> None:
        super().__init__(model, tokenizer, batch_size=10_000)
        self.cache = DynamicCache()
        self.held: list[int] = []

    def _score(self, rows: list[list[Scoring]]) -> None:
        reads = [
            ([*job.prompt, *start], job.rule, start) for (job,) in rows for start in job.rule.starts
        ]
        # In sorted order, no shared token is computed twice.
        for tokens, rule, start in sorted(reads, key=lambda read: read[0]):
            keep = min(shared_length(np.array(self.held), np.array(tokens)), len(tokens) - 1)
            self.cache.crop(keep - len(self.held))
            output = self.model(
                torch.tensor([tokens[keep:]]), cache=self.cache, use_cache=True, logits_to_keep=1
            )
            (prediction,) = read_logits(output.logits[0], [rule.starts[start]])
            rule.observe(start, prediction)
            self.held = tokens
