"""A curator as a filter of LangChain and LangGraph, which are imported only once one is made."""

from typing import Annotated, Any, NotRequired

from dangerband_core.errors import DangerbandError
from dangerband_core.handoffs.curators import drop_duplicates
from dangerband_core.handoffs.editing import Curator, curate, curate_now, edits, note_in, with_text


def message_filter(curator: Curator = drop_duplicates) -> Any:
    """A runnable from messages to messages, like `trim_messages`."""
    from langchain_core.messages import convert_to_messages
    from langchain_core.runnables import RunnableLambda

    def now(given: Any) -> Any:
        messages = convert_to_messages(given)
        notes = [_note(message) for message in messages]
        return _edited(messages, notes, curate_now(curator, notes))

    async def later(given: Any) -> Any:
        messages = convert_to_messages(given)
        notes = [_note(message) for message in messages]
        return _edited(messages, notes, await curate(curator, notes))

    return RunnableLambda(now, later, name="curator")


def middleware(curator: Curator = drop_duplicates) -> Any:
    """A middleware for `create_agent`. It curates what the agent inherits, and not its own steps.

    It edits each request as it finds it, so what other middleware has removed stays removed.
    """
    from langchain.agents.middleware.types import AgentMiddleware, AgentState, PrivateStateAttr

    class State(AgentState[Any]):
        inherited: NotRequired[Annotated[list[str], PrivateStateAttr]]
        """The ids of the messages that the agent began with."""

    def inherited(request: Any) -> list[str]:
        """The note in each of a request's messages that the agent began with."""
        settings = {**getattr(request.model, "model_kwargs", {}), **request.model_settings}
        if settings.get("previous_response_id") or settings.get("conversation"):
            raise DangerbandError(
                "The server keeps this conversation, so no filter can change what the model reads. "
                "Take previous_response_id or conversation out of the model's settings."
            )
        ids = set(request.state["inherited"])
        return [_note(message) if message.id in ids else "" for message in request.messages]

    class Curating(AgentMiddleware[Any, Any]):
        state_schema = State
        last: tuple[list[str], list[str]] = ([], [])
        """The latest notes, and what was kept. Each step has the same, and curating is costly."""

        def before_agent(self, state: Any, runtime: Any) -> Any:
            return {"inherited": [message.id for message in state["messages"]]}

        def wrap_model_call(self, request: Any, handler: Any) -> Any:
            notes = inherited(request)
            said = list(filter(None, notes))
            seen, kept = self.last
            if said != seen:
                kept = curate_now(curator, said)
                self.last = said, kept
            return handler(request.override(messages=_edited(request.messages, notes, kept)))

        async def awrap_model_call(self, request: Any, handler: Any) -> Any:
            notes = inherited(request)
            said = list(filter(None, notes))
            seen, kept = self.last
            if said != seen:
                kept = await curate(curator, said)
                self.last = said, kept
            return await handler(request.override(messages=_edited(request.messages, notes, kept)))

    return Curating()


def _note(message: Any) -> str:
    from langchain_core.messages import AIMessage

    # The supervisor writes its own transfer as an assistant's text.
    said = isinstance(message, AIMessage) and "__is_handoff_back" not in message.response_metadata
    return note_in(message.content) if said else ""


def _edited(messages: list[Any], notes: list[str], kept: list[str]) -> list[Any]:
    """The messages with what the curator kept of their notes."""
    texts = edits(notes, kept)
    edited = list(messages)
    for place, text in texts.items():
        edited[place] = edited[place].model_copy(
            update={"content": with_text(edited[place].content, text)}
        )
    # With `use_previous_response_id`, a response's id would stand for the server's own history.
    for place in range(min(texts, default=len(edited)), len(edited)):
        metadata = edited[place].response_metadata
        if str(metadata.get("id")).startswith("resp_"):
            rest = {key: value for key, value in metadata.items() if key != "id"}
            edited[place] = edited[place].model_copy(update={"response_metadata": rest})
    return edited
