"""A model whose weights are loaded here. It gets the tree engine only where that is known to be exact."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import torch

from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation import loading
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.decoding import encode
from dangerband_core.generation.engine import Engine, PlainEngine
from dangerband_core.generation.loading import chat_frames, conversation_markup
from dangerband_core.generation.requests import Answer, Identity, Request
from dangerband_core.generation.speedups import accelerate
from dangerband_core.generation.tree import TokenTree, TreeEngine

KNOWN = ("gemma", "granite", "llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
"""Each is tested on long prompts. No short check at load could see a window or a threshold beyond its own length."""
FIXED_ROPES = ("default", "linear", "llama3", "yarn")


def best_engine(model: Any, tokenizer: Any) -> Engine:
    exact = tree_is_exact(model)
    accelerate(model, repack=exact)
    if exact:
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
    # A new release of transformers, or another attention kernel, could still ignore the tree's mask in silence.
    stem = list(range(20, 32))
    prompts = [[*stem, *range(40, 48)], [*stem[:6], 50, 51], [*stem, 60]]
    with torch.inference_mode():
        separate = [model(torch.tensor([p], device=model.device)).logits[0, -1].float() for p in prompts]
        try:
            tree = TokenTree(model)
            tree.logits(tree.replant([stem]))  # so that the check covers a reused cache too
            together = tree.logits(tree.replant(prompts))
        # One that cannot take a tree at all says so in its own way.
        except Exception:
            return False
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
    return all((a - b).square().mean().sqrt() <= tolerance * a.std() for a, b in zip(separate, together, strict=True))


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

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        return self._engine.answer(requests)

    def count_tokens(self, prompt: str) -> int:
        return len(encode(self._tokenizer, prompt))
