"""Applying a curator to messages. An assistant's text changes, and never a history's shape."""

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
"""What stands where a text was. Servers refuse an empty turn, or two of the user's in a row."""


def note_in(content: Content) -> str:
    """The text that a curator reads in a message. What an earlier filter left out is no note."""
    blocks = [content] if isinstance(content, str) else content or []
    texts = (
        block if isinstance(block, str) else block["text"] for block in filter(_is_text, blocks)
    )
    return "".join(text for text in texts if text != OMITTED)


def with_text(content: Content, text: str) -> Content:
    """The content with this text in its first block of text. Every block stays, with its fields."""
    if not isinstance(content, list):
        return text
    blocks = list(content)
    for place, block in enumerate(content):
        if _is_text(block):
            blocks[place] = text if isinstance(block, str) else {**block, "text": text}
            text = OMITTED
    return blocks


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or block.get("type") in ("text", "output_text", "input_text")


def edits(notes: Sequence[str], kept: Sequence[str]) -> dict[int, str]:
    """The new text of each message that changes, by its place in the history.

    `notes` has a text for each message, which is empty if the message is no note. `kept` is what
    the curator returned.
    """
    places = [place for place, note in enumerate(notes) if note]
    if len(kept) == len(places):  # one text for each, so each is rewritten where it stands
        rewritten = zip(places, kept, strict=True)
        return {place: text for place, text in rewritten if text != notes[place]}
    changed = {}
    unplaced = Counter(kept)
    for place in reversed(places):  # of a text that was said twice, the later one stays
        if unplaced[notes[place]]:
            unplaced[notes[place]] -= 1
        else:
            changed[place] = OMITTED
    # Whatever the curator wrote itself goes into the last note's message.
    written = [note for note in kept if note not in notes]
    if places and written:
        last = places[-1]
        changed[last] = "\n".join(written if last in changed else [notes[last], *written])
    return changed


async def curate(curator: Curator, notes: Iterable[str]) -> list[str]:
    """What a curator, sync or async, keeps of the notes that are not empty."""
    said = list(filter(None, notes))
    return await _awaited(curator(said)) if said else []


def curate_now(curator: Curator, notes: Iterable[str]) -> list[str]:
    """The same as `curate`, for a caller that cannot await."""
    said = list(filter(None, notes))
    kept = curator(said) if said else []
    if not isawaitable(kept):
        return _checked(kept)
    # This thread may have a loop running already, as a notebook's does.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, _awaited(kept)).result()


async def _awaited(kept: Iterable[str] | Awaitable[Iterable[str]]) -> list[str]:
    return _checked(await kept if isawaitable(kept) else kept)


def _checked(kept: object) -> list[str]:
    if isinstance(kept, Iterable) and not isinstance(kept, str):
        notes = list(kept)
        if all(isinstance(note, str) for note in notes):
            return [note for note in notes if note]
    raise DangerbandError(
        f"A curator must return a list of texts, and this one returned {kept!r:.80}."
    )
