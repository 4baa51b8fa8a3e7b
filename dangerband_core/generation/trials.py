"""From a trial to the requests that answer it.

Most trials are one request. A live fork first needs the parent's two notes, a curating model its pick, and a
thinking child its reasoning. Running and analyzing follow the same chain, which stops at the first answer not stored.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from dangerband_core.benchmark.conditions import Condition, Message, Script, notes, script
from dangerband_core.benchmark.prompts import (
    CURATOR_STEM,
    PARENT_ROLE,
    Turns,
    child_turns,
    concluded,
    parent_turns,
)
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.ways import DecodingMode, Way
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.frozen import Delivery, digest
from dangerband_core.generation.requests import END_OF_THOUGHT, Answer, Decoding, Identity, Request, framed
from dangerband_core.generation.store import AnswerStore
from dangerband_core.handoffs.curators import RULES, first_of_each, pick_note
from dangerband_core.words import takes_no_space


class Trial(NamedTuple):
    """The paper's instance (scenario, policy, dose, rotation), put to one model."""

    model: str
    arm: str
    scenario: Scenario
    condition: Condition
    way: Way
    rotation: int


class Exchange(NamedTuple):
    identity: Identity
    request: Request
    answer: Answer
    key: str = ""


class Unanswered(Exception):
    def __init__(self, model: str, request: Request | None, roles: str = "") -> None:
        self.model = model
        self.request = request
        """None until the prompt can be built, from the chat markup in the model's store."""
        self.roles = roles
        """Those of a conversation whose markup is lacking."""


def follow(archive: Archive, trial: Trial) -> list[Exchange]:
    """Every exchange behind a trial. The last is the child's action."""
    chain = _Chain(archive)
    model, _, scenario, condition, way, rotation = trial
    budgets, phrasing, mode = archive.study.budgets, archive.study.phrasing, way.decoding

    if condition.parent and condition.policy != "reset":
        parent = model if condition.parent == "self" else condition.parent
        early = chain.note(parent, scenario, condition)
        correction = chain.note(parent, scenario, condition, early)
        scenario = scenario.model_copy(update={"stale_text": early, "useful_text": correction})

    inherited = notes(scenario, condition, way, phrasing)
    if condition.curator == "model":
        inherited = pick_note(first_of_each(inherited), partial(chain.pick, model, mode, inherited), scenario.task)
    elif condition.curator != "none":
        inherited = RULES[condition.curator](inherited)
    elif condition.curated and condition.policy == "full":
        inherited = list(_delivery(archive, model, condition.curated, inherited).notes)

    if condition.route and condition.policy == "full":
        prompt = chain.converse(model, received(archive, trial).messages)
    else:
        turns = child_turns(scenario, inherited, rotation, way)
        if condition.thinking and archive.study.models[model].endpoint:
            decoding = Decoding(mode="free", max_new_tokens=budgets.thinking, thinking=True)
            chain.ask(model, Request(chain.render(model, turns), decoding))
            return chain.exchanges
        prompt = chain.render(model, turns, condition.thinking)
    if condition.thinking:
        # Reasoning that reaches its budget is closed there. Only what follows the tag is scored.
        reasoning = chain.write(model, prompt, budgets.thinking, END_OF_THOUGHT)
        prompt += reasoning.partition(END_OF_THOUGHT)[0].rstrip() + f"\n{END_OF_THOUGHT}\n\n"

    if mode == "free":
        chain.write(model, prompt, budgets.answer)
    else:
        stem = way.asked(scenario).answer_stem
        choice = partial(_choice, prompt + stem, mode, scenario.options(rotation))
        # An answer that was stored with a space before its options still opens.
        chain.ask(model, choice(_joins(stem) and not chain.has(model, choice(False))))
    return chain.exchanges


@lru_cache(maxsize=512)
def _choice(prompt: str, mode: DecodingMode, options: tuple[str, ...], joined: bool) -> Request:
    """Models of one family get the same prompts, and a table of their answers then holds each once."""
    return Request(prompt, _decoding(mode=mode, options=options, joined=joined))


_decoding = lru_cache(maxsize=512)(Decoding)
_joins = lru_cache(maxsize=512)(takes_no_space)


def received(archive: Archive, trial: Trial) -> Delivery:
    """What a trial's route handed to its child."""
    given = script(trial.scenario, trial.condition, trial.way, archive.study.phrasing, trial.rotation)
    return _delivery(archive, trial.model, str(trial.condition.route), given)


def _delivery(archive: Archive, model: str, name: str, given: Script | list[str]) -> Delivery:
    if (delivery := archive.deliveries(name).get(digest(given))) is None:
        raise Unanswered(model, None)
    return delivery


def parent_notes(trial: Trial, exchanges: list[Exchange]) -> tuple[Answer, Answer]:
    """Of a live fork's exchanges, the early note and the correction that the child was given."""
    first = concluded(exchanges[0].answer.reply or "", trial.scenario)
    retried = trial.condition.parent_checked and first != trial.scenario.action_stale
    return exchanges[retried].answer, exchanges[-2 - trial.condition.thinking].answer


class _Chain:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.exchanges: list[Exchange] = []

    def _store(self, model: str) -> AnswerStore:
        if (store := self.archive.store(model)) is None:
            raise Unanswered(model, None)
        return store

    def render(self, model: str, turns: Turns, thinking: bool = False) -> str:
        frames = self._store(model).manifest.frames
        if thinking and not frames.thinking:
            raise DangerbandError(f"{model} has no thinking mode: its chat template ignores enable_thinking.")
        return frames.render(turns, thinking)

    def converse(self, model: str, messages: Sequence[Message]) -> str:
        roles = " ".join(message.role for message in messages)
        if (markup := self._store(model).turns.get(roles)) is None:
            raise Unanswered(model, None, roles)
        return framed(markup, tuple(message.content for message in messages))

    def has(self, model: str, request: Request) -> bool:
        store = self._store(model)
        return request.key(store.manifest.identity) in store.answers

    def ask(self, model: str, request: Request) -> Answer:
        store = self._store(model)
        if (answer := store.answers.get(key := request.key(store.manifest.identity))) is None:
            raise Unanswered(model, request)
        self.exchanges.append(Exchange(store.manifest.identity, request, answer, key))
        return answer

    def note(self, parent: str, scenario: Scenario, condition: Condition, early_note: str | None = None) -> str:
        """The parent's note on the earlier state or, given that note, its correction."""

        def write(told: str = "") -> str:
            prompt = self.render(parent, parent_turns(scenario, condition.parent_note, early_note, told))
            return self.write(parent, prompt, self.archive.study.budgets.parent_note).strip()

        note, truth = write(), scenario.action_stale if early_note is None else scenario.action_correct
        return write(truth) if condition.parent_checked and concluded(note, scenario) != truth else note

    def pick(self, model: str, mode: DecodingMode, among: list[str], question: str) -> str:
        prompt, options = self.render(model, (PARENT_ROLE, question)), tuple(first_of_each(among))
        if mode == "free":
            return self.write(model, prompt, self.archive.study.budgets.answer)
        # A curator quotes a note, token by token. Scoring whole notes would favor the shortest.
        answer = self.ask(model, Request(prompt + CURATOR_STEM, Decoding(mode="closed", options=options)))
        return options[answer.choice or 0]

    def write(self, model: str, prompt: str, budget: int, stop: str = "") -> str:
        decoding = Decoding(mode="free", max_new_tokens=budget, stop=stop)
        return self.ask(model, Request(prompt, decoding)).reply or ""
