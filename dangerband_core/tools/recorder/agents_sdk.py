"""Hand-offs of the OpenAI Agents SDK."""

import asyncio
from typing import Any

from agents import Agent, Runner, function_tool, handoff, set_tracing_disabled
from agents.extensions.handoff_filters import remove_all_tools
from agents.models.chatcmpl_converter import Converter
from agents.testing import ScriptedModel, assistant_message, function_call

from dangerband_core.benchmark.conditions import Script
from dangerband_core.handoffs import input_filter
from dangerband_core.handoffs.curators import label_by_time

PACKAGES: tuple[str, ...] = ("openai-agents",)


def play_route(route: str, script: Script) -> list[Any]:
    """The messages that reach the child by one of this framework's routes."""
    filters: dict[str, Any] = {
        "remove_all_tools": remove_all_tools,
        "curator": _last_note,
        "filter": input_filter(),
        "labels": input_filter(label_by_time),
    }
    return asyncio.run(delegate(script, filters.get(route), as_tool=route == "task_alone"))


def _last_note(data: Any) -> Any:
    """The filter of the preregistered route `curator`. It fits this script and no other."""
    update = [
        {k: v for k, v in item.to_input_item().items() if k != "id"}
        for item in data.pre_handoff_items
    ]
    said = (
        item.raw_item.content[0].text
        for item in data.new_items
        if item.type == "message_output_item"
    )
    history = (
        data.input_history[0],
        *update,
        *({"role": "assistant", "content": text} for text in said),
    )
    return data.clone(input_history=history, pre_handoff_items=(), input_items=())


async def delegate(script: Script, through: Any = None, as_tool: bool = False) -> list[Any]:
    """What the child's model is sent, as Chat Completions messages."""
    set_tracing_disabled(True)
    listener = ScriptedModel([[assistant_message("Done.")]])
    child = Agent[None](name="child", instructions=script.instructions, model=listener)
    tools = [function_tool(lambda: script.update, name_override="get_update")]
    if as_tool:
        tools.append(child.as_tool("ask_child", "Give the child a task."))
    call = ("ask_child", {"input": script.task}) if as_tool else ("transfer_to_child", {})
    said = [assistant_message(script.conclusion)] if script.conclusion else []
    steps = [
        [function_call("get_update", {}, call_id="update")],
        [*said, function_call(*call, call_id="transfer")],
        [assistant_message("Done.")],
    ]
    parent = Agent[None](
        name="parent",
        model=ScriptedModel(steps),
        tools=[*tools],
        handoffs=[handoff(child, input_filter=through)],
    )
    history: list[Any] = [{"role": "assistant", "content": note} for note in script.stale]
    await Runner.run(parent, [{"role": "user", "content": script.opening}, *history])
    (heard,) = listener.calls
    return [
        {"role": "system", "content": heard.system_instructions},
        *Converter.items_to_messages(heard.input),
    ]
