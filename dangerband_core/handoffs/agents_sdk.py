"""A curator as a filter of the OpenAI Agents SDK, which is imported only once the filter runs."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from inspect import currentframe
from traceback import walk_stack
from typing import Any

from dangerband_core.handoffs.curators import drop_duplicates
from dangerband_core.handoffs.editing import Content, Curator, curate, edits, note_in, with_text


def input_filter(curator: Curator = drop_duplicates) -> Callable[[Any], Awaitable[Any]]:
    """A filter for `handoff(agent, input_filter=...)` or `RunConfig(handoff_input_filter=...)`."""

    async def curated(data: Any) -> Any:
        # The SDK saves its history from `new_items`, so those stay. The child reads `input_items`.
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
        edited = data.clone(**{name: tuple(items) for name, items in changed.items()})
        return _nested_if_asked(edited)

    return curated


def _nested_if_asked(data: Any) -> Any:
    """The history as `nest_handoff_history` folds it, if the hand-off or the run has that on.

    The SDK skips that setting wherever a filter is given, and tells the filter nothing of it. So it
    is read from the SDK's function that is awaiting us.
    """
    from agents.handoffs import nest_handoff_history

    for frame, _ in walk_stack(currentframe()):
        is_the_sdks = frame.f_globals["__name__"].startswith("agents.")
        if is_the_sdks and frame.f_locals.get("should_nest_history"):
            mapper = frame.f_locals["run_config"].handoff_history_mapper
            return nest_handoff_history(data, history_mapper=mapper)
    return data


def _content(item: Any) -> Content:
    """An item's content, if it is an assistant's message. The run's input is mappings."""
    if isinstance(item, dict):
        return item.get("content") if item.get("role") == "assistant" else None
    if item.type == "message_output_item":
        return [part.model_dump() for part in item.raw_item.content]
    return None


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
