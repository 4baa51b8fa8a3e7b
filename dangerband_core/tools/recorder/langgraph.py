"""Hand-offs of LangGraph's supervisor, to a LangChain agent."""

from collections.abc import Sequence
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import wrap_model_call
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import (
    AIMessage,
    HumanMessage,
    convert_to_openai_messages,
    trim_messages,
)
from langchain_core.tools import StructuredTool
from langgraph_supervisor import create_supervisor
from langsmith import tracing_context

from dangerband_core.benchmark.conditions import Script

PACKAGES: tuple[str, ...] = ("langchain", "langgraph", "langgraph-supervisor")
LAST = 4
"""The messages that trimming keeps: the fewest that leave the update with its call."""


class _Scripted(FakeMessagesListChatModel):
    heard: list[Any] = []

    def bind_tools(self, *_: Any, **__: Any) -> Any:
        return self

    def _generate(self, messages: Any, *args: Any, **kwargs: Any) -> Any:
        self.heard.append(messages)
        return super()._generate(messages, *args, **kwargs)


def _trim(request: Any, handler: Any) -> Any:
    return handler(
        request.override(
            messages=trim_messages(request.messages, max_tokens=LAST, token_counter=len)
        )
    )


def play_route(route: str, script: Script) -> list[Any]:
    """The messages that reach the child by one of this framework's routes."""
    if route == "trim_last":
        return delegate(script, [wrap_model_call(_trim)])
    return delegate(script, add_handoff_messages=False)


def delegate(
    script: Script, middleware: Sequence[Any] = (), add_handoff_messages: bool = True
) -> list[Any]:
    """What the child's model is sent, as Chat Completions messages."""
    listener = _Scripted(responses=[AIMessage("Done.")])
    child: Any = create_agent(
        listener, system_prompt=script.instructions, middleware=middleware, name="child"
    )
    steps = [
        AIMessage("", tool_calls=[{"name": "get_update", "args": {}, "id": "update"}]),
        AIMessage(
            script.conclusion,
            tool_calls=[{"name": "transfer_to_child", "args": {}, "id": "transfer"}],
        ),
        AIMessage("Done."),
    ]
    tool = StructuredTool.from_function(
        lambda: script.update, name="get_update", description="Get the latest evidence."
    )
    graph = create_supervisor(
        [child],
        model=_Scripted(responses=[*steps]),
        tools=[tool],
        add_handoff_messages=add_handoff_messages,
    )
    with tracing_context(enabled=False):
        graph.compile().invoke(
            {"messages": [HumanMessage(script.opening), *map(AIMessage, script.stale)]}
        )
    (heard,) = listener.heard
    return list(convert_to_openai_messages(heard))
