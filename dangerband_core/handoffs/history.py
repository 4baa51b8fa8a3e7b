"""Curating a conversation, whichever framework's it is. An assistant's text changes, and never a history's shape."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from inspect import isawaitable
from typing import Any

from dangerband_core.errors import DangerbandError

Curator = Callable[[list[str]], Iterable[str] | Awaitable[Iterable[str]]]
Content = str | list[Any] | None
"""A message's text, or its blocks."""
OMITTED = "[omitted]"
"""Stands where a text was. Servers refuse a turn that is empty, or two of the user's in a row."""


def note_in(content: Content) -> str:
    """The text that a curator reads. What an earlier filter left out is no note."""
    blocks = [content] if isinstance(content, str) else content or []
    texts = (block if isinstance(block, str) else block["text"] for block in blocks if _is_text(block))
    return "".join(text for text in texts if text != OMITTED)


def with_text(content: Content, text: str) -> Content:
    """Every block stays, with its other fields. The first that is text takes this one."""
    if not isinstance(content, list):
        return text
    texts = iter([text])
    return [
        (next(texts, OMITTED) if isinstance(block, str) else {**block, "text": next(texts, OMITTED)})
        if _is_text(block)
        else block
        for block in content
    ]


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "output_text", "input_text")


def edits(notes: Sequence[str], kept: Sequence[str]) -> dict[int, str]:
    """The new text of each message that changes, by its place. `notes` is empty where a message has none."""
    left, changed = Counter(kept), {}
    places = [place for place, note in enumerate(notes) if note]
    for place in reversed(places):  # of a text that was said twice, the later one stays
        if left[notes[place]]:
            left[notes[place]] -= 1
        else:
            changed[place] = OMITTED
    if places and (written := [note for note in kept if note not in notes]):
        last = places[-1]
        changed[last] = "\n".join([notes[last]] * (last not in changed) + written)
    return changed


async def curate(curator: Curator, notes: Iterable[str]) -> list[str]:
    return await _awaited(curator(said)) if (said := list(filter(None, notes))) else []


def curate_now(curator: Curator, notes: Iterable[str]) -> list[str]:
    if not isawaitable(kept := curator(said) if (said := list(filter(None, notes))) else []):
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
