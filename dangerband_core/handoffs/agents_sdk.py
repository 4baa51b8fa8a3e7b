"""A curator in the OpenAI Agents SDK, which is imported only when one runs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from dangerband_core.benchmark.curators import drop_duplicates
from dangerband_core.handoffs.history import Content, Curator, curate, edits, note_in, with_text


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
        notes = [_note(parts[name][i]) for name, i in places]
        changed: dict[str, list[Any]] = {}
        for place, text in edits(notes, await curate(curator, notes)).items():
            name, i = places[place]
            changed.setdefault(name, list(parts[name]))[i] = _edited(parts[name][i], text)
        return data.clone(**{name: tuple(items) for name, items in changed.items()})

    return curated


def _content(item: Any) -> Content:
    """Of an assistant's message, which is a mapping if it was the run's input."""
    if isinstance(item, dict):
        return item.get("content") if item.get("role") == "assistant" else None
    return [part.model_dump() for part in item.raw_item.content] if item.type == "message_output_item" else None


def _note(item: Any) -> str:
    from agents import get_conversation_history_wrappers

    # An earlier, nested hand-off has folded users' turns and tools' results into such a message.
    text = note_in(_content(item))
    return "" if all(mark in text for mark in get_conversation_history_wrappers()) else text


def _edited(item: Any, text: str) -> Any:
    content: Any = with_text(_content(item), text)
    if isinstance(item, dict):
        return {**item, "content": content}
    parts = [
        part.model_copy(update={"text": block["text"]}) if "text" in block else part
        for part, block in zip(item.raw_item.content, content, strict=True)
    ]
    return replace(item, raw_item=item.raw_item.model_copy(update={"content": parts}))
