"""A curator in LangChain and LangGraph, which are imported only when one is made."""

import json
from collections.abc import Iterator
from typing import Annotated, Any, NotRequired

from dangerband_core.handoffs.history import BRIEF, Curator, Entry, History, curate, curate_now


def message_filter(curator: Curator) -> Any:
    """A runnable from messages to messages, like `trim_messages`."""
    from langchain_core.runnables import RunnableLambda

    def now(messages: Any) -> Any:
        history = _history(messages)
        return history.keeping(curate_now(curator, history.notes))

    async def later(messages: Any) -> Any:
        history = _history(messages)
        return history.keeping(await curate(curator, history.notes))

    return RunnableLambda(now, later, name="curator")


def middleware(curator: Curator) -> Any:
    """For `create_agent(..., middleware=[...])`. It curates what the agent inherits, and not the agent's own steps."""
    from langchain.agents.middleware.types import AgentMiddleware, AgentState, PrivateStateAttr

    curated = message_filter(curator)

    class State(AgentState[Any]):
        inherited: NotRequired[Annotated[tuple[list[str], list[Any]], PrivateStateAttr]]
        """The ids of the messages that the agent began with, and what the curator left of them."""

    def shortened(request: Any) -> Any:
        ids, kept = request.state["inherited"]
        return request.override(messages=[*kept, *(m for m in request.messages if m.id not in ids)])

    class Curating(AgentMiddleware[Any, Any]):
        state_schema = State

        def before_agent(self, state: Any, runtime: Any) -> Any:
            return {"inherited": ([m.id for m in state["messages"]], curated.invoke(state["messages"]))}

        async def abefore_agent(self, state: Any, runtime: Any) -> Any:
            return {"inherited": ([m.id for m in state["messages"]], await curated.ainvoke(state["messages"]))}

        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            return handler(shortened(request))

        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            return await handler(shortened(request))

    return Curating()


def _history(given: Any) -> History:
    from langchain_core.messages import AIMessage, convert_to_messages

    def entries(messages: list[Any]) -> Iterator[Entry]:
        calls = {call["id"]: call for message in messages if message.type == "ai" for call in message.tool_calls}
        for message in messages:
            if "__is_handoff_back" in message.response_metadata:  # the supervisor's own boilerplate
                continue
            if message.type == "tool" and (call := calls.get(message.tool_call_id)):
                if not _is_transfer(call["name"], message):
                    pair = [AIMessage("", tool_calls=[call]), message]
                    yield Entry(pair, str(message.text), f"{call['name']}({call['args']})")
                elif call["args"]:
                    yield Entry([AIMessage(json.dumps(call["args"], ensure_ascii=False))], call=BRIEF)
            elif message.type != "ai":
                yield Entry([message])
            elif text := str(message.text):
                yield Entry([AIMessage(text, name=message.name)], text)

    return History(list(entries(convert_to_messages(given))), AIMessage)


def _is_transfer(name: str, result: Any) -> bool:
    """The supervisor marks its acknowledgement. The swarm's is known by its words."""
    acknowledged = result.text == f"Successfully transferred to {name.removeprefix('transfer_to_')}"
    return acknowledged or "__handoff_destination" in result.response_metadata
