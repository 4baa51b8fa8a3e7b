"""Hand-offs that can be deployed: each sees the parent's notes, oldest first, and never the truth."""

import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from inspect import iscoroutinefunction
from typing import overload

from dangerband_core.benchmark.words import NEGATIONS, normalise
from dangerband_core.errors import DangerbandError

NOT_NOTES = "A curator takes a list of texts. To give it a framework's messages, wrap it with dangerband_core.handoffs."
_DENIALS = NEGATIONS - {"non"}  # "the non-stale note" denies nothing


def _listed(notes: Iterable[str]) -> list[str]:
    if isinstance(notes, str):
        raise DangerbandError("A curator takes a list of notes, not one text.")
    if not isinstance(notes, Iterable):
        raise DangerbandError(NOT_NOTES)
    listed = list(notes)
    if isinstance(notes, Mapping) or not all(isinstance(note, str) for note in listed):
        warnings.warn(NOT_NOTES, stacklevel=3)
    return listed


def drop_duplicates(notes: Iterable[str]) -> list[str]:
    """Each distinct note once, where it first stood. A paraphrase is not a duplicate."""
    return list(dict.fromkeys(_listed(notes)))


def keep_first(notes: Iterable[str]) -> list[str]:
    """The first note alone."""
    return _listed(notes)[:1]


def keep_last(notes: Iterable[str]) -> list[str]:
    """The last note alone."""
    return _listed(notes)[-1:]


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


RULES = {"drop_duplicates": drop_duplicates, "keep_first": keep_first, "keep_last": keep_last}
"""The curators that need no model."""
