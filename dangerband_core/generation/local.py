"""A model whose weights are loaded here. It gets the tree engine only where that is known to be exact."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation import loading
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.decoding import encode
from dangerband_core.generation.engine import Engine
from dangerband_core.generation.forest import Forest
from dangerband_core.generation.loading import chat_frames, conversation_markup
from dangerband_core.generation.plain import PlainEngine
from dangerband_core.generation.requests import Answer, Identity, Request
from dangerband_core.generation.speedups import fuse_norms, reroute_linear_layers
from dangerband_core.generation.tree import TreeEngine

KNOWN = ("gemma", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
"""Each is tested on long prompts. No short check at load could see a window or a threshold beyond its own length."""
FIXED_ROPES = ("default", "linear", "llama3", "yarn")


def best_engine(model: Any, tokenizer: Any) -> Engine:
    exact = tree_is_exact(model)
    reroute_linear_layers(model, repack=exact)
    if exact:
        fuse_norms(model)
        return TreeEngine(model, tokenizer)
    return PlainEngine(model, tokenizer) if _rope_is_fixed(model) else PlainEngine(model, tokenizer, batch_size=1)


def _rope_is_fixed(model: Any) -> bool:
    """LongRoPE and its like scale every position by the longest prompt in the pass."""
    rope = getattr(model.config.get_text_config(), "rope_parameters", None) or {}
    per_layer = [its for its in rope.values() if isinstance(its, dict)] or [rope]
    return all(its.get("rope_type", "default") in FIXED_ROPES for its in per_layer)


def tree_is_exact(model: Any) -> bool:
    config = model.config
    if config.model_type not in KNOWN or not _rope_is_fixed(model):
        return False
    if (getattr(config, "sliding_window", None) or torch.inf) < config.max_position_embeddings:
        return False
    with torch.inference_mode():
        try:
            return _forest_agrees(model)
        except Exception:  # a model that cannot take a tree at all says so in its own way
            return False


def _forest_agrees(model: Any) -> bool:
    """Whether a small forest gives what separate prompts do.

    A new release of transformers, or another attention kernel, could ignore its mask in silence.
    """
    stem = list(range(20, 32))
    prompts = [[*stem, *range(40, 48)], [*stem, 60], [*stem[:6], 50, 51]]
    # The right padding of a causal model changes nothing before it.
    padded = torch.tensor([prompt + [0] * (20 - len(prompt)) for prompt in prompts])
    ends = [len(prompt) - 1 for prompt in prompts]
    separate = model(padded.to(model.device)).logits[range(len(prompts)), ends].float()

    # It takes two passes, so that the check covers the cache too.
    forest = Forest(model, [list(map(np.array, prompts))], pass_width=12)
    some = range(0, separate.shape[1], separate.shape[1] // 256 or 1)
    predictions = forest.predict(forest.tips, [some] * len(prompts), will_grow=False)
    together = torch.tensor([list(prediction.logprobs.values()) for prediction in predictions])
    expected = separate.log_softmax(-1)[:, some].cpu()
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
    errors = (together - expected).square().mean(-1).sqrt()
    return bool((errors <= tolerance * expected.std(-1)).all())


class LocalModel:
    def __init__(self, archive: Archive, label: str) -> None:
        name, dtype = archive.study.models[label].name, archive.study.dtype
        if identity := archive.identity(label):
            loading.check_format(name, identity.revision)
        self.identity = identity or Identity(model=name, revision=loading.resolve_revision(name), dtype=dtype)
        self._tokenizer = loading.load_tokenizer(self.identity)
        if self._tokenizer.eos_token_id is None:
            raise DangerbandError(f"{name}'s tokenizer has no end token.")
        self.frames = chat_frames(self._tokenizer)

    @cached_property
    def _engine(self) -> Engine:
        engine = best_engine(loading.load_model(self.identity), self._tokenizer)
        if engine.settings["engine"] == "plain":
            notice(f"{self.identity.model} is not known to compute a token tree exactly, so it takes the plain engine.")
        return engine

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        return conversation_markup(self._tokenizer, roles)

    def check(self) -> None:
        loading.read_weights(self.identity)

    def start(self) -> dict[str, str | int]:
        return loading.provenance(self._engine)

    @property
    def appetite(self) -> int:
        return self._engine.appetite

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        return self._engine.answer(requests)

    def count_tokens(self, prompt: str) -> int:
        return len(encode(self._tokenizer, prompt))
