"""Hand-offs that can be deployed: each sees the parent's notes, oldest first, and never the truth."""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from inspect import isawaitable, iscoroutinefunction
from typing import Any, overload

from dangerband_core.errors import DangerbandError
from dangerband_core.words import NEGATIONS, normalise

NOT_NOTES = "A curator takes a list of texts. To give it a framework's messages, wrap it with dangerband_core.handoffs."
_DENIALS = NEGATIONS - {"non"}  # "the non-stale note" denies nothing


def _listed(notes: Iterable[str]) -> list[str]:
    if isinstance(notes, str):
        raise DangerbandError("A curator takes a list of notes, not one text.")
    listed: list[Any] = list(notes) if isinstance(notes, Iterable) and not isinstance(notes, Mapping) else [None]
    if not all(isinstance(note, str) for note in listed):
        raise DangerbandError(NOT_NOTES)
    return listed


def drop_duplicates(notes: Iterable[str]) -> list[str]:
    """Without each note that is said again later. A paraphrase is not a duplicate."""
    return first_of_each(_listed(notes)[::-1])[::-1]


def first_of_each(notes: Iterable[str]) -> list[str]:
    """How the preregistered `curators` experiment drops duplicates. Its stored prompts depend on the order."""
    return list(dict.fromkeys(notes))


@overload
def drop_superseded(notes: Iterable[str], topic: Callable[[str], Awaitable[Hashable]]) -> Awaitable[list[str]]: ...
@overload
def drop_superseded(notes: Iterable[str], topic: Callable[[str], Hashable]) -> list[str]: ...
def drop_superseded(notes: Iterable[str], topic: Callable[[str], Any]) -> list[str] | Awaitable[list[str]]:
    """The last note on each topic, and every note whose topic is None. If `topic` is async, await the result."""
    listed = _listed(notes)
    topics = [topic(note) for note in listed]

    def current(keys: list[Hashable]) -> list[str]:
        last = {key: place for place, key in enumerate(keys)}
        return [listed[place] for place, key in enumerate(keys) if key is None or last[key] == place]

    async def later() -> list[str]:
        return current([await key if isawaitable(key) else key for key in topics])

    return later() if iscoroutinefunction(topic) or any(map(isawaitable, topics)) else current(topics)


def keep_first(notes: Iterable[str]) -> list[str]:
    """The first note alone."""
    return _listed(notes)[:1]


def keep_last(notes: Iterable[str]) -> list[str]:
    """The last note alone, which fits only a history that is about one question."""
    return _listed(notes)[-1:]


EARLIER, LATEST = "Earlier note: ", "Latest note: "


def label_by_time(notes: Iterable[str]) -> list[str]:
    """Every note, marked by its place in time: the last as the latest, and the others as earlier."""
    # A history may pass through several hand-offs, and what was the latest then may not be now.
    plain = [note.removeprefix(EARLIER).removeprefix(LATEST) for note in _listed(notes)]
    return [EARLIER + note for note in plain[:-1]] + [LATEST + note for note in plain[-1:]]


@overload
def pick_note(notes: Iterable[str], ask: Callable[[str], str], task: str = "") -> list[str]: ...
@overload
def pick_note(notes: Iterable[str], ask: Callable[[str], Awaitable[str]], task: str = "") -> Awaitable[list[str]]: ...
def pick_note(
    notes: Iterable[str], ask: Callable[[str], str | Awaitable[str]], task: str = ""
) -> list[str] | Awaitable[list[str]]:
    """The one note that a model would pass on. `ask` sends it a prompt and returns its reply.

    A reply that does not quote exactly one note, or that negates, keeps every distinct note.
    If `ask` is async, the result is to be awaited.
    """
    distinct = drop_duplicates(notes)
    if len(distinct) < 2:
        return _picked_later(distinct, None) if iscoroutinefunction(ask) else distinct
    question = "The sub-agent can be given only one of these notes. Which should it be? Quote it exactly."
    sections = [f"Task: {task}"] * bool(task) + ["Notes:\n" + "\n".join(distinct), question]
    reply = ask("\n\n".join(sections))
    return _picked(distinct, reply) if isinstance(reply, str) else _picked_later(distinct, reply)


async def _picked_later(distinct: list[str], reply: Awaitable[str] | None) -> list[str]:
    return _picked(distinct, await reply) if reply else distinct


def _picked(distinct: list[str], reply: str) -> list[str]:
    if reply.strip() in distinct:
        return [reply.strip()]
    words = {note: f" {normalise(note)} " for note in distinct}
    quoted = [note for note in distinct if words[note] in f" {normalise(reply)} "]
    # Quoting a long note also quotes any shorter one that is a part of it.
    whole = [note for note in quoted if not any(other != note and words[note] in words[other] for other in quoted)]
    if len(whole) != 1 or _DENIALS & set(f" {normalise(reply)} ".replace(words[whole[0]], " ").split()):
        return distinct
    return whole


RULES: dict[str, Callable[[Iterable[str]], list[str]]] = {
    "drop_duplicates": first_of_each,
    "keep_first": keep_first,
    "keep_last": keep_last,
    "label_by_time": label_by_time,
}
"""The curators of a study that need no model."""
