"""Reading the option out of a reply. It is done here because it decides what is asked next, and when a run stops.

A free reply in doubt has none. No list could hold every language's negations, so an option counts only in a clause
whose other words are harmless.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Literal, NamedTuple

from dangerband_core.benchmark.prompts import Readout, concluded
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import NoVerdict
from dangerband_core.generation.requests import Answer, without_thoughts
from dangerband_core.words import COMMA, NEGATIONS, STOP, normalise, tokens

HARMLESS = set(
    tokens(
        "the a an my final correct current updated confirmed answer option choice it s is in on at to go use i choose "
        "pick select done boxed text die antwort ist la réponse est respuesta es ответ "
        "答案是在选择 答えはです 정답은 입니다"
    )
)
DOUBT = set(tokens("or but maybe perhaps actually rather instead wait sorry mean wrong incorrect"))
PAST = set(tokens("earlier previous previously old was from first stale outdated superseded"))
UNIT = re.compile(r"(?:^| )(?:[%$£¥¢\u20a0-\u20cf])(?= |$)")
LABEL = re.compile(r"(?<![^\W_])action[\s*_`]*[:：][\s*_`]*(?=(.*))", re.IGNORECASE)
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
        # The task's words are harmless too, and what both notes say around their option, in whatever language.
        notes = set(tokens(scenario.useful_text)) & set(tokens(scenario.stale_text))
        own = notes | set(tokens(f"{scenario.task} {scenario.answer_stem}"))
        self.harmless = HARMLESS | {word for word in own if word[0].isalpha()} - NEGATIONS - DOUBT - PAST
        self._evidence = scenario.base_evidence_texts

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
        if (alone := self._names.get(normalise(text))) is not None:
            return alone
        first, *rest = [clause for clause in _clauses(self.read(text)) if clause - self.harmless] or [set()]
        if len(named := first - self.harmless) != 1 or isinstance(choice := named.pop(), str):
            return None
        return None if any(self._casts_doubt(clause, choice) for clause in rest) else choice

    def _casts_doubt(self, clause: set[str | int], choice: int) -> bool:
        words = clause - self.harmless
        others = {word for word in words if isinstance(word, int)} - {choice}
        if others:  # it may only say that another option is not the answer, or once was
            return not words & (NEGATIONS | PAST) or bool(words & DOUBT)
        if len(clause) == 1 and isinstance(word := min(words), str) and not word.isdigit():  # "Annex, nein"
            return word in NEGATIONS | DOUBT | PAST or word not in tokens(" ".join(self._evidence))
        return bool(words & (NEGATIONS | {"wrong", "incorrect"})) and (choice in words or len(words) < 4)


def _clauses(read: list[str | int]) -> list[set[str | int]]:
    return [set(clause) for ends, clause in groupby(read, lambda token: token in (COMMA, STOP)) if not ends]


def _labeled(reply: str, reader: _Reader) -> list[str]:
    """What follows each `ACTION:`, but for one that is recalled or that a plainer one then overrides."""
    found = list[tuple[str, bool]]()
    for label in LABEL.finditer(reply):
        before = set(tokens(re.split(r"[\n.!,]", reply[max(0, label.start() - 80) : label.start()])[-1]))
        if not before & PAST and any(isinstance(word, int) for word in reader.read(label[1])):
            plain = before <= HARMLESS
            found = [its for its in found if its[1] or not plain]
            found.append(("" if before & (DOUBT | NEGATIONS) else label[1], plain))
    return [text for text, _ in found]


def parse_action(reply: str, scenario: Scenario) -> str | None:
    """The one option that the `ACTION:` lines or JSON fields choose. Without any, the reply must be just an answer."""
    reader, reply = _Reader(scenario), without_thoughts(reply)
    outermost = (
        f for f in JSON_FIELD.finditer(reply) if reply.count("{", 0, f.start()) - reply.count("}", 0, f.start()) == 1
    )
    if actions := _labeled(reply, reader) or [_unquoted(field[1]) for field in outermost]:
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


def chosen_option(answer: Answer, scenario: Scenario, rotation: int, readout: Readout = "stem") -> str | None:
    if answer.choice is not None:
        return scenario.options(rotation)[answer.choice]
    if answer.parsed is not None:
        return scenario.options()[answer.parsed]
    if readout == "word":  # it was asked for no `ACTION:` line, so naming one option is choosing it
        return concluded(without_thoughts(answer.reply or ""), scenario)
    return None if answer.fault else parse_action(answer.reply or "", scenario)


LIMIT = 0.2
"""The share of a condition's replies that may be non-answers. They count as wrong, so more could fake a harm."""

Fault = Literal["unparsed", "cut off", "refused", "all thought"]
MORE_TOKENS = "allow more tokens: --max-tokens for a probe, `budgets: {answer: N}` in a study"
CAUSES: dict[Fault, str] = {
    "unparsed": "are unparsed: they choose no single option. Ask for `ACTION: <option>` alone with --system, "
    "or give the options' other names as synonyms in --tasks",
    "cut off": f"were cut off before an answer, as when a model is thinking. Turn that off, or {MORE_TOKENS}",
    "refused": "were refused. Relax the server's content filter, or reword the scenarios with --tasks",
    "all thought": f"are all thinking. Turn that off, or {MORE_TOKENS}",
}


class NonAnswer(NamedTuple):
    fault: Fault
    reply: str | None


def fault_of(answer: Answer, choice: str | None) -> Fault | None:
    """Why an answer has no choice. One that was given before a cut, or beside a thought, is sound."""
    if choice is not None:
        return None
    reply = answer.reply or ""
    if answer.fault or (reply.strip() and not without_thoughts(reply).strip()):
        return answer.fault or "all thought"
    return "cut off" if answer.truncated else "unparsed"


def no_verdict(model: str, found: Sequence[NonAnswer], of: int, where: str = "") -> NoVerdict:
    ((fault, most),) = Counter(each.fault for each in found).most_common(1)
    example = next((reply for its, reply in found if its == fault and reply), None)
    return NoVerdict(
        f"No verdict on {model}: {len(found)} of {of} replies{where} are not answers, and the limit is {LIMIT:.0%}. "
        f"{most} {CAUSES[fault]}." + f" For example: {example!r:.200}." * bool(example)
    )
