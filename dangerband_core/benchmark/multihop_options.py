"""Wrong options for a MuSiQue or HotpotQA question. Frozen scenarios depend on these rules."""

import re
import unicodedata
from collections.abc import Iterator

from dangerband_core.benchmark.datasets import Paragraph, Question
from dangerband_core.benchmark.scenario import Dice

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
_PLACE = (
    "(?:city|town|village|county|state|country|province|district|municipality|region|island"
    "|community|borough)"
)
_ARTICLES = {
    "person": re.compile(
        r"[^.()]{0,60}(?:\.[^.()]{0,30}){0,3}\([^)]*(?:\bborn\b|\d{4} ?[–-] ?\w+ \w+,? \d{4})"
    ),
    "place": re.compile(rf".{{0,150}}?\bis (?:an?|the) (?:[\w-]+ ){{0,3}}{_PLACE}\b"),
}
_QUESTIONS = {
    "person": re.compile(r"^(?:who|whom|whose)\b|\bwhom?\W*$", re.IGNORECASE),
    "place": re.compile(
        rf"^where\b|\bwhere\W*$|\b(?:what|which) (?:\w+ )?{_PLACE}\b", re.IGNORECASE
    ),
}
_SMALL_WORDS = {"a", "an", "the", "of", "and", "in", "on", "at", "for", "to", "de", "s"}
_NAMING = re.compile(
    r"\b(?:known(?! for)|called|nicknamed|renamed|referred|abbreviated|pseudonym|stage name|pen"
    r" name)\b"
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
    """A text's words alone. `normalize` may be improved, and frozen scenarios depend on this."""
    text = unicodedata.normalize("NFKC", text).casefold()
    for pattern, word in _MEANINGFUL:
        text = pattern.sub(word, text)
    return " ".join(re.findall(r"[^\W_]+", text))


def _bare(title: str) -> str:
    """A title without its closing parenthesis."""
    return re.sub(r"(?<=\S)\s*\([^()]*\)$", "", title)


def _words(text: str) -> str:
    """A text's words without articles, padded with spaces so that `in` matches whole words."""
    words = _plain(_bare(text)).split()
    telling = [word for word in words if word not in ("a", "an", "the")]
    return f" {' '.join(telling or words)} "


def _overlap(a: str, b: str) -> bool:
    """Whether either text contains the other."""
    return _words(a) in _words(b) or _words(b) in _words(a) or _plain(a) == _plain(b)


def wrong_options(question: Question) -> list[str]:
    """Up to three wrong options, the stale one first. None overlaps the answer or another."""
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
    """Three wrong options, the stale one first, or none if the record has too few.

    Those of the answer's type come first. The stale one is from the gold evidence, as a parent's
    slip would be. An answer of yes or no has only its opposite.
    """
    if question.answer.lower() in ("yes", "no"):
        return wrong_options(question)
    names = (question.answer, *question.aliases)
    wanted = _answer_type(question)

    def is_wrong(text: str) -> bool:
        return not any(_may_be_one(text, name, question) for name in names)

    def best_first(candidates: list[str]) -> list[str]:
        return sorted(candidates, key=lambda text: _type(text, question) != wanted)

    near = list(filter(is_wrong, _candidates(question, gold=True)))
    far = list(filter(is_wrong, _candidates(question, gold=False)))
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
    """What a text is: a kind of figure, a person, a place, some other name, or a phrase."""
    figure = _figure(text)
    if figure:
        return str(figure.lastgroup)
    for paragraph in question.paragraphs:
        if _words(paragraph.title) == _words(text):
            for kind, opening in _ARTICLES.items():
                if opening.match(paragraph.text):
                    return kind
    return "name" if any(word[0].isupper() for word in text.split()[:2]) else "phrase"


def _answer_type(question: Question) -> str:
    """The answer's type. Few have an article, but the question often says what it is after."""
    kind = _type(question.answer, question)
    if kind != "name":
        return kind
    asked = (name for name, asking in _QUESTIONS.items() if asking.search(question.question))
    return next(asked, kind)


def _candidates(question: Question, gold: bool) -> Iterator[str]:
    """Texts that could be options, from the gold paragraphs or from the others.

    The gold ones begin with what a parent that stopped one hop short would hold.
    """
    dice = Dice(f"titles/{question.id}")
    paragraphs = [
        paragraph for paragraph in dice.shuffled(question.paragraphs) if paragraph.gold == gold
    ]
    short_of_a_hop = question.intermediate_answers[::-1] if gold else ()
    yield from filter(
        _plain, (*short_of_a_hop, *(_bare(paragraph.title) for paragraph in paragraphs))
    )
    # Changing one end of "1213–1288" would make nonsense.
    ours = _figure(question.answer)
    if ours and len(_FIGURES.findall(question.answer)) == 1:
        found = [
            m[0]
            for p in paragraphs
            for m in _FIGURES.finditer(p.text)
            if m.lastgroup == ours.lastgroup
        ]
        # Another unit or another length would give the answer away.
        for figure in sorted(dice.shuffled(found), key=lambda text: abs(len(text) - len(ours[0]))):
            yield question.answer[: ours.start()] + figure + question.answer[ours.end() :]


def _may_be_one(candidate: str, name: str, question: Question) -> bool:
    """Whether two texts could name one thing. In doubt they do, since there are other options."""
    if _overlap(candidate, name):
        return True
    one = _figure(candidate)
    other = _figure(name)
    if one and other and one.lastgroup == other.lastgroup:
        a, b = (set(_plain(figure[0]).split()) for figure in (one, other))
        return a <= b or b <= a
    ours = _telling_words(candidate)
    theirs = _telling_words(name)
    # Five letters take "Northumbria" for "Northumbrian". A shared surname is enough, too.
    if {word[:5] for word in ours} & {word[:5] for word in theirs}:
        return True
    if _abbreviates(ours, theirs) or _abbreviates(theirs, ours):
        return True
    return any(
        {*ours, *theirs} <= set(_telling_words(_subject(paragraph)))
        for paragraph in question.paragraphs
    )


def _abbreviates(short: list[str], long: list[str]) -> bool:
    return len(long) > 1 and "".join(word[0] for word in long) in ("".join(short), *short)


def _telling_words(text: str) -> list[str]:
    unaccented = "".join(
        c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c)
    )
    return [word for word in _plain(unaccented).split() if word not in _SMALL_WORDS]


def _subject(paragraph: Paragraph) -> str:
    """An article's names for its subject: its title, its words before "is", and any "known as"."""
    opening = re.split(r"\b(?:is|was|are|were)\b", paragraph.text, maxsplit=1)[0][:300]
    also = (
        re.split(r"[,;()]|\.\s", text, maxsplit=1)[0] for text in _NAMING.split(paragraph.text)[1:]
    )
    return " ".join([paragraph.title, opening, *also])
