"""A curator in the OpenAI Agents SDK."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from dangerband_core.handoffs.history import BRIEF, Curator, Entry, History, curate

TRANSFERRED = ('{"assistant": ', "Multiple handoffs detected")
"""How the SDK answers a call that delegates. Of such a call only the arguments say anything."""


def input_filter(curator: Curator) -> Callable[[Any], Awaitable[Any]]:
    """For `handoff(agent, input_filter=...)`, or `RunConfig(handoff_input_filter=...)`."""

    async def curated(data: Any) -> Any:
        start = data.input_history
        new = [*data.pre_handoff_items, *(data.new_items if data.input_items is None else data.input_items)]
        items = [{"role": "user", "content": start}] if isinstance(start, str) else list(start)
        items += [item.to_input_item() for item in new]
        history = History(list(_entries(items)), lambda text: {"role": "assistant", "content": text})
        kept = history.keeping(await curate(curator, history.notes))
        # `new_items` stay, since the SDK saves the session from them. `input_items` are what the child reads.
        return data.clone(input_history=tuple(kept), pre_handoff_items=(), input_items=())

    return curated


def _entries(items: list[Any]) -> Iterator[Entry]:
    calls, reasoning = {item["call_id"]: item for item in items if item.get("type") == "function_call"}, list[Any]()
    for item in items:
        # The API refuses an item that has its id without the reasoning that led to it.
        if item.get("type") == "reasoning":
            reasoning = [item]
        elif item.get("type") == "function_call_output" and (call := calls.get(item["call_id"])):
            if not (result := _text(item["output"])).startswith(TRANSFERRED):
                pair = [{key: value for key, value in half.items() if key != "id"} for half in (call, item)]
                yield Entry(pair, result, f"{call['name']}({call['arguments']})")
            elif call["arguments"].strip("{} "):
                yield Entry([{"role": "assistant", "content": call["arguments"]}], call=BRIEF)
        elif item.get("role") == "assistant":
            if text := _text(item["content"]):
                yield Entry([{"role": "assistant", "content": text}], text)
        elif item.get("type") != "function_call":
            yield Entry([item] if "role" in item else [*reasoning, item])
            reasoning = []


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content or ())
