"""A replay: asking the real models stored prompts again, one at a time, and comparing."""

import gc
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Literal

from tqdm import tqdm

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.backend import Answerer, ask
from dangerband_core.generation.chain import Exchange, Trial
from dangerband_core.generation.redaction import RealData
from dangerband_core.generation.replies import chosen_option
from dangerband_core.generation.requests import SERVED, Answer, Identity

# How far a probability may move when sums are taken in another order, as a share of the largest.
TOLERANCE = {"float32": 0.002, "float16": 0.05, "bfloat16": 0.3}


def compare(stored: Answer, again: Answer, dtype: str) -> Literal["same", "near-tie", "different"]:
    """Whether two answers are the same, but for what the order of arithmetic can change."""
    if stored.choice is None or again.choice is None:
        return "same" if stored == again else "different"
    if stored.logprobs:
        before = stored.logprobs
        now = again.logprobs
        # An option of many tokens sums many errors, and its log-probability is that much lower.
        slack = [TOLERANCE[dtype] * max(1, -logprob) for logprob in before]
    else:
        before = stored.probabilities
        now = again.probabilities
        slack = [TOLERANCE[dtype] * max(before)] * len(before)
    if any(abs(a - b) > most for a, b, most in zip(before, now, slack, strict=True)):
        return "different"
    if stored.choice == again.choice:
        return "same"
    # Under `closed`, options that share their first token have one probability, and are no tie.
    gap = abs(now[stored.choice] - now[again.choice])
    return "near-tie" if gap <= slack[stored.choice] and (gap or stored.logprobs) else "different"


def _by_chance(
    engine: Answerer, exchange: Exchange, again: Answer, trial: Trial, real_data: RealData
) -> bool:
    """Whether a free reply differs only by chance: one close call changes all that follows it."""
    identity, request, stored, _ = exchange
    if identity.dtype == SERVED:  # a server shows no logits, so only the option can be compared
        choice = chosen_option(stored, trial)
        return choice is not None and choice == chosen_option(again, trial)
    from dangerband_core.generation.local.plain import PlainEngine

    assert isinstance(engine, PlainEngine)
    steered, close_calls = engine.steer(
        real_data.reveal(request, trial.scenario), stored.reply, TOLERANCE[identity.dtype]
    )
    return bool(close_calls) and (stored.reply is None or steered == stored)


def replay_exchanges(
    exchanges: Mapping[Exchange, Trial],
    real_data: RealData,
    reference: Callable[[Identity], Answerer],
) -> None:
    """Ask for these exchanges again, and print how they compare. A different one is an error."""
    results: Counter[str] = Counter()
    for identity in dict.fromkeys(exchange.identity for exchange in exchanges):
        engine = reference(identity)
        for exchange in tqdm([e for e in exchanges if e.identity == identity], desc=identity.model):
            _, request, stored, key = exchange
            trial = exchanges[exchange]
            again = next(ask(engine, real_data, {request: trial}))[request]
            result = compare(stored, again, identity.dtype)
            is_other_reply = result == "different" and stored.choice is None
            if is_other_reply and _by_chance(engine, exchange, again, trial, real_data):
                result = "near-tie"
            results[result] += 1
            if result != "same":
                tqdm.write(f"{result}: {key} was {stored.as_json()}, now {again.as_json()}")
        del engine
        gc.collect()
    counts = ", ".join(f"{results[kind]} {kind}" for kind in ("same", "near-tie", "different"))
    summary = f"Replayed {len(exchanges)}: {counts}"
    if results["different"]:
        raise DangerbandError(f"{summary}.")
    print(f"{summary}.")
