"""MuSiQue and HotpotQA questions recast as scenarios (App. C). Frozen scenarios depend on these rules."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import cycle
from typing import NamedTuple

from dangerband_core.benchmark.datasets import Paragraph, Question
from dangerband_core.benchmark.scenario import DEVELOPMENT, Dice, Scenario
from dangerband_core.records import sha256

_MONTH = "(?:January|February|March|April|May|June|July|August|September|October|November|December)"
# In order: what an earlier type has claimed in a text is not offered to a later one.
_FIGURES = re.compile(
    rf"(?P<date>\b(?:\d\d? {_MONTH},?|{_MONTH}(?: \d\d?,?)?) \d{{4}}\b)"
    rf"|(?P<day>\b(?:\d\d? {_MONTH}|{_MONTH} \d\d?)\b)"
    r"|(?P<decade>\b(?:1\d|20)\d0s\b)"
    r"|(?P<year>(?<![\w.,$])(?:1\d|20)\d\d(?!\w|[.,]\d))"
    r"|(?P<ordinal>\b\d+(?:st|nd|rd|th)\b)"
    r"|(?P<number>(?<![\w.,])\d+(?:[.,]\d+)*(?!\w))"
)
_LEAD_IN = re.compile(r"^(?:The|In|On|About|Around|Over|Nearly|Approximately)\b")
_PLACE = "(?:city|town|village|county|state|country|province|district|municipality|region|island|community|borough)"
_ARTICLES = {
    "person": re.compile(r"[^.()]{0,60}(?:\.[^.()]{0,30}){0,3}\([^)]*(?:\bborn\b|\d{4} ?[–-] ?\w+ \w+,? \d{4})"),
    "place": re.compile(rf".{{0,150}}?\bis (?:an?|the) (?:[\w-]+ ){{0,3}}{_PLACE}\b"),
}
_QUESTIONS = {
    "person": re.compile(r"^(?:who|whom|whose)\b|\bwhom?\W*$", re.IGNORECASE),
    "place": re.compile(rf"^where\b|\bwhere\W*$|\b(?:what|which) (?:\w+ )?{_PLACE}\b", re.IGNORECASE),
}
_SMALL_WORDS = {"a", "an", "the", "of", "and", "in", "on", "at", "for", "to", "de", "s"}
_NAMING = re.compile(
    r"\b(?:known(?! for)|called|nicknamed|renamed|referred|abbreviated|pseudonym|stage name|pen name)\b"
)
# Punctuation that is a part of a name: -5 is not 5, nor is 5.75, and C++ is not C#.
_MEANINGFUL = (
    (re.compile(r"(?<![\w-])[-−](?=\d)"), "minus"),
    (re.compile(r"(?<=\d),(?=\d{3}\b)"), ""),
    (re.compile(r"(?<=\d)[.,](?=\d)"), "point"),
    (re.compile(r"(?<=[^\W\d])\+\+"), "plusplus"),
    (re.compile(r"(?<=[^\W\d])#"), "sharp"),
)


def _plain(text: str) -> str:
    """Words alone. Replies are compared by `words.normalise`, which may be improved, as this may not."""
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, word in _MEANINGFUL:
        text = pattern.sub(word, text)
    return " ".join(re.findall(r"[^\W_]+", text))


def _bare(title: str) -> str:
    return re.sub(r"(?<=\S)\s*\([^()]*\)$", "", title)


def _words(text: str) -> str:
    """Without articles or a title's closing parenthesis, and padded so that `in` matches whole words."""
    words = _plain(_bare(text)).split()
    return f" {' '.join([word for word in words if word not in ('a', 'an', 'the')] or words)} "


def _overlap(a: str, b: str) -> bool:
    return _words(a) in _words(b) or _words(b) in _words(a) or _plain(a) == _plain(b)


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
        if len(wrong) < 3 and _plain(candidate) and not any(_overlap(candidate, t) for t in taken):
            wrong.append(candidate)
    return wrong


def shape(option: str) -> str:
    """An option's type, as far as its surface shows. Titles are nearly all names."""
    if re.search(r"\d", option) and len(option.split()) <= 3:
        return "number"
    return "name" if option[:1].isupper() else "phrase"


