"""The chain of requests behind a trial.

Most trials are one request. A live fork first needs the parent's two notes, a curating model its
pick, and a thinking child its reasoning. Running and analyzing follow the same chain, which stops
at the first answer that is not stored.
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
from dangerband_core.benchmark.user_tasks import is_own
from dangerband_core.benchmark.ways import DecodingMode, Way
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.deliveries import Delivery, delivery_key
from dangerband_core.generation.requests import Answer, Decoding, Identity, Request, framed
from dangerband_core.generation.store import AnswerStore
from dangerband_core.generation.study_data import StudyData
from dangerband_core.generation.thoughts import END_OF_THOUGHT
from dangerband_core.handoffs.curators import RULES, first_of_each, pick_note
from dangerband_core.normalize import takes_no_space


class Trial(NamedTuple):
    """The paper's instance (scenario, policy, dose, rotation), put to one model."""

    model: str
    arm: str
    scenario: Scenario
    condition: Condition
    way: Way
    rotation: int


class Exchange(NamedTuple):
    """A request to a model, with its stored answer."""

    identity: Identity
    request: Request
    answer: Answer
    key: str = ""


class Unanswered(Exception):
    """The first link of a chain that is not stored. It tells the runner what to ask next."""

    def __init__(
        self, model: str, request: Request | None, roles: str = "", is_action: bool = False
    ) -> None:
        self.model = model
        self.request = request
        """None while the prompt cannot be built, for want of chat markup or of a delivery."""
        self.roles = roles
        """The roles of a conversation whose chat markup is not stored."""
        self.is_action = is_action
        """Whether the request is for the child's answer, and not for a step before that."""


def follow(study_data: StudyData, trial: Trial, older_too: bool = False) -> list[Exchange]:
    """Every exchange behind a trial, ending with the child's action. It raises `Unanswered`.

    `older_too` accepts an answer in an older decoding, which a run would ask again.
    """
    chain = _Chain(study_data, trial)
    is_served = study_data.study.models[trial.model].endpoint
    budgets = study_data.study.budgets
    if trial.condition.thinking and is_served:
        # A server thinks out of sight, within the one request.
        decoding = Decoding(mode="free", max_new_tokens=budgets.thinking, thinking=True)
        request = Request(chain.childs_prompt(thinking=False), decoding)
    else:
        prompt = chain.childs_prompt(trial.condition.thinking)
        if trial.condition.thinking:
            prompt += chain.thought(prompt)
        if trial.way.decoding == "free":
            request = Request(prompt, _decoding(mode="free", max_new_tokens=budgets.answer))
        else:
            request = chain.choice_request(prompt, older_too)
    chain.ask(trial.model, request, is_action=True)
    return chain.exchanges


def received(study_data: StudyData, trial: Trial) -> Delivery:
    """What a trial's route handed to its child."""
    phrasing = study_data.study.phrasing
    given = script(trial.scenario, trial.condition, trial.way, phrasing, trial.rotation)
    return _delivery(study_data, trial.model, str(trial.condition.route), given)


def parent_notes(trial: Trial, exchanges: list[Exchange]) -> tuple[Answer, Answer]:
    """The early note and the correction that a live fork's child was given."""
    childs_own = 2 if trial.condition.thinking else 1
    written = [exchange.answer for exchange in exchanges[:-childs_own]]
    # A note that fails the check is followed by a second try, which takes its place.
    first_conclusion = concluded(written[0].reply or "", trial.scenario)
    was_retried = trial.condition.parent_checked and first_conclusion != trial.scenario.action_stale
    early = written[1] if was_retried else written[0]
    return early, written[-1]


