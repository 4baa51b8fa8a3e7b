"""Curators that can be deployed. Each sees the parent's notes, oldest first, and not the truth."""

from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from inspect import isawaitable, iscoroutinefunction
from typing import Any, overload

from dangerband_core.errors import DangerbandError
from dangerband_core.normalize import NEGATIONS, normalize

NOT_NOTES = (
    "A curator takes a list of texts. To give it a framework's messages, wrap it with"
    " dangerband_core.handoffs."
)
_DENIALS = NEGATIONS - {"non"}  # "the non-stale note" denies nothing


def _listed(notes: Iterable[str]) -> list[str]:
    """The notes as a list. Anything but texts is an error."""
    if isinstance(notes, str):
        raise DangerbandError("A curator takes a list of notes, not one text.")
    if isinstance(notes, Mapping) or not isinstance(notes, Iterable):
        raise DangerbandError(NOT_NOTES)
    listed: list[Any] = list(notes)
    if not all(isinstance(note, str) for note in listed):
        raise DangerbandError(NOT_NOTES)
    return listed


def drop_duplicates(notes: Iterable[str]) -> list[str]:
    """The notes, without any that is said again later. A paraphrase is not a duplicate."""
    return first_of_each(_listed(notes)[::-1])[::-1]


def first_of_each(notes: Iterable[str]) -> list[str]:
    """The distinct notes, each where it first stood.

    This is a study's `drop_duplicates`, since stored prompts depend on keeping the first copy. The
    public function of that name keeps the last.
    """
    return list(dict.fromkeys(notes))


@overload
def drop_superseded(
    notes: Iterable[str], topic: Callable[[str], Awaitable[Hashable]]
) -> Awaitable[list[str]]: ...
@overload
def drop_superseded(notes: Iterable[str], topic: Callable[[str], Hashable]) -> list[str]: ...
def drop_superseded(
    notes: Iterable[str], topic: Callable[[str], Any]
) -> list[str] | Awaitable[list[str]]:
    """The last note on each topic, and every note whose topic is None.

    If `topic` is async, the result is to be awaited.
    """
    listed = _listed(notes)
    topics = [topic(note) for note in listed]

    def current(keys: list[Hashable]) -> list[str]:
        last = {key: place for place, key in enumerate(keys)}
        return [
            listed[place] for place, key in enumerate(keys) if key is None or last[key] == place
        ]

    async def later() -> list[str]:
        return current([await key if isawaitable(key) else key for key in topics])

    is_async = iscoroutinefunction(topic) or any(map(isawaitable, topics))
    return later() if is_async else current(topics)


def keep_first(notes: Iterable[str]) -> list[str]:
    """The first note alone."""
    return _listed(notes)[:1]


def keep_last(notes: Iterable[str]) -> list[str]:
    """The last note alone, which fits only a history that is about one question."""
    return _listed(notes)[-1:]


EARLIER = "Earlier note: "
LATEST = "Latest note: "


def label_by_time(notes: Iterable[str]) -> list[str]:
    """Every note, marked by its place in time: the last as the latest, the others as earlier."""
    # A history may pass through several hand-offs, and what was the latest then may not be now.
    plain = [note.removeprefix(EARLIER).removeprefix(LATEST) for note in _listed(notes)]
    return [EARLIER + note for note in plain[:-1]] + [LATEST + note for note in plain[-1:]]


@overload
def pick_note(notes: Iterable[str], ask: Callable[[str], str], task: str = "") -> list[str]: ...
@overload
def pick_note(
    notes: Iterable[str], ask: Callable[[str], Awaitable[str]], task: str = ""
) -> Awaitable[list[str]]: ...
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
    question = (
        "The sub-agent can be given only one of these notes. Which should it be? Quote it exactly."
    )
    sections = ["Notes:\n" + "\n".join(distinct), question]
    if task:
        sections.insert(0, f"Task: {task}")
    reply = ask("\n\n".join(sections))
    return _picked(distinct, reply) if isinstance(reply, str) else _picked_later(distinct, reply)


async def _picked_later(distinct: list[str], reply: Awaitable[str] | None) -> list[str]:
    return _picked(distinct, await reply) if reply else distinct


def _picked(distinct: list[str], reply: str) -> list[str]:
    """The one note that a reply quotes, or else all."""
    if reply.strip() in distinct:
        return [reply.strip()]
    words = {note: f" {normalize(note)} " for note in distinct}
    quoted = [note for note in distinct if words[note] in f" {normalize(reply)} "]
    # Quoting a long note also quotes any shorter one that is a part of it.
    whole = [
        note
        for note in quoted
        if not any(other != note and words[note] in words[other] for other in quoted)
    ]
    if len(whole) != 1:
        return distinct
    around_it = f" {normalize(reply)} ".replace(words[whole[0]], " ").split()
    return distinct if _DENIALS & set(around_it) else whole


RULES: dict[str, Callable[[Iterable[str]], list[str]]] = {
    "drop_duplicates": first_of_each,
    "keep_first": keep_first,
    "keep_last": keep_last,
    "label_by_time": label_by_time,
}
"""The curators of a study that need no model."""
