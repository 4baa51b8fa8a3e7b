"""Curating a conversation, whichever framework's it is."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from inspect import isawaitable
from typing import Any, NamedTuple

from dangerband_core.errors import DangerbandError

Curator = Callable[[list[str]], Iterable[str] | Awaitable[Iterable[str]]]
BRIEF = "hand-off"
"""Stands for every call that delegates. The arguments of the last are the child's brief, and always pass."""


class Entry(NamedTuple):
    items: list[Any]
    """The framework's own: one message, or a tool's call and its result."""
    note: str = ""
    """What a curator reads. The user's messages have none, and always pass."""
    call: str = ""
    """For a tool's result, the tool and its arguments."""


class History(NamedTuple):
    entries: Sequence[Entry]
    say: Callable[[str], Any]
    """Makes an assistant's message."""

    @property
    def notes(self) -> list[str]:
        return [entry.note for entry in self.entries if entry.note]

    def keeping(self, notes: Sequence[str]) -> list[Any]:
        """The task, the evidence and these notes, in their first order. Text that the curator wrote comes last."""
        # A tool's result is news until the same call returns again.
        kept = {i for i, entry in enumerate(self.entries) if not (entry.note or entry.call)}
        if self.entries and not kept:  # an earlier hand-off has folded the task into its first message
            kept = {0}
        kept |= set({entry.call: i for i, entry in enumerate(self.entries) if entry.call}.values())
        written, before = list[str](), len(self.entries)
        for note in reversed(notes):
            if places := [i for i, entry in enumerate(self.entries) if entry.note == note]:
                kept.add(before := max((i for i in places if i < before), default=places[-1]))
            else:
                written.insert(0, note)
        return [item for i in sorted(kept) for item in self.entries[i].items] + [self.say(note) for note in written]


async def curate(curator: Curator, notes: list[str]) -> list[str]:
    return await _awaited(curator(list(notes)))


def curate_now(curator: Curator, notes: list[str]) -> list[str]:
    if not isawaitable(kept := curator(list(notes))):
        return _checked(kept)
    with ThreadPoolExecutor(1) as thread:  # this one may have a loop running already, as a notebook does
        return thread.submit(asyncio.run, _awaited(kept)).result()


async def _awaited(kept: Iterable[str] | Awaitable[Iterable[str]]) -> list[str]:
    return _checked(await kept if isawaitable(kept) else kept)


def _checked(kept: object) -> list[str]:
    notes = list(kept) if isinstance(kept, Iterable) and not isinstance(kept, str) else [None]
    if not all(isinstance(note, str) for note in notes):
        raise DangerbandError(f"A curator must return a list of texts, and this one returned {kept!r:.80}.")
    return [note for note in notes if note]