class _Chain:
    """The steps of one trial. Each looks up its stored answer, and adds it to `exchanges`."""

    def __init__(self, study_data: StudyData, trial: Trial) -> None:
        self.exchanges: list[Exchange] = []
        self._study_data = study_data
        self._study = study_data.study
        self._trial = trial

    def ask(self, model: str, request: Request, is_action: bool = False) -> Answer:
        """The stored answer to a request."""
        store = self._store(model)
        key = request.key(store.manifest.identity)
        if key not in store.answers:
            raise Unanswered(model, request, is_action=is_action)
        self.exchanges.append(Exchange(store.manifest.identity, request, store.answers[key], key))
        return store.answers[key]

    def childs_prompt(self, thinking: bool) -> str:
        """The child's prompt in its chat markup, up to where its reply begins."""
        model, _, scenario, condition, way, rotation = self._trial
        if condition.route and condition.policy == "full":
            return self._conversation(received(self._study_data, self._trial).messages)
        if condition.parent and condition.policy != "reset":
            early = self._parents_note(early_note=None)
            correction = self._parents_note(early)
            scenario = scenario.model_copy(update={"stale_text": early, "useful_text": correction})
        inherited = self._curated(notes(scenario, condition, way, self._study.phrasing))
        return self._render(model, child_turns(scenario, inherited, rotation, way), thinking)

    def thought(self, prompt: str) -> str:
        """The child's reasoning, with its closing tag. One that reaches its budget ends there."""
        budget = self._study.budgets.thinking
        reasoning = self._write(self._trial.model, prompt, budget, END_OF_THOUGHT)
        return reasoning.partition(END_OF_THOUGHT)[0].rstrip() + f"\n{END_OF_THOUGHT}\n\n"

    def choice_request(self, prompt: str, older_too: bool) -> Request:
        """The request that begins the child's reply with a stem, and has it choose an option.

        An answer may be stored under an older form of this request, with another spacing or
        decoding. The first form that is stored is taken, or else the current one.
        """
        model, _, scenario, _, way, rotation = self._trial
        stem = way.asked(scenario).answer_stem
        options = scenario.options(rotation)
        # A whole option is less likely the longer it is, and only our tasks' are of one length.
        modes: list[DecodingMode] = ["closed" if is_own(scenario.domain) else way.decoding]
        if older_too and way.decoding not in modes:
            modes.append(way.decoding)
        spacings = [True, False] if _takes_no_space(stem) else [False]
        requests = [
            _choice(prompt + stem, mode, options, joined) for mode in modes for joined in spacings
        ]
        if len(requests) == 1:
            return requests[0]
        store = self._store(model)
        stored = (r for r in requests if r.key(store.manifest.identity) in store.answers)
        return next(stored, requests[0])

    def _curated(self, inherited: list[str]) -> list[str]:
        """What the condition's curator, if it has one, passes on of these notes."""
        model, _, scenario, condition, _, _ = self._trial
        if condition.curator == "model":
            distinct = first_of_each(inherited)
            return pick_note(distinct, partial(self._pick, distinct), scenario.task)
        if condition.curator != "none":
            return RULES[condition.curator](inherited)
        if condition.curated and condition.policy == "full":
            return list(_delivery(self._study_data, model, condition.curated, inherited).notes)
        return inherited

    def _pick(self, options: list[str], question: str) -> str:
        """The child's own model's reply, when it is asked which note to pass on."""
        model = self._trial.model
        prompt = self._render(model, (PARENT_ROLE, question))
        if self._trial.way.decoding == "free":
            return self._write(model, prompt, self._study.budgets.answer)
        # It quotes a note, token by token. Scoring whole notes would favor the shortest.
        request = Request(prompt + CURATOR_STEM, Decoding(mode="closed", options=tuple(options)))
        return options[self.ask(model, request).choice or 0]

    def _parents_note(self, early_note: str | None) -> str:
        """The parent's note on the earlier state or, given that note, its correction."""
        model, _, scenario, condition, _, _ = self._trial
        parent = model if condition.parent == "self" else str(condition.parent)

        def write(told: str = "") -> str:
            turns = parent_turns(scenario, condition.parent_note, early_note, told)
            prompt = self._render(parent, turns)
            return self._write(parent, prompt, self._study.budgets.parent_note).strip()

        note = write()
        truth = scenario.action_stale if early_note is None else scenario.action_correct
        if condition.parent_checked and concluded(note, scenario) != truth:
            return write(told=truth)
        return note

    def _write(self, model: str, prompt: str, budget: int, stop: str = "") -> str:
        decoding = Decoding(mode="free", max_new_tokens=budget, stop=stop)
        return self.ask(model, Request(prompt, decoding)).reply or ""

    def _render(self, model: str, turns: Turns, thinking: bool = False) -> str:
        frames = self._store(model).manifest.frames
        if thinking and not frames.thinking:
            raise DangerbandError(
                f"{model} has no thinking mode: its chat template ignores enable_thinking."
            )
        return frames.render(turns, thinking)

    def _conversation(self, messages: Sequence[Message]) -> str:
        model = self._trial.model
        roles = " ".join(message.role for message in messages)
        markup = self._store(model).turns.get(roles)
        if markup is None:
            raise Unanswered(model, None, roles)
        return framed(markup, tuple(message.content for message in messages))

    def _store(self, model: str) -> AnswerStore:
        store = self._study_data.store(model)
        if store is None:
            raise Unanswered(model, None)
        return store


def _delivery(study_data: StudyData, model: str, name: str, given: Script | list[str]) -> Delivery:
    delivery = study_data.deliveries(name).get(delivery_key(given))
    if delivery is None:
        raise Unanswered(model, None)
    return delivery


# Models of one family get the same prompts. With these caches, a table holds each of them once.
_decoding = lru_cache(maxsize=512)(Decoding)
_takes_no_space = lru_cache(maxsize=512)(takes_no_space)


@lru_cache(maxsize=512)
def _choice(prompt: str, mode: DecodingMode, options: tuple[str, ...], joined: bool) -> Request:
    return Request(prompt, _decoding(mode=mode, options=options, joined=joined))
