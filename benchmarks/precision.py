"""How many answers change with the precision, the engine or the batch size?

Usage: python -m benchmarks.precision [MODEL] [SCENARIOS]
"""

import sys
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.local.loading import load_model, load_tokenizer
from dangerband_core.generation.local.model import best_engine
from dangerband_core.generation.local.plain import PlainEngine
from dangerband_core.generation.plan import answered, trials
from dangerband_core.generation.requests import Request
from dangerband_core.generation.study_data import StudyData
from dangerband_core.paths import data_folder


def flips(
    load: Callable[[str], Any], tokenizer: Any, requests: Sequence[Request]
) -> dict[str, int]:
    engines = {
        "float32": best_engine(load("float32"), tokenizer),
        "bfloat16": best_engine(load("bfloat16"), tokenizer),
        "bfloat16 at batch 8": PlainEngine(load("bfloat16"), tokenizer, 8),
        "bfloat16 at batch 1": PlainEngine(load("bfloat16"), tokenizer, 1),
    }
    choices = {
        name: [answer.choice for answer in engine.answer_all(requests)]
        for name, engine in engines.items()
    }
    return {
        f"{a} against {b}": sum(x != y for x, y in zip(choices[a], choices[b], strict=True))
        for a, b in pairwise(engines)
    }


def main(model: str = "SmolLM2-135M", scenarios: str = "4") -> None:
    study_data = StudyData(load_study("smollm"), data_folder())
    wanted = [
        t
        for t in trials(study_data, "core", lambda _: int(scenarios))
        if t.model == study_data.study.label(model)
    ]
    exchanges = [chain[-1] for _, chain in answered(study_data, wanted)]
    identity, requests = exchanges[0].identity, [exchange.request for exchange in exchanges]

    def load(dtype: str) -> Any:
        return load_model(identity.model_copy(update={"dtype": dtype}))

    for comparison, changed in flips(load, load_tokenizer(identity), requests).items():
        print(f"{comparison}: {changed} of {len(requests)} answers change")


if __name__ == "__main__":
    main(*sys.argv[1:])
