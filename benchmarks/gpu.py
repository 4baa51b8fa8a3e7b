"""The tree engine beside plain transformers on a GPU, from requests to stored answers.

Usage: python -m benchmarks.gpu [SHAPE...]

The models have random weights in the shapes of Qwen3, and the tokenizer is trained on the spot, so
nothing is downloaded. The times are real, and the answers mean nothing.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from dangerband_core.benchmark.conditions import notes
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.local.engine import Group
from dangerband_core.generation.local.model import best_engine
from dangerband_core.generation.plan import instances
from dangerband_core.generation.requests import Answer, Decoding, Frames, Identity, Request
from dangerband_core.generation.store import AnswerStore
from dangerband_core.generation.study_data import StudyData

SHAPES = {
    "0.6B": (1024, 3072, 28, 16),
    "1.7B": (2048, 6144, 28, 16),
    "8B": (4096, 12288, 36, 32),
    "14B": (5120, 17408, 40, 40),
}
"""The hidden size, the intermediate size, the layers and the heads."""
BATCH_SIZES = (32, 64, 128, 256)
NEW_TOKENS = 5
START, END = "<|im_start|>", "<|im_end|>"
FRAMES = Frames(
    direct=(f"{START}system\n", f"{END}\n{START}user\n", f"{END}\n{START}assistant\n"),
    second_turn=(),
)
Answering = Callable[[list[Request]], Iterator[Group]]


def core_requests(study_name: str, n: int, free: bool) -> list[Request]:
    """The requests of the first n scenarios of a study's `core`."""
    study = load_study(study_name)
    arm = study.arms("core")[""]
    requests = []
    for _, scenario, condition, way, rotation in instances(StudyData(study, Path()), arm, n):
        turns = child_turns(scenario, notes(scenario, condition, way), rotation, way)
        if free:
            decoding = Decoding(mode="free", max_new_tokens=NEW_TOKENS)
            requests.append(Request(FRAMES.render(turns), decoding))
        else:
            decoding = Decoding(mode="scored", options=scenario.options(rotation))
            requests.append(Request(FRAMES.render(turns) + scenario.answer_stem, decoding))
    return requests


def make_tokenizer(requests: list[Request]) -> Any:
    """Like Qwen3's on these prompts, it has a token for each common word and for each digit."""
    core = Tokenizer(models.BPE())
    splitters = [
        pre_tokenizers.Digits(individual_digits=True),
        pre_tokenizers.ByteLevel(add_prefix_space=False),
    ]
    core.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(special_tokens=[START, END], show_progress=False)
    core.train_from_iterator([request.prompt for request in requests], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=END, pad_token=END, padding_side="left"
    )


def make_model(shape: str, tokenizer: Any) -> Any:
    hidden, intermediate, layers, heads = SHAPES[shape]
    config = transformers.Qwen3Config(
        vocab_size=151_936,
        hidden_size=hidden,
        intermediate_size=intermediate,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        num_key_value_heads=8,
        head_dim=128,
        eos_token_id=tokenizer.eos_token_id,
        pad_token_id=tokenizer.eos_token_id,
    )
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


@torch.inference_mode()
def plain(model: Any, tokenizer: Any, size: int, requests: list[Request]) -> Iterator[Group]:
    """What a careful user of transformers would write. Every option here is one token."""
    options = {option for request in requests for option in request.decoding.options}
    token_of = {option: tokenizer.encode(f" {option}")[0] for option in options}
    by_length = sorted(requests, key=lambda request: len(request.prompt))
    answers: list[Answer] = []
    for start in range(0, len(by_length), size):
        batch = by_length[start : start + size]
        prompts = [request.prompt for request in batch]
        inputs = tokenizer(prompts, padding=True, return_tensors="pt").to(model.device)
        if options:
            logits = model(**inputs, use_cache=False, logits_to_keep=1).logits[:, -1]
            wanted = [[token_of[option] for option in each.decoding.options] for each in batch]
            columns = torch.tensor(wanted, device=model.device)
            rows = logits.float().log_softmax(-1).gather(1, columns).tolist()
            answers += [Answer(choice=row.index(max(row)), logprobs=tuple(row)) for row in rows]
        else:
            written = model.generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)
            replies = tokenizer.batch_decode(written[:, inputs.input_ids.shape[1] :])
            answers += [Answer(reply=reply) for reply in replies]
    yield dict(zip(by_length, answers, strict=True))


def seconds(answering: Answering, requests: list[Request]) -> float:
    """The time to answer the requests, and to store each group of answers as the runner does."""
    identity = Identity(model="random", revision="0" * 40, dtype="bfloat16")
    with tempfile.TemporaryDirectory() as scratch:
        store = AnswerStore.create(Path(scratch), identity, FRAMES)
        start = time.perf_counter()
        for group in answering(requests):
            keyed = {request.key(identity): answer for request, answer in group.items()}
            store.append("core", keyed, {"engine": "benchmark"})
        taken = time.perf_counter() - start
        assert len(store.answers) == len(set(requests))
    return taken


def compare(shape: str, tokenizer: Any, work: dict[str, list[Request]]) -> None:
    """Plain transformers goes first, because our engine modifies the model."""
    model = make_model(shape, tokenizer)
    best = {}
    for mode, requests in work.items():
        by_size = {size: partial(plain, model, tokenizer, size) for size in BATCH_SIZES}
        seconds(by_size[64], requests[:128])
        first = {size: seconds(answering, requests) for size, answering in by_size.items()}
        # A first run also pays for meeting each shape, so every size that is near the best runs
        # again.
        near = [size for size in first if first[size] < 2 * min(first.values())]
        best[mode] = min(
            (min(first[size], seconds(by_size[size], requests)), size) for size in near
        )
    engine = best_engine(model, tokenizer)
    for mode, requests in work.items():
        cold, warm = (seconds(engine.answer, requests) for _ in range(2))
        theirs, size = best[mode]
        print(
            f"{shape} {mode}: plain {theirs:.2f} s at batch {size}, ours {warm:.2f} s "
            f"({cold:.2f} s at first), {theirs / warm:.1f}x",
            flush=True,
        )


def main(*shapes: str) -> None:
    if not torch.cuda.is_available():
        sys.exit("This needs a CUDA device.")
    work = {
        "scored": core_requests("confirm", 256, free=False),
        "free": core_requests("qwen3", 16, free=True),
    }
    tokenizer = make_tokenizer([*work["scored"], *work["free"]])
    versions = f"torch {torch.__version__}, transformers {transformers.__version__}"
    print(f"{torch.cuda.get_device_name()}, {versions}")
    for mode, requests in work.items():
        tokens = tokenizer([request.prompt for request in requests]).input_ids
        print(f"{mode}: {len(requests):,} prompts, {sum(map(len, tokens)):,} tokens")
    for shape in shapes or ("0.6B", "1.7B", "8B"):
        compare(shape, tokenizer, work)
        torch.cuda.empty_cache()


if __name__ == "__main__":
    main(*sys.argv[1:])
