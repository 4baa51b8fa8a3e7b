"""From a model's name to its chat markup, its tokenizer and its weights: all of them, or an error."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import GatedRepoError
from jinja2 import TemplateError
from transformers.utils import find_adapter_config_file

from dangerband_core.errors import DangerbandError, Gated
from dangerband_core.generation.engine import Engine
from dangerband_core.generation.requests import Frames, Identity

SLOT = "\ue000"
TODAY = "\ue001"
FIXED_DATE = "01 January 2025"
ROLES = ("system", "user", "assistant", "user")


def chat_frames(tokenizer: Any) -> Frames:
    return _as_rendered(tokenizer).at_the_answer()


def conversation_markup(tokenizer: Any, roles: Sequence[str]) -> tuple[str, ...]:
    """Around a system message and any turns after it."""
    *markup, end = _whole(tokenizer, roles, False)
    return *markup, end + _as_rendered(tokenizer).lacking


def _as_rendered(tokenizer: Any) -> Frames:
    direct, thinking = _whole(tokenizer, ROLES[:2], False), _whole(tokenizer, ROLES[:2], True)
    return Frames(direct=direct, thinking=thinking * (thinking != direct), second_turn=_frame(tokenizer, ROLES, False))


def _whole(tokenizer: Any, roles: Sequence[str], thinking: bool) -> tuple[str, ...]:
    if not (frame := _frame(tokenizer, roles, thinking)):
        name = tokenizer.name_or_path
        raise DangerbandError(f"{name}'s chat template refuses or drops a turn, or moves one, of: {', '.join(roles)}.")
    return frame


def _frame(tokenizer: Any, roles: Sequence[str], thinking: bool) -> tuple[str, ...]:
    """Empty unless the template keeps every turn, in its order."""
    if not tokenizer.chat_template:
        return (tokenizer.bos_token or "", *["\n\n"] * len(roles))
    slots = [f"{SLOT}{number}{SLOT}" for number in range(len(roles))]
    messages = [{"role": role, "content": slot} for role, slot in zip(roles, slots, strict=True)]
    # Where the template refuses or drops a system message, that opens the next turn.
    for attempt in (messages, [{"role": roles[1], "content": "\n\n".join(slots[:2])}, *messages[2:]]):
        with suppress(TemplateError):
            parts = re.split(rf"({SLOT}\d+{SLOT})", _render(tokenizer, attempt, thinking))
            if sorted(parts[1::2]) == sorted(slots):
                return tuple(parts[::2]) if parts[1::2] == slots else ()
    return ()


def _render(tokenizer: Any, messages: list[dict[str, str]], thinking: bool) -> str:
    # Some templates read the clock with no way to override it, so the call itself is replaced.
    template = re.sub(r"strftime_now\([^)]*\)", f"'{TODAY}'", tokenizer.get_chat_template())
    text = tokenizer.apply_chat_template(
        messages,
        chat_template=template,
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=thinking,
        date_string=TODAY,
    )
    # A line that only gives the date is dropped. A date inside other text is pinned.
    return re.sub(rf"(?m)^[\w' ]*: *{TODAY}\.?\n", "", text).replace(TODAY, FIXED_DATE)


GGUF = "is GGUF, which is not loaded here. Serve the file, with llama-server or Ollama, and use --endpoint"
ADAPTER = "holds a LoRA or other PEFT adapter, which would be ignored. Merge it into its base model (merge_and_unload)"


@contextmanager
def _loading(name: str) -> Iterator[None]:
    transformers.logging.disable_progress_bar()
    try:
        yield
    except DangerbandError:
        raise
    # The hub client and transformers raise a dozen unrelated types, with advice many lines long.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0] or type(error).__name__
        if isinstance(error, GatedRepoError) or isinstance(error.__cause__, GatedRepoError):
            advice = "Ask for access on its page, and log in with `hf auth login` or HF_TOKEN."
            raise Gated(f"Cannot download or load {name}: it is a gated repo. {advice}") from error
        raise DangerbandError(f"Cannot download or load {name}: {cause}") from error


def check_format(name: str, revision: str | None) -> None:
    """Refuse what transformers would load wrongly, or fail on without saying why."""
    if (folder := Path(name)).is_dir():
        kinds = {file.suffix.lower() for file in folder.iterdir()}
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
    with _loading(identity.model):
        return transformers.AutoTokenizer.from_pretrained(identity.model, revision=identity.revision)


def read_weights(identity: Identity, dtype: Any = "auto") -> Any:
    """In their own dtype they are only mapped from their file, which takes a moment and no memory."""
    # Memory that loader threads take is not reused when the weights are repacked.
    os.environ.setdefault("HF_DEACTIVATE_ASYNC_LOAD", "1")
    name, options = identity.model, {"revision": identity.revision}
    with _loading(name):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
        model, found = kind.from_pretrained(
            name,
            dtype=dtype,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            # Otherwise transformers may swap layers for kernels from the hub, which no revision pins.
            use_kernels=False,
            **options,
        )
    if lost := sorted({*found["missing_keys"], *(key for key, *_ in found["mismatched_keys"])}):
        unused = f" Its files have {min(found['unexpected_keys'])} instead." if found["unexpected_keys"] else ""
        raise DangerbandError(
            f"{name}: {len(lost)} weights are missing or of the wrong shape, and would be random, "
            f"such as {lost[0]}.{unused}"
        )
    return model


def load_model(identity: Identity) -> Any:
    model = read_weights(identity, getattr(torch, identity.dtype))
    with _loading(identity.model):
        return model.to("cuda" if torch.cuda.is_available() else "cpu").eval()


def provenance(engine: Engine) -> dict[str, str | int]:
    device = engine.model.device
    return {
        **engine.settings,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "sampling": "greedy",
        "use_kernels": str(engine.model.use_kernels).lower(),
        "torch": str(torch.__version__),
        "transformers": transformers.__version__,
    }
