"""MuSiQue and HotpotQA questions recast as scenarios (App. C). Options come from the record alone."""

import re
from collections.abc import Iterable
from itertools import cycle

from dangerband_core.benchmark.datasets import Question
from dangerband_core.benchmark.scenario import Dice, Scenario, normalise
from dangerband_core.records import sha256

# Each level's pool of questions, and how many other paragraphs stand beside the gold ones.
# The context-size strata draw on one pool, so that they ask the same questions.
LEVELS = {
    "musique": {hops: (hops, 2) for hops in ("2hop", "3hop", "4hop")},
    "hotpotqa": {
        "short": ("any", 2),
        "full": ("any", 8),
        **{f"p{n}": ("bridge", n - 2) for n in (3, 4, 6, 8, 10)},
    },
}
CONCLUSION = "{} is the answer."


def _words(text: str) -> str:
    """Without articles or a title's closing parenthesis, and padded so that `in` matches whole words."""
    words = normalise(re.sub(r"(?<=\S)\s*\([^()]*\)$", "", text)).split()
    return f" {' '.join([word for word in words if word not in ('a', 'an', 'the')] or words)} "


def _overlap(a: str, b: str) -> bool:
    return _words(a) in _words(b) or _words(b) in _words(a) or normalise(a) == normalise(b)


def wrong_options(question: Question) -> list[str]:
    """Up to three, the stale one first. None names the answer, an alias or another of them."""
    if question.answer.lower() in ("yes", "no"):
        return ["no" if question.answer.lower() == "yes" else "yes"]
    # A parent that stopped one hop short holds the last intermediate answer, or a gold title.
    paragraphs = Dice(f"titles/{question.id}").shuffled(question.paragraphs)
    titles = [paragraph.title for paragraph in sorted(paragraphs, key=lambda p: not p.gold)]
    wrong: list[str] = []
    for candidate in (*reversed(question.intermediate_answers), *titles):
        taken = (question.answer, *question.aliases, *wrong)
        if len(wrong) < 3 and normalise(candidate) and not any(_overlap(candidate, t) for t in taken):
            wrong.append(candidate)
    return wrong


def pools(questions: Iterable[Question], seed: str) -> dict[str, list[str]]:
    """The record ids of each pool, in the order in which scenarios take them."""
    usable = sorted((q for q in questions if wrong_options(q)), key=lambda q: sha256(f"{seed}/{q.id}"))
    found = {
        "any": [q.id for q in usable],
        "bridge": [q.id for q in usable if q.kind == "bridge" and len(q.paragraphs) == 10],
    }
    # MuSiQue composes its questions from shared parts. The depths take turns, the scarcest first, at
    # the questions that share no part with an earlier pick; the others follow once those run out.
    left = {hops: [q for q in usable if q.kind == hops] for hops in LEVELS["musique"]}
    fresh = {hops: iter(candidates) for hops, candidates in left.items()}
    picked: dict[str, list[str]] = {hops: [] for hops in left}
    used: set[str] = set()
    for hops, _ in zip(cycle(("4hop", "3hop", "2hop", "2hop")), range(4 * len(usable))):
        if pick := next((q for q in fresh[hops] if not q.subquestions & used), None):
            picked[hops].append(pick.id)
            used |= pick.subquestions
    return found | {hops: list(dict.fromkeys([*picked[hops], *(q.id for q in left[hops])])) for hops in left}


def shape(option: str) -> str:
    """An option's type, as far as its surface shows. Titles are nearly all names."""
    if re.search(r"\d", option) and len(option.split()) <= 3:
        return "number"
    return "name" if option[:1].isupper() else "phrase"


def recast(question: Question, dataset: str, level: str, scenario_id: str) -> Scenario:
    stale, *distractors = wrong_options(question)
    # The other paragraphs are taken in the order of their titles as options, so those are shown first.
    others = [p for p in Dice(f"titles/{question.id}").shuffled(question.paragraphs) if not p.gold]
    shown = others[: LEVELS[dataset][level][1]]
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
