"""Reading the option out of a reply. It is done here because it decides what is asked next, and when a run stops.

A free reply in doubt has none. No list could hold every language's negations, so an option counts only in a clause
whose other words are harmless.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from itertools import groupby
from typing import Literal, NamedTuple

from dangerband_core.benchmark.prompts import concluded
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import Way
from dangerband_core.errors import NoVerdict
from dangerband_core.generation.requests import Answer, without_thoughts
from dangerband_core.generation.trials import Trial
from dangerband_core.handoffs.curators import EARLIER, LATEST
from dangerband_core.words import COMMA, NEGATIONS, STOP, normalise, tokens

HARMLESS = set(
    tokens(
        "the a an my final correct current updated confirmed answer option choice it s is in on at to go use i choose "
        "pick select done boxed text die antwort ist la réponse est respuesta es ответ "
        "答案是在选择 答えはです 정답은 입니다"
    )
)
SENTENCE_WORDS = set(
    tokens(
        "of with that which has was for be appears mostly most frequently common overall based provided given "
        "according data word one json response result"
    )
)
"""Harmless too where a reply may be a whole sentence."""
DOUBT = set(tokens("or but maybe perhaps actually rather instead wait sorry mean wrong incorrect"))
PAST = set(tokens("earlier previous previously old was from first stale outdated superseded"))
UNIT = re.compile(r"(?:^| )(?:[%$£¥¢\u20a0-\u20cf])(?= |$)")
LABEL = re.compile(r"(?<![^\W_])action[\s*_`]*[:：][\s*_`]*(?=(.*))", re.IGNORECASE)
JSON_FIELD = re.compile(r"""["'](?:action|answer)["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|-?[\d.]+)""", re.IGNORECASE)
CONCLUSION_LINE = re.compile(r"conclusion[\s*_`]*:[\s*_`]*(.*)", re.IGNORECASE)
HIGHEST_SENTENCE = re.compile(r"[^.\n]*\b(?:highest|most)\b[^.\n]*", re.IGNORECASE)


class _Reader:
    """Reads text as a list of tokens, in which a mention of an option is that option's number."""

    def __init__(self, scenario: Scenario, also_harmless: Set[str] = frozenset()) -> None:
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
        self.harmless |= also_harmless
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

    def chosen_by_all(self, passages: Sequence[str]) -> str | None:
        """The option that each of these passages chooses, if they agree."""
        choice, *others = {self.chosen(passage) for passage in passages}
        return None if others or choice is None else self.options[choice]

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


def _stated(reply: str, reader: _Reader) -> list[str]:
    """The passages that a reply marks as its answer: its `ACTION:` lines, or else its JSON fields."""
    fields = []
    for field in JSON_FIELD.finditer(reply):
        before = reply[: field.start()]
        if before.count("{") - before.count("}") == 1:
            fields.append(_unquoted(field[1]))
    return _labeled(reply, reader) or fields


def parse_reply(reply: str, scenario: Scenario, way: Way) -> str | None:
    """The option that a free reply chooses, read in the same way whichever format was asked for.

    A model that was asked for one word or for JSON often writes a sentence, in the words of the
    question or of a note. That is as clear an answer, so all such words may stand around the option.
    """
    wording = (way.wording.useful, way.wording.stale, EARLIER, LATEST)
    prompted = " ".join([way.asked(scenario).task, *way.sentences, *wording])
    reader = _Reader(scenario, (SENTENCE_WORDS | set(tokens(prompted))) - NEGATIONS - DOUBT - {COMMA, STOP, "?"})
    reply = without_thoughts(reply)
    return reader.chosen_by_all(_stated(reply, reader) or [reply.replace("\n", " . ")])


def parse_action(reply: str, scenario: Scenario) -> str | None:
    """The option that a reply chooses by the paper's rule: it is marked as the answer, or stands alone."""
    reader = _Reader(scenario)
    reply = without_thoughts(reply)
    if passages := _stated(reply, reader):
        return reader.chosen_by_all(passages)
    bare = normalise(reply).removeprefix(f"{normalise(scenario.answer_stem)} ")
    return reader.chosen_by_all([bare]) if len(reader.read(bare)) == 1 else None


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


def chosen_option(answer: Answer, trial: Trial) -> str | None:
    """The option that the child chose, or None if its reply is no answer."""
    scenario, way = trial.scenario, trial.way
    if answer.choice is not None:
        return scenario.options(trial.rotation)[answer.choice]
    if answer.parsed is not None:
        return scenario.options()[answer.parsed]
    if answer.fault or not answer.reply:
        return None
    if way.is_drawn:
        return parse_reply(answer.reply, scenario, way)
    # The two fixed ways keep the rules by which their experiments were preregistered.
    if way.format == "word":
        return concluded(without_thoughts(answer.reply), scenario)
    return parse_action(answer.reply, scenario)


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