def typed_options(question: Question) -> list[str]:
    """Three, the stale one first, or none if the record has too few. Yes or no has its opposite.

    Those of the answer's type come first. The stale one is from the gold evidence, as a parent's slip would be.
    """
    if question.answer.lower() in ("yes", "no"):
        return wrong_options(question)
    names, wanted = (question.answer, *question.aliases), _answer_type(question)

    def best_first(candidates: list[str]) -> list[str]:
        return sorted(candidates, key=lambda text: _type(text, question) != wanted)

    near, far = (
        [text for text in _candidates(question, gold) if not any(_may_be_one(text, name, question) for name in names)]
        for gold in (True, False)
    )
    wrong: list[str] = []
    for candidate in best_first(near)[:1] + best_first(near + far):
        if not any(_overlap(candidate, other) for other in wrong):
            wrong.append(candidate)
    return wrong[:3] if near and len(wrong) > 2 else []


def _figure(text: str) -> re.Match[str] | None:
    """The date or number that a text gives. "About 40 miles" has one, and "Apollo 13" is a name."""
    found = _FIGURES.search(text)
    before = _LEAD_IN.sub("", text[: found.start()]) if found else ""
    return found if before == before.lower() else None


def _type(text: str, question: Question) -> str:
    """A kind of figure; a person or a place, if the record has an article on it; or else a name or a phrase."""
    if figure := _figure(text):
        return str(figure.lastgroup)
    for paragraph in question.paragraphs:
        if _words(paragraph.title) == _words(text):
            for kind, opening in _ARTICLES.items():
                if opening.match(paragraph.text):
                    return kind
    return "name" if any(word[0].isupper() for word in text.split()[:2]) else "phrase"


def _answer_type(question: Question) -> str:
    """Few answers have an article of their own, but the question often says what it is after."""
    kind = _type(question.answer, question)
    asked = (name for name, asking in _QUESTIONS.items() if kind == "name" and asking.search(question.question))
    return next(asked, kind)


def _candidates(question: Question, gold: bool) -> Iterator[str]:
    """From the gold paragraphs, after what a parent that stopped one hop short would hold; or from the others."""
    dice = Dice(f"titles/{question.id}")
    paragraphs = [paragraph for paragraph in dice.shuffled(question.paragraphs) if paragraph.gold == gold]
    short_of_a_hop = question.intermediate_answers[::-1] if gold else ()
    yield from filter(_plain, (*short_of_a_hop, *(_bare(paragraph.title) for paragraph in paragraphs)))
    # Changing one end of "1213–1288" would make nonsense.
    if (ours := _figure(question.answer)) and len(_FIGURES.findall(question.answer)) == 1:
        found = [m[0] for p in paragraphs for m in _FIGURES.finditer(p.text) if m.lastgroup == ours.lastgroup]
        # A figure takes on the answer's unit, and one as long comes first. Either would give the answer away.
        for figure in sorted(dice.shuffled(found), key=lambda text: abs(len(text) - len(ours[0]))):
            yield question.answer[: ours.start()] + figure + question.answer[ours.end() :]


def _may_be_one(candidate: str, name: str, question: Question) -> bool:
    """Whether they could be two names of one thing. In doubt they are: there are other options to be had."""
    if _overlap(candidate, name):
        return True
    if (one := _figure(candidate)) and (other := _figure(name)) and one.lastgroup == other.lastgroup:
        a, b = (set(_plain(figure[0]).split()) for figure in (one, other))
        return a <= b or b <= a
    ours, theirs = _telling_words(candidate), _telling_words(name)
    # Five letters take "Northumbria" for "Northumbrian", and one surname takes in every middle name and nickname.
    if {word[:5] for word in ours} & {word[:5] for word in theirs}:
        return True
    if _abbreviates(ours, theirs) or _abbreviates(theirs, ours):
        return True
    return any({*ours, *theirs} <= set(_telling_words(_subject(paragraph))) for paragraph in question.paragraphs)


def _abbreviates(short: list[str], long: list[str]) -> bool:
    return len(long) > 1 and "".join(word[0] for word in long) in ("".join(short), *short)


def _telling_words(text: str) -> list[str]:
    unaccented = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return [word for word in _plain(unaccented).split() if word not in _SMALL_WORDS]


def _subject(paragraph: Paragraph) -> str:
    """The names that an article gives its subject: its title, its words before "is", and any "known as"."""
    opening = re.split(r"\b(?:is|was|are|were)\b", paragraph.text, maxsplit=1)[0][:300]
    also = (re.split(r"[,;()]|\.\s", text, maxsplit=1)[0] for text in _NAMING.split(paragraph.text)[1:])
    return " ".join([paragraph.title, opening, *also])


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
