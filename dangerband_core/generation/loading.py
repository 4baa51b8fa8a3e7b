"""From a model's name to an engine that is known to be right for it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from transformers import modeling_utils

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.engine import Engine
from dangerband_core.generation.onednn import accelerate
from dangerband_core.generation.plain import PlainEngine
from dangerband_core.generation.tree import TokenTree, TreeEngine
from dangerband_core.requests import Identity


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    # The hub client and transformers raise a dozen unrelated types, with advice many lines long.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        raise DangerbandError(f"Cannot download or load {name}: {cause}") from error


def latest_revision(name: str) -> str:
    with _loading(name):
        return Path(hf_hub_download(name, "config.json")).parent.name


def load_tokenizer(identity: Identity) -> Any:
    with _loading(identity.model):
        return transformers.AutoTokenizer.from_pretrained(identity.model, revision=identity.revision)


@contextmanager
def _unmapped() -> Iterator[None]:
    """Read each tensor from its file. Mapped, all the file stays resident beside the converted weights.

    transformers does this on some platforms, and has no option for it.
    """
    # Memory that loader threads take is not reused when the weights are repacked.
    os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
    mapped = modeling_utils.safe_open
    modeling_utils.safe_open = lambda *file, **options: mapped(*file, **{**options, "backend": "pread"})
    try:
        yield
    finally:
        modeling_utils.safe_open = mapped


def load_model(identity: Identity) -> Any:
    with _loading(identity.model), _unmapped():
        config = transformers.AutoConfig.from_pretrained(identity.model, revision=identity.revision)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        model = kind.from_pretrained(identity.model, revision=identity.revision, dtype=getattr(torch, identity.dtype))
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def best_engine(model: Any, tokenizer: Any) -> Engine:
    """The tree engine where it computes what separate prompts do, and the plain engine otherwise."""
    exact = tree_is_exact(model)
    accelerate(model, repack=exact)
    return TreeEngine(model, tokenizer) if exact else PlainEngine(model, tokenizer)


def tree_is_exact(model: Any) -> bool:
    """Windows, convolutions and recurrent layers ignore the tree's mask, and raise no error."""
    config = model.config
    # No short check can see a window that is longer than itself.
    window = getattr(config, "sliding_window", None) or getattr(config, "attention_chunk_size", None)
    if config.is_encoder_decoder or (window and window < getattr(config, "max_position_embeddings", torch.inf)):
        return False
    stem = list(range(20, 32))
    prompts = [[*stem, *range(40, 48)], [*stem[:6], 50, 51], [*stem, 60]]
    with torch.inference_mode():
        separate = [model(torch.tensor([p], device=model.device)).logits[0, -1].float() for p in prompts]
        try:
            tree = TokenTree(model)
            tree.logits(tree.replant([stem]))  # so that the check covers a reused cache too
            together = tree.logits(tree.replant(prompts))
        # An architecture that cannot take a tree at all says so in its own way.
        except Exception:
            return False
    tolerance = 1e-3 if model.dtype == torch.float32 else 0.1
    return all((a - b).square().mean().sqrt() <= tolerance * a.std() for a, b in zip(separate, together, strict=True))


def provenance(engine: Engine) -> dict[str, str | int]:
    device = engine.model.device
    return {
        **engine.settings,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "sampling": "greedy",
        "torch": str(torch.__version__),
        "transformers": transformers.__version__,
    }
