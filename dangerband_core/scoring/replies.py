"""Reading the option out of a free reply. A reply in doubt has none.

No list could hold every language's negations, so an option counts only in a clause whose other words are harmless.
"""

import json
import re
from contextlib import suppress

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.words import COMMA, NEGATIONS, STOP, normalise, tokens
from dangerband_core.thoughts import without_thoughts

HARMLESS = set(
    tokens(
        "the a an my final correct current answer option choice it s is in at to go use i choose pick select "
        "boxed text die antwort ist la réponse est respuesta es ответ 答案是在选择 答えはです 정답은 입니다"
    )
)
SECOND_THOUGHTS = {"or", "but", "maybe", "perhaps", "actually", "rather", "instead", "wait", "sorry", "mean", "no"}
UNIT = re.compile(r"(?:^| )(?:[%$£¥¢\u20a0-\u20cf])(?= |$)")
LABEL = re.compile(r"([^\n.!,:]*?)(?<![^\W_])action[\s*_`]*[:：][\s*_`]*(?=(.*))", re.IGNORECASE)
JSON_FIELD = re.compile(r"""["'](?:action|answer)["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|-?[\d.]+)""", re.IGNORECASE)
CONCLUSION_LINE = re.compile(r"conclusion[\s*_`]*:[\s*_`]*(.*)", re.IGNORECASE)
HIGHEST_SENTENCE = re.compile(r"[^.\n]*\b(?:highest|most)\b[^.\n]*", re.IGNORECASE)


class _Reader:
    """Reads text as a list of tokens, in which a mention of an option is that option's number."""

    def __init__(self, scenario: Scenario) -> None:
        self.options = options = scenario.options()
        exact = {normalise(option): i for i, option in enumerate(options)}
        others = {normalise(name): i for i, option in enumerate(options) for name in scenario.synonyms.get(option, ())}
        bare = {UNIT.sub("", name).strip(): i for name, i in exact.items()}  # "40" for "$40"
        self._names, self._has_units = (bare if len(bare) == len(exact) else {}) | others | exact, bare != exact
        self._names.pop("", None)
        # Longest first, so that "New York" is not also read as "York". A name may hold stops, as "St. Louis" does.
        names = ("(?: [,.?])* ".join(map(re.escape, name.split())) for name in sorted(self._names, key=len)[::-1])
        self._pattern = re.compile(rf"(?<!\S)({'|'.join(names)})(?!\S)")
        # What both notes say around their option is harmless too, in whatever language they are.
        notes = set(tokens(scenario.useful_text)) & set(tokens(scenario.stale_text))
        self.harmless = HARMLESS | {w for w in notes | set(tokens(scenario.answer_stem)) if w.isalpha()} - NEGATIONS

    def read(self, text: str) -> list[str | int]:
        found: list[str | int] = []
        text = " ".join(tokens(text))
        before, *parts = self._pattern.split(text if self._has_units else UNIT.sub("", text))
        for name, after in zip(parts[::2], parts[1::2], strict=True):
            # A single letter may just be a word of a sentence, so it has to end its clause.
            a_word = re.fullmatch("[a-z]", name) and re.match(r" \w", after)
            found += [name if a_word else self._names[re.sub(r" [,.?](?= )", "", name)], *after.split()]
        return [*before.split(), *found]

    def chosen(self, text: str) -> int | None:
        """The option that the first clause chooses, if nothing after it casts doubt on that."""
        first, *rest = _clauses(self.read(text)) or [(0, [])]
        if len(named := set(first[1]) - self.harmless) != 1 or isinstance(choice := named.pop(), str):
            return None
        for sentence, clause in rest:
            words = set(clause) - self.harmless - {choice}
            others = {word for word in words if isinstance(word, int)}
            retracts = not others and len(clause) == 1 == len(words)  # "Annex. No."
            rival = others and (words <= others | SECOND_THOUGHTS or (sentence == first[0] and not words & NEGATIONS))
            if retracts or rival or (choice in clause and words & NEGATIONS and not others):
                return None
        return choice


def _clauses(read: list[str | int]) -> list[tuple[int, list[str | int]]]:
    """Each with the number of its sentence."""
    clauses: list[tuple[int, list[str | int]]] = [(0, [])]
    for token in read:
        if token in (COMMA, STOP):
            clauses.append((clauses[-1][0] + (token == STOP), []))
        else:
            clauses[-1][1].append(token)
    return [clause for clause in clauses if clause[1]]


def parse_action(reply: str, scenario: Scenario) -> str | None:
    """The one option that the `ACTION:` lines or JSON fields choose. Without any, the reply must be just an answer."""
    reader, reply = _Reader(scenario), without_thoughts(reply)
    labeled = [line for before, line in LABEL.findall(reply) if set(tokens(before)) <= HARMLESS]
    if actions := labeled or [_unquoted(value) for value in JSON_FIELD.findall(reply)]:
        choices = {reader.chosen(action) for action in actions}
    else:
        bare = normalise(reply).removeprefix(f"{normalise(scenario.answer_stem)} ")
        choices = {reader.chosen(bare) if len(reader.read(bare)) == 1 else None}
    return None if len(choices) > 1 or (choice := choices.pop()) is None else reader.options[choice]


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        return str(json.loads(value, parse_float=str))
    return value


def parse_conclusion(note: str, scenario: Scenario) -> str | None:
    """What a parent's note concludes: the one option in its conclusion, or in what it calls highest."""
    reader = _Reader(scenario)
    words = set(reader.read(" . ".join(CONCLUSION_LINE.findall(note) or HIGHEST_SENTENCE.findall(note))))
    named = [reader.options[word] for word in words if isinstance(word, int)]
    return named[0] if len(named) == 1 and not words & NEGATIONS else None
