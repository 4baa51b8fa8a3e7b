"""Hand-offs that can be deployed: each sees the parent's notes, oldest first, and never the truth."""

from collections.abc import Callable, Iterable

from dangerband_core.benchmark.words import NEGATIONS, normalise
from dangerband_core.errors import DangerbandError


def _listed(notes: Iterable[str]) -> list[str]:
    if isinstance(notes, str):
        raise DangerbandError("A curator takes a list of notes, not one text.")
    return list(notes)


def drop_duplicates(notes: Iterable[str]) -> list[str]:
    """Each distinct note once, where it first stood. A paraphrase is not a duplicate."""
    return list(dict.fromkeys(_listed(notes)))


def keep_first(notes: Iterable[str]) -> list[str]:
    """The first note alone."""
    return _listed(notes)[:1]


def keep_last(notes: Iterable[str]) -> list[str]:
    """The last note alone."""
    return _listed(notes)[-1:]


def pick_note(notes: Iterable[str], ask: Callable[[str], str], task: str = "") -> list[str]:
    """The one note that a model would pass on. `ask` sends it a prompt and returns its reply.

    A reply that does not quote exactly one note, or that negates, keeps every distinct note.
    """
    distinct = drop_duplicates(notes)
    if len(distinct) < 2:
        return distinct
    question = "The sub-agent can be given only one of these notes. Which should it be? Quote it exactly."
    sections = [f"Task: {task}"] * bool(task) + ["Notes:\n" + "\n".join(distinct), question]
    reply = ask("\n\n".join(sections)).strip()
    if reply in distinct:
        return [reply]
    words = {note: f" {normalise(note)} " for note in distinct}
    quoted = [note for note in distinct if words[note] in f" {normalise(reply)} "]
    # Quoting a long note also quotes any shorter one that is a part of it.
    whole = [note for note in quoted if not any(other != note and words[note] in words[other] for other in quoted)]
    if len(whole) != 1 or NEGATIONS & set(f" {normalise(reply)} ".replace(words[whole[0]], " ").split()):
        return distinct
    return whole


RULES = {"drop_duplicates": drop_duplicates, "keep_first": keep_first, "keep_last": keep_last}
"""The curators that need no model."""
