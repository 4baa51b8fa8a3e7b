"""Peak memory beyond the weights, while loading, at dose 128 and on ten long paragraphs.

Linux only.

Usage: python -m benchmarks.memory [MODEL]
"""

import re
import sys
from pathlib import Path

from benchmarks.common import ARCHIVE, CORE, identity, requests_of
from dangerband_core.benchmark.scenario import Dice
from dangerband_core.generation.local.chat_markup import chat_frames
from dangerband_core.generation.local.decoding import encode
from dangerband_core.generation.local.loading import load_model, load_tokenizer
from dangerband_core.generation.local.model import best_engine

WORDS = [
    "the",
    "harbor",
    "was",
    "built",
    "by",
    "a",
    "company",
    "in",
    "spring",
    "and",
    "later",
    "sold",
    "to",
    "it",
]


def main(label: str = "SmolLM2-1.7B") -> None:
    tokenizer, model = load_tokenizer(identity(label)), load_model(identity(label))
    weights = sum(weight.numel() * weight.element_size() for weight in model.parameters())
    engine = best_engine(model, tokenizer)

    def report(stage: str) -> None:
        peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024
        print(
            f"{label}, {stage}: peak {peak / 1e9:.2f} GB, which is the weights and"
            f" {(peak - weights) / 1e9:.2f}"
        )

    report("while loading, with the mapped file")
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again
    report("loaded")
    (scenario,), dice = ARCHIVE.scenarios(CORE, 1), Dice("memory")
    paragraphs = tuple(" ".join(dice.pick(WORDS) for _ in range(170)) for _ in range(10))
    for stage, case, doses in (
        ("dose 128", scenario, (64, 128)),
        (
            "ten paragraphs",
            scenario.model_copy(update={"base_evidence_texts": paragraphs}),
            (8, 32),
        ),
    ):
        requests = requests_of(
            case, chat_frames(tokenizer), "closed", CORE.model_copy(update={"doses": doses})
        )
        engine.answer_all(requests)
        report(
            f"{stage} (prompts of up to {max(len(encode(tokenizer, r.prompt)) for r in requests):,}"
            " tokens)"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
