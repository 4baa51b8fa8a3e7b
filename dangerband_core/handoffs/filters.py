"""A curator as a framework's filter. An assistant's text changes, and never a history's shape.

A framework is imported only when its filter is made or run.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from inspect import isawaitable
from typing import Annotated, Any, NotRequired

from dangerband_core.errors import DangerbandError
from dangerband_core.handoffs.curators import drop_duplicates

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
    places = [place for place, note in enumerate(notes) if note]
    if len(kept) == len(places):  # one text for each, so each is rewritten where it stands
        return {place: text for place, text in zip(places, kept, strict=True) if text != notes[place]}
    left, changed = Counter(kept), {}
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


def input_filter(curator: Curator = drop_duplicates) -> Callable[[Any], Awaitable[Any]]:
    """For `handoff(agent, input_filter=...)`, or `RunConfig(handoff_input_filter=...)`."""

    async def curated(data: Any) -> Any:
        # The SDK saves the session from `new_items`, so those stay. `input_items` are what the child reads.
        parts = {
            "input_history": () if isinstance(data.input_history, str) else data.input_history,
            "pre_handoff_items": data.pre_handoff_items,
            "input_items": data.new_items if data.input_items is None else data.input_items,
        }
        places = [(name, i) for name, items in parts.items() for i in range(len(items))]
        notes = [_item_note(parts[name][i]) for name, i in places]
        changed: dict[str, list[Any]] = {}
        for place, text in edits(notes, await curate(curator, notes)).items():
            name, i = places[place]
            changed.setdefault(name, list(parts[name]))[i] = _edited_item(parts[name][i], text)
        return data.clone(**{name: tuple(items) for name, items in changed.items()})

    return curated


def _content(item: Any) -> Content:
    """Of an assistant's message, which is a mapping if it was the run's input."""
    if isinstance(item, dict):
        return item.get("content") if item.get("role") == "assistant" else None
    return [part.model_dump() for part in item.raw_item.content] if item.type == "message_output_item" else None


def _item_note(item: Any) -> str:
    from agents import get_conversation_history_wrappers

    # An earlier, nested hand-off has folded users' turns and tools' results into such a message.
    text = note_in(_content(item))
    return "" if all(mark in text for mark in get_conversation_history_wrappers()) else text


def _edited_item(item: Any, text: str) -> Any:
    content: Any = with_text(_content(item), text)
    if isinstance(item, dict):
        return {**item, "content": content}
    parts = [
        part.model_copy(update={"text": block["text"]}) if "text" in block else part
        for part, block in zip(item.raw_item.content, content, strict=True)
    ]
    return replace(item, raw_item=item.raw_item.model_copy(update={"content": parts}))


def message_filter(curator: Curator = drop_duplicates) -> Any:
    """A runnable from messages to messages, like `trim_messages`."""
    from langchain_core.messages import convert_to_messages
    from langchain_core.runnables import RunnableLambda

    def now(given: Any) -> Any:
        notes = list(map(_note, messages := convert_to_messages(given)))
        return _edited(messages, notes, curate_now(curator, notes))

    async def later(given: Any) -> Any:
        notes = list(map(_note, messages := convert_to_messages(given)))
        return _edited(messages, notes, await curate(curator, notes))

    return RunnableLambda(now, later, name="curator")


def middleware(curator: Curator = drop_duplicates) -> Any:
    """For `create_agent(..., middleware=[...])`. It curates what the agent inherits, and not the agent's own steps.

    It edits each request as it finds it, so what other middleware has redacted or removed stays so.
    """
    from langchain.agents.middleware.types import AgentMiddleware, AgentState, PrivateStateAttr

    class State(AgentState[Any]):
        inherited: NotRequired[Annotated[list[str], PrivateStateAttr]]
        """The ids of the messages that the agent began with."""

    def inherited(request: Any) -> list[str]:
        ids = set(request.state["inherited"])
        return [_note(message) if message.id in ids else "" for message in request.messages]

    class Curating(AgentMiddleware[Any, Any]):
        state_schema = State
        last: tuple[list[str], list[str]] = ([], [])
        """The latest notes and what was kept of them. Every step inherits the same, and a curator may be costly."""

        def before_agent(self, state: Any, runtime: Any) -> Any:
            return {"inherited": [message.id for message in state["messages"]]}

        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            notes, (seen, kept) = inherited(request), self.last
            if seen != (said := list(filter(None, notes))):
                self.last = said, (kept := curate_now(curator, said))
            return handler(request.override(messages=_edited(request.messages, notes, kept)))

        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            notes, (seen, kept) = inherited(request), self.last
            if seen != (said := list(filter(None, notes))):
                self.last = said, (kept := await curate(curator, said))
            return await handler(request.override(messages=_edited(request.messages, notes, kept)))

    return Curating()


def _note(message: Any) -> str:
    from langchain_core.messages import AIMessage

    # The supervisor writes its own transfer as an assistant's text.
    said = isinstance(message, AIMessage) and "__is_handoff_back" not in message.response_metadata
    return note_in(message.content) if said else ""


def _edited(messages: list[Any], notes: list[str], kept: list[str]) -> list[Any]:
    texts = edits(notes, kept)
    return [
        message.model_copy(update={"content": with_text(message.content, texts[i])}) if i in texts else message
        for i, message in enumerate(messages)
    ]
