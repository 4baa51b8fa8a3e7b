"""Reading the chosen option out of a reply.

A reply in doubt has none. No list could hold every language's negations, so an option counts only
in a clause whose other words are known to be harmless.
"""

import json
import re
from collections.abc import Iterable, Sequence, Set
from contextlib import suppress
from itertools import groupby

from dangerband_core.benchmark.prompts import concluded
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import Way
from dangerband_core.generation.chain import Trial
from dangerband_core.generation.requests import Answer
from dangerband_core.generation.thoughts import without_thoughts
from dangerband_core.handoffs.curators import EARLIER, LATEST
from dangerband_core.normalize import COMMA, NEGATIONS, STOP, normalize, tokens

HARMLESS = set(
    tokens(
        "the a an my final correct current updated confirmed answer option choice it s is in on at"
        " to go use i choose pick select done boxed text die antwort ist la réponse est respuesta"
        " es ответ 答案是在选择 答えはです 정답은 입니다"
    )
)
"""The words that may stand around an option in any reply."""
SENTENCE_WORDS = set(
    tokens(
        "of with that which has was for be appears mostly most frequently common overall based"
        " provided given according data word one json response result"
    )
)
"""Further harmless words, for a reply that may be a whole sentence."""
DOUBT = set(tokens("or but maybe perhaps actually rather instead wait sorry mean wrong incorrect"))
PAST = set(tokens("earlier previous previously old was from first stale outdated superseded"))
UNIT = re.compile(r"(?:^| )(?:[%$£¥¢\u20a0-\u20cf])(?= |$)")
LABEL = re.compile(r"(?<![^\W_])action[\s*_`]*[:：][\s*_`]*(?=(.*))", re.IGNORECASE)
JSON_FIELD = re.compile(
    r"""["'](?:action|answer)["']\s*:\s*("(?:[^"\\]|\\.)*"|'[^']*'|-?[\d.]+)""", re.IGNORECASE
)
CONCLUSION_LINE = re.compile(r"conclusion[\s*_`]*:[\s*_`]*(.*)", re.IGNORECASE)
HIGHEST_SENTENCE = re.compile(r"[^.\n]*\b(?:highest|most)\b[^.\n]*", re.IGNORECASE)


Word = str | int
"""A token of a reply, or the number of the option that it mentions."""


class _Reader:
    """A reader of replies to one scenario."""

    def __init__(self, scenario: Scenario, also_harmless: Set[str] = frozenset()) -> None:
        self.options = scenario.options()
        self._evidence = scenario.base_evidence_texts
        self._harmless = _harmless_words(scenario) | also_harmless
        exact = {normalize(option): number for number, option in enumerate(self.options)}
        synonyms = {
            normalize(name): number
            for number, option in enumerate(self.options)
            for name in scenario.synonyms.get(option, ())
        }
        # "40" names "$40", unless another option is "€40".
        bare = {UNIT.sub("", name).strip(): number for name, number in exact.items()}
        self._has_units = bare != exact
        self._numbers = (bare if len(bare) == len(exact) else {}) | synonyms | exact
        self._numbers.pop("", None)
        self._mention = _any_of(self._numbers)

    def read(self, text: str) -> list[Word]:
        """A text's tokens, with each mention of an option replaced by that option's number."""
        text = " ".join(tokens(text))
        if not self._has_units:
            text = UNIT.sub("", text)
        before, *parts = self._mention.split(text)
        words: list[Word] = [*before.split()]
        for name, after in zip(parts[::2], parts[1::2], strict=True):
            # A single letter may just be a word of a sentence, so it has to end its clause.
            if re.fullmatch("[a-z]", name) and re.match(r" \w", after):
                words.append(name)
            else:
                words.append(self._numbers[re.sub(r" [,.?](?= )", "", name)])
            words += after.split()
        return words

    def chosen(self, text: str) -> int | None:
        """The option that the first clause chooses, if nothing after it casts doubt on that."""
        if normalize(text) in self._numbers:
            return self._numbers[normalize(text)]
        clauses = [clause for clause in _clauses(self.read(text)) if clause - self._harmless]
        if not clauses:
            return None
        choice, *others = clauses[0] - self._harmless
        if others or isinstance(choice, str):
            return None
        return None if any(self._casts_doubt(later, choice) for later in clauses[1:]) else choice

    def chosen_by_all(self, passages: Sequence[str]) -> str | None:
        """The option that each of these passages chooses, if they agree."""
        choice, *others = {self.chosen(passage) for passage in passages}
        return None if others or choice is None else self.options[choice]

    def _casts_doubt(self, clause: set[Word], choice: int) -> bool:
        words = clause - self._harmless
        names_another = any(isinstance(word, int) and word != choice for word in words)
        if names_another:  # it may only say that this other is not the answer, or once was
            return not words & (NEGATIONS | PAST) or bool(words & DOUBT)
        word, *others = clause
        if not others and isinstance(word, str) and not word.isdigit():
            # A word by itself could be a "no" in any language, unless it is from the evidence.
            return word in NEGATIONS | DOUBT | PAST or word not in tokens(" ".join(self._evidence))
        denies = bool(words & (NEGATIONS | {"wrong", "incorrect"}))
        return denies and (choice in words or len(words) < 4)


