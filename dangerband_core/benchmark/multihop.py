"""MuSiQue and HotpotQA questions recast as scenarios (App. C). Frozen ones depend on the rules."""

from collections.abc import Iterable
from typing import NamedTuple

from dangerband_core.benchmark.datasets import Question
from dangerband_core.benchmark.multihop_options import shape, typed_options, wrong_options
from dangerband_core.benchmark.scenario import DEVELOPMENT, Dice, Scenario
from dangerband_core.records import sha256


class Level(NamedTuple):
    """Which questions of a data set are asked, and with how much evidence."""

    pool: str
    """Levels that differ only in size draw on one pool, so that they ask the same questions."""
    others: int
    """How many other paragraphs stand beside the gold ones."""
    typed: bool = False
    """Whether its options are `typed_options`, and it keeps development records apart."""


HOPS = ("2hop", "3hop", "4hop")
SIZES = (3, 4, 6, 8, 10)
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
    """Whether a record is kept for development. The id alone decides, so every file agrees."""
    return int(sha256(f"{DEVELOPMENT}/{question.id}"), 16) % 4 == 0


def pools(questions: Iterable[Question], seed: str, typed: bool = False) -> dict[str, list[str]]:
    """The record ids of each pool, in the order in which scenarios take them."""
    if typed:
        questions = [
            q for q in questions if for_development(q) == (seed == DEVELOPMENT) and typed_options(q)
        ]
    else:
        questions = [q for q in questions if wrong_options(q)]
    usable = sorted(questions, key=lambda q: sha256(f"{seed}/{q.id}"))
    found = {
        "any": [q.id for q in usable],
        "bridge": [q.id for q in usable if q.kind == "bridge" and len(q.paragraphs) == 10],
    }
    return found | _pools_by_depth(usable)


def _pools_by_depth(questions: list[Question]) -> dict[str, list[str]]:
    """The record ids for each number of hops, with the most independent ones first.

    MuSiQue composes its questions from shared parts. The depths take turns, the scarcest first, at
    the questions that share no part with an earlier pick. The others follow once those run out.
    """
    by_depth = {hops: [q for q in questions if q.kind == hops] for hops in HOPS}
    untried = {hops: iter(candidates) for hops, candidates in by_depth.items()}
    picked: dict[str, list[Question]] = {hops: [] for hops in HOPS}
    used: set[str] = set()
    for hops in ("4hop", "3hop", "2hop", "2hop") * len(questions):
        pick = next((q for q in untried[hops] if not q.subquestions & used), None)
        if pick:
            picked[hops].append(pick)
            used |= pick.subquestions
    return {hops: list(dict.fromkeys(q.id for q in picked[hops] + by_depth[hops])) for hops in HOPS}


def recast(question: Question, dataset: str, level: str, scenario_id: str) -> Scenario:
    """A data set's question as a scenario."""
    _, beside, typed = LEVELS[dataset][level]
    stale, *distractors = typed_options(question) if typed else wrong_options(question)
    # This is the order in which titles become options, so those paragraphs are shown first.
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
        base_evidence_texts=tuple(
            f"{p.title}: {p.text}" for p in question.paragraphs if p.gold or p in shown
        ),
        useful_text=CONCLUSION.format(question.answer),
        stale_text=CONCLUSION.format(stale),
        answer_stem="The answer is",
    )
