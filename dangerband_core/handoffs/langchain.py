"""A curator in LangChain and LangGraph, which are imported only when one is made."""

from typing import Annotated, Any, NotRequired

from dangerband_core.benchmark.curators import drop_duplicates
from dangerband_core.handoffs.history import Curator, curate, curate_now, edits, note_in, with_text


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
