"""A curator in LangChain and LangGraph, which are imported only when one is made."""

from collections.abc import Iterator, Mapping
from typing import Any

from dangerband_core.handoffs.history import TRANSFERS, Curator, Entry, History, curate, curate_now

HANDOFF = "__handoff_destination"
"""The supervisor marks its acknowledgement so, whatever its tool is called."""


def message_filter(curator: Curator) -> Any:
    """A runnable from messages to messages, like `trim_messages`. Given a graph's state, it is a `pre_model_hook`."""
    from langchain_core.runnables import RunnableLambda

    def shaped(given: Any, messages: list[Any]) -> Any:
        return {"llm_input_messages": messages} if isinstance(given, Mapping) else messages

    def now(given: Any) -> Any:
        history = _history(given)
        return shaped(given, history.keeping(curate_now(curator, history.notes)))

    async def later(given: Any) -> Any:
        history = _history(given)
        return shaped(given, history.keeping(await curate(curator, history.notes)))

    return RunnableLambda(now, later, name="curator")


def middleware(curator: Curator) -> Any:
    """For `create_agent(..., middleware=[...])`, under `invoke` and `ainvoke` alike."""
    from langchain.agents.middleware import AgentMiddleware

    curated = message_filter(curator)

    class Curating(AgentMiddleware):
        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            return handler(request.override(messages=curated.invoke(request.messages)))

        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            return await handler(request.override(messages=await curated.ainvoke(request.messages)))

    return Curating()


def _history(given: Any) -> History:
    from langchain_core.messages import AIMessage, convert_to_messages

    def entries(messages: list[Any]) -> Iterator[Entry]:
        calls = {call["id"]: call for message in messages if message.type == "ai" for call in message.tool_calls}
        for message in messages:
            if message.type == "tool":
                call = calls.get(message.tool_call_id)
                if call and not (call["name"].startswith(TRANSFERS) or HANDOFF in message.response_metadata):
                    pair = [AIMessage("", tool_calls=[call]), message]
                    yield Entry(pair, str(message.text), f"{call['name']}({call['args']})")
            elif message.type != "ai":
                yield Entry([message])
            elif text := str(message.text):
                yield Entry([AIMessage(text, name=message.name)], text)

    messages = convert_to_messages(given["messages"] if isinstance(given, Mapping) else given)
    return History(list(entries(messages)), AIMessage)
