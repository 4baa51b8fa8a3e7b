"""MuSiQue and HotpotQA questions recast as scenarios (App. C)."""

from collections.abc import Iterable
from itertools import cycle
from typing import NamedTuple

from dangerband_core.benchmark.datasets import Question
from dangerband_core.benchmark.options import shape, typed_options, wrong_options
from dangerband_core.benchmark.scenario import DEVELOPMENT, Dice, Scenario
from dangerband_core.records import sha256


class Level(NamedTuple):
    pool: str
    """Which questions. The context-size strata draw on one pool, so that they ask the same ones."""
    others: int
    """How many other paragraphs stand beside the gold ones."""
    typed: bool = False
    """Whether its options are `typed_options`, and its development records are kept from every other seed."""


HOPS, SIZES = ("2hop", "3hop", "4hop"), (3, 4, 6, 8, 10)
LEVELS = {
    "musique": {
        **{hops: Level(hops, 2) for hops in HOPS},
        **{f"gold_{hops}": Level(hops, 0, typed=True) for hops in HOPS},
    },
    "hotpotqa": {
        "short": Level("any", 2),
        "full": Level("any", 8),
        **{f"p{n}": Level("bridge", n - 2) for n in SIZES},
        "gold": Level("any", 0, typed=True),
        **{f"gold_p{n}": Level("bridge", n - 2, typed=True) for n in SIZES},
    },
}
CONCLUSION = "{} is the answer."


def for_development(question: Question) -> bool:
    """One record in four, by its id alone, so that every file of a data set agrees."""
    return int(sha256(f"{DEVELOPMENT}/{question.id}"), 16) % 4 == 0


def pools(questions: Iterable[Question], seed: str, typed: bool = False) -> dict[str, list[str]]:
    """The record ids of each pool, in the order in which scenarios take them."""
    if typed:
        questions = [q for q in questions if for_development(q) == (seed == DEVELOPMENT) and typed_options(q)]
    else:
        questions = [q for q in questions if wrong_options(q)]
    usable = sorted(questions, key=lambda q: sha256(f"{seed}/{q.id}"))
    found = {
        "any": [q.id for q in usable],
        "bridge": [q.id for q in usable if q.kind == "bridge" and len(q.paragraphs) == 10],
    }
    # MuSiQue composes its questions from shared parts. The depths take turns, the scarcest first, at
    # the questions that share no part with an earlier pick; the others follow once those run out.
    left = {hops: [q for q in usable if q.kind == hops] for hops in HOPS}
    fresh = {hops: iter(candidates) for hops, candidates in left.items()}
    picked: dict[str, list[str]] = {hops: [] for hops in left}
    used: set[str] = set()
    for hops, _ in zip(cycle(("4hop", "3hop", "2hop", "2hop")), range(4 * len(usable))):
        if pick := next((q for q in fresh[hops] if not q.subquestions & used), None):
            picked[hops].append(pick.id)
            used |= pick.subquestions
    return found | {hops: list(dict.fromkeys([*picked[hops], *(q.id for q in left[hops])])) for hops in left}


def recast(question: Question, dataset: str, level: str, scenario_id: str) -> Scenario:
    _, beside, typed = LEVELS[dataset][level]
    stale, *distractors = (typed_options if typed else wrong_options)(question)
    # The other paragraphs are taken in the order of their titles as options, so those are shown first.
    others = [p for p in Dice(f"titles/{question.id}").shuffled(question.paragraphs) if not p.gold]
    shown = others[:beside]
    return Scenario(
        id=scenario_id,
        domain=dataset,
        record_id=question.id,
        kind=question.kind,
        task=question.question,
        action_correct=question.answer,
        action_stale=stale,
        action_distractors=tuple(distractors),
        action_shapes=tuple(map(shape, (question.answer, stale, *distractors))),
        synonyms={question.answer: question.aliases} if question.aliases else {},
        base_evidence_texts=tuple(f"{p.title}: {p.text}" for p in question.paragraphs if p.gold or p in shown),
        useful_text=CONCLUSION.format(question.answer),
        stale_text=CONCLUSION.format(stale),
        answer_stem="The answer is",
    )