def _harmless_words(scenario: Scenario) -> set[str]:
    """`HARMLESS`, the task's own words, and those that both notes have around their option."""
    in_both_notes = set(tokens(scenario.useful_text)) & set(tokens(scenario.stale_text))
    own = in_both_notes | set(tokens(f"{scenario.task} {scenario.answer_stem}"))
    return HARMLESS | ({word for word in own if word[0].isalpha()} - NEGATIONS - DOUBT - PAST)


def _any_of(names: Iterable[str]) -> re.Pattern[str]:
    """A pattern for any of these names. One may hold stops, as "St. Louis" does."""
    longest_first = sorted(names, key=len)[::-1]  # so that "New York" is not read as "York"
    patterns = ("(?: [,.?])* ".join(map(re.escape, name.split())) for name in longest_first)
    return re.compile(rf"(?<!\S)({'|'.join(patterns)})(?!\S)")


def _clauses(words: list[Word]) -> list[set[Word]]:
    runs = groupby(words, lambda word: word in (COMMA, STOP))
    return [set(run) for is_stop, run in runs if not is_stop]


def _labeled(reply: str, reader: _Reader) -> list[str]:
    """What follows each `ACTION:`, but for one that is recalled, or that a plain one overrides."""
    plain: list[str] = []
    qualified: list[str] = []
    for label in LABEL.finditer(reply):
        clause_so_far = re.split(r"[\n.!,]", reply[max(0, label.start() - 80) : label.start()])[-1]
        before = set(tokens(clause_so_far))
        names_an_option = any(isinstance(word, int) for word in reader.read(label[1]))
        if before & PAST or not names_an_option:
            continue
        if before <= HARMLESS:
            plain.append(label[1])
            qualified.clear()
        else:
            qualified.append("" if before & (DOUBT | NEGATIONS) else label[1])
    return plain + qualified


def _stated(reply: str, reader: _Reader) -> list[str]:
    """The passages that a reply marks as its answer: `ACTION:` lines, or else JSON fields."""
    fields = []
    for field in JSON_FIELD.finditer(reply):
        before = reply[: field.start()]
        if before.count("{") - before.count("}") == 1:
            fields.append(_unquoted(field[1]))
    return _labeled(reply, reader) or fields


def parse_reply(reply: str, scenario: Scenario, way: Way) -> str | None:
    """The option that a free reply chooses, read in the same way whichever format was asked for.

    A model that was asked for one word or for JSON often writes a sentence, in the words of the
    question or of a note. That is as clear an answer, so such words may stand around the option.
    """
    wording = (way.wording.useful, way.wording.stale, EARLIER, LATEST)
    prompted = " ".join([way.asked(scenario).task, *way.sentences, *wording])
    words = SENTENCE_WORDS | set(tokens(prompted))
    reader = _Reader(scenario, also_harmless=words - NEGATIONS - DOUBT - {COMMA, STOP, "?"})
    reply = without_thoughts(reply)
    return reader.chosen_by_all(_stated(reply, reader) or [reply.replace("\n", " . ")])


def parse_action(reply: str, scenario: Scenario) -> str | None:
    """The option that a reply chooses by the paper's rule: it is marked so, or stands alone."""
    reader = _Reader(scenario)
    reply = without_thoughts(reply)
    passages = _stated(reply, reader)
    if passages:
        return reader.chosen_by_all(passages)
    bare = normalize(reply).removeprefix(f"{normalize(scenario.answer_stem)} ")
    return reader.chosen_by_all([bare]) if len(reader.read(bare)) == 1 else None


def _unquoted(value: str) -> str:
    with suppress(ValueError):
        return str(json.loads(value, parse_float=str))
    return value


def parse_conclusion(note: str, scenario: Scenario) -> str | None:
    """The one option in the conclusion of a parent's note, or in what the note calls highest."""
    reader = _Reader(scenario)
    passages = CONCLUSION_LINE.findall(note) or HIGHEST_SENTENCE.findall(note)
    words = set(reader.read(" . ".join(passages)))
    named = [reader.options[word] for word in words if isinstance(word, int)]
    return named[0] if len(named) == 1 and not words & NEGATIONS else None


def chosen_option(answer: Answer, trial: Trial) -> str | None:
    """The option that the child chose, or None if its reply is no answer."""
    scenario = trial.scenario
    way = trial.way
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
