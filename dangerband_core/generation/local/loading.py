"""Loading a model's tokenizer and weights: all of them as they were saved, or an error."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from transformers.utils import cached_file, find_adapter_config_file

from dangerband_core.errors import DangerbandError, Gated
from dangerband_core.generation.local.engine import Engine
from dangerband_core.generation.requests import Identity

GGUF = (
    "is GGUF, which is not loaded here. Serve the file, with llama-server or Ollama, and use"
    " --endpoint"
)
ADAPTER = (
    "holds a LoRA or other PEFT adapter, which would be ignored. Merge it into its base model"
    " (merge_and_unload)"
)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    """Turn whatever fails inside into a one-line error that names the model."""
    transformers.logging.disable_progress_bar()
    try:
        yield
    except DangerbandError:
        raise
    # The hub client and transformers raise a dozen unrelated types, with advice many lines long.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        if _is_forbidden(error):
            advice = (
                "Ask for access on its page, and log in with `hf auth login` or HF_TOKEN. "
                "A fine-grained token also needs its permission for gated repos."
            )
            raise Gated(
                f"Cannot download or load {name}: it is a gated repo, or otherwise closed to you."
                f" {advice}"
            ) from error
        raise DangerbandError(f"Cannot download or load {name}: {cause}") from error


def _is_forbidden(error: BaseException | None) -> bool:
    """Whether the hub's refusal is among an error's causes."""
    while error:
        if isinstance(error, GatedRepoError):
            return True
        # To a fine-grained token, the refusal is a plain 403.
        if isinstance(error, HfHubHTTPError) and error.response.status_code == 403:
            return True
        error = error.__cause__
    return False


def check_format(name: str, revision: str | None) -> None:
    """Refuse what transformers would load wrongly, or fail on without saying why."""
    if Path(name).is_dir():
        kinds = {file.suffix.lower() for file in Path(name).iterdir()}
        gguf = ".gguf" in kinds and not kinds & {".safetensors", ".bin"}
    else:
        gguf = bool(re.search(r"[-_.]gguf\b", name, re.IGNORECASE))
    if gguf:
        raise DangerbandError(f"{name} {GGUF}.")
    with _loading(name):
        if find_adapter_config_file(name, revision=revision):
            raise DangerbandError(f"{name} {ADAPTER}.")


def resolve_revision(name: str, revision: str | None = None) -> str:
    """The commit that a branch or tag of a hub model points to now."""
    check_format(name, revision)
    with _loading(name):
        return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name


def load_tokenizer(identity: Identity) -> Any:
    """A model's tokenizer, with its chat template."""
    with _loading(identity.model):
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            identity.model, revision=identity.revision
        )
        if not tokenizer.chat_template:
            # A multimodal checkpoint may keep it where only its processor looks.
            file = cached_file(
                identity.model,
                "chat_template.json",
                revision=identity.revision,
                _raise_exceptions_for_missing_entries=False,
                _raise_exceptions_for_connection_errors=False,
            )
            if file:
                tokenizer.chat_template = json.loads(Path(file).read_bytes())["chat_template"]
    return tokenizer


def read_weights(identity: Identity, dtype: Any = "auto") -> Any:
    """The model on the CPU. In its own dtype it is only mapped from its file, which is quick."""
    # Memory that loader threads take is not reused when the weights are repacked.
    os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
    name = identity.model
    options = {"revision": identity.revision}
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        kind = (
            transformers.AutoModelForSeq2SeqLM
            if config.is_encoder_decoder
            else transformers.AutoModelForCausalLM
        )
        model, found = kind.from_pretrained(
            name,
            dtype=dtype,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            # It might otherwise swap layers for kernels from the hub, which no revision pins.
            use_kernels=False,
            **options,
        )
    lost = sorted({*found["missing_keys"], *(key for key, *_ in found["mismatched_keys"])})
    if lost:
        unused = (
            f" Its files have {min(found['unexpected_keys'])} instead."
            if found["unexpected_keys"]
            else ""
        )
        raise DangerbandError(
            f"{name}: {len(lost)} weights are missing or of the wrong shape, and would be random, "
            f"such as {lost[0]}.{unused}"
        )
    return model


def load_model(identity: Identity) -> Any:
    """The unmodified model in the study's dtype, on a GPU if there is one."""
    model = read_weights(identity, getattr(torch, identity.dtype))
    with _loading(identity.model):
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def provenance(engine: Engine) -> dict[str, str | int]:
    """What the manifest records of an engine's run."""
    device = engine.model.device
    return {
        **engine.settings,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "sampling": "greedy",
        "use_kernels": str(engine.model.use_kernels).lower(),
        "torch": str(torch.__version__),
        "transformers": transformers.__version__,
    }
