"""Whole-option scoring, against sums written out by hand."""

import math

import pytest
import torch

from dangerband_core.generation.local import loading
from dangerband_core.generation.local.decoding import encode, likeliest
from dangerband_core.generation.local.model import best_engine
from dangerband_core.generation.local.plain import PlainEngine
from dangerband_core.generation.local.tree import TreeEngine
from dangerband_core.generation.replay import compare
from dangerband_core.generation.requests import Answer, Decoding, Request
from tests.test_engines import SMOLLM, tokens_seen
from tests.tiny import make_model

OPTIONS = ("red house", "red hat", "blue", "a long way round")
ASKED = [
    Request(f"Log {i}: it{' really' * i} is", Decoding(mode="scored", options=OPTIONS))
    for i in range(6)
]


def by_hand(model, tokenizer, request):
    prompt, sums = encode(tokenizer, request.prompt), []
    for option in request.decoding.options:
        tokens = encode(tokenizer, f" {option}")
        if model.config.is_encoder_decoder:
            inputs = {"input_ids": [*prompt, tokenizer.eos_token_id], "labels": tokens}
        else:
            inputs = {"input_ids": prompt + tokens, "labels": [-100] * len(prompt) + tokens}
        with torch.no_grad():
            sums.append(
                -model(**{name: torch.tensor([ids]) for name, ids in inputs.items()}).loss.item()
                * len(tokens)
            )
    return sums


@pytest.mark.parametrize(
    ("kind", "engine"), [("llama", TreeEngine), ("llama", PlainEngine), ("t5", PlainEngine)]
)
def test_logprobs_are_sums_over_each_option_with_no_end_token(tokenizer, kind, engine):
    answers = engine(make_model(kind), tokenizer).answer_all(ASKED)
    for request, answer in zip(ASKED, answers, strict=True):
        expected = by_hand(make_model(kind), tokenizer, request)
        assert answer.logprobs == pytest.approx(expected, abs=1e-3)
        assert answer.choice == expected.index(max(expected))


def test_on_the_real_smollm2():
    tokenizer, model = loading.load_tokenizer(SMOLLM[0]), loading.load_model(SMOLLM[0])
    options = ("The Hague", "The Nile", "Paris", "The Eiffel Tower")
    request = Request("The longest river in Africa is", Decoding(mode="scored", options=options))
    expected = by_hand(model, tokenizer, request)
    (answer,) = best_engine(model, tokenizer).answer_all([request])
    assert (
        answer.logprobs == pytest.approx(expected, abs=1e-3)
        and options[answer.choice] == "The Nile"
    )


def test_the_tree_reads_a_prompt_once_for_all_its_options(tokenizer):
    engine = TreeEngine(make_model(), tokenizer)
    seen, paths = tokens_seen(engine.model), [encode(tokenizer, f" {option}") for option in OPTIONS]
    engine.answer_all(ASKED[-1:])
    starts = {tuple(path[:end]) for path in paths for end in range(1, len(path))}
    assert [ids.numel() for ids in seen] == [len(encode(tokenizer, ASKED[-1].prompt)) + len(starts)]


@pytest.mark.parametrize(
    ("probabilities", "choice"),
    [
        ((0.5, 0.4, 0.3, 0.2), 2),
        ((0.5, 0.4, 0.05, 0.2), 1),
        ((0.5, 0.1, 0.05, 0.2), 0),
        ((0.5, 0.4, 0.3, 0.31), 3),
    ],
)
def test_an_option_that_begins_others_keeps_only_what_they_leave(probabilities, choice):
    assert (
        likeliest([math.log(p) for p in probabilities], [(1,), (1, 2), (1, 2, 3), (4,)]) == choice
    )


@pytest.mark.parametrize(
    ("again", "result"),
    [
        (Answer(choice=0, logprobs=(-1.0005, -1.001, -30.01)), "same"),
        (Answer(choice=1, logprobs=(-1.001, -1.0005, -30)), "near-tie"),
        (Answer(choice=0, logprobs=(-1, -1.1, -30)), "different"),
        (Answer(choice=2, logprobs=(-1, -1.001, -30)), "different"),
    ],
)
def test_a_replay_compares_every_logprob(again, result):
    assert compare(Answer(choice=0, logprobs=(-1, -1.001, -30)), again, "float32") == result
