"""What a model is asked, what it answers, and the key that joins the two."""

from functools import lru_cache
from typing import Any, Literal, NamedTuple

from dangerband_core.benchmark.prompts import Turns
from dangerband_core.benchmark.ways import DecodingMode
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.thoughts import END_OF_THOUGHT, closing_tag
from dangerband_core.records import Record, canonical, sha256

SERVED = "served"
"""The dtype of a model behind an endpoint."""


class Identity(Record):
    """Exactly which model answers."""

    model: str
    revision: str
    dtype: str


class Decoding(Record):
    """How an answer is drawn from a model.

    `closed` spells one of `options`, token by token, and `scored` weighs each of them whole.
    `free` writes until it ends, reaches `max_new_tokens`, or writes `stop`.
    """

    mode: DecodingMode
    options: tuple[str, ...] = ()
    max_new_tokens: int = 0
    stop: str = ""
    joined: bool = False
    """Whether an option follows the stem with no space."""
    thinking: bool = False
    """Whether an endpoint is left to think, which it does out of sight."""


_as_json = lru_cache(maxsize=256)(Record.as_json)


CHARACTERS_PER_TOKEN = 3.5
"""The ratio by which tokens are estimated, where no tokenizer is at hand."""


class Request(NamedTuple):
    """All that a model is given for one answer."""

    prompt: str
    """The exact text that is tokenized, chat markup included."""
    decoding: Decoding

    def key(self, identity: Identity) -> str:
        """The hash under which this model's answer to the request is stored."""
        fields = {**_as_json(identity), "prompt": self.prompt, "decoding": _as_json(self.decoding)}
        return sha256(canonical(fields))[:24]


class Answer(NamedTuple):
    """What a model answered. It is a tuple, since a store holds hundreds of thousands."""

    # `closed` and `scored` decoding keep no text, so a data set's words stay out of the store.
    choice: int | None = None
    """Index into the request's options."""
    agreed: bool | None = None
    """Whether the model, left to itself, would have begun with the chosen option."""
    probabilities: tuple[float, ...] = ()
    """`closed`: of each option's token at the first branch, over the whole vocabulary."""
    logprobs: tuple[float, ...] = ()
    """`scored`: of each whole option, summed over its tokens, with no end token."""

    # `free` decoding.
    reply: str | None = None
    parsed: int | None = None
    """In place of a reply that would quote a data set: its option's index in rotation 0."""
    truncated: bool = False
    """Whether the reply reached its budget of tokens."""
    fault: Literal["refused", "all thought"] | None = None
    """Why there is no answer, if a server said so or the reply is not kept."""

    def as_json(self) -> dict[str, Any]:
        """Its fields, without those at their default."""
        return {
            name: value
            for name, value in self._asdict().items()
            if value != self._field_defaults[name]
        }


class Frames(Record):
    """The chat markup before, between and after the turns of a conversation."""

    direct: tuple[str, ...]
    """Around a system message and a user's turn."""
    thinking: tuple[str, ...] = ()
    """The same with thinking on. Empty for a model with no thinking mode."""
    second_turn: tuple[str, ...]
    """Around those, a reply and another turn. Empty if the template cannot take them."""

    @property
    def lacking(self) -> str:
        """What must follow the markup before an answer can begin.

        Some templates stop inside a thought, or before the name of a channel.
        """
        end = self.direct[-1]
        tag = closing_tag(end)
        if tag:
            return f"\n{tag}\n\n"
        # What stands before an earlier reply shows what this one still needs.
        earlier = self.second_turn[2] if self.second_turn else ""
        rest = earlier[len(end) :] if end and earlier.startswith(end) else ""
        return rest if rest.strip() else ""

    def at_the_answer(self) -> "Frames":
        """The same markup, continued to where an answer can begin."""

        def continued(markup: tuple[str, ...]) -> tuple[str, ...]:
            return (*markup[:-1], markup[-1] + self.lacking) if markup else ()

        # A template that always opens a thought is, as it stands, the model's thinking mode.
        always_thinks = END_OF_THOUGHT in self.lacking
        return Frames(
            direct=continued(self.direct),
            thinking=self.thinking or (self.direct if always_thinks else ()),
            second_turn=continued(self.second_turn),
        )

    def render(self, turns: Turns, thinking: bool = False) -> str:
        """The prompt that these turns make."""
        if len(turns) <= 2:
            return framed(self.thinking if thinking else self.direct, turns)
        if not self.second_turn:
            raise DangerbandError(
                "This model's chat template drops or moves a turn, so it cannot be a parent."
            )
        return framed(self.second_turn, turns)


# A server applies the chat template itself. So its stored prompt is the messages, each after a
# record separator and its role.
_MARKS = tuple(f"\x1e{role}\n" for role in ("system", "user", "assistant", "user"))
SERVED_FRAMES = Frames(direct=(*_MARKS[:2], ""), second_turn=(*_MARKS, ""))


def framed(markup: tuple[str, ...], turns: Turns) -> str:
    """The turns, with the markup before, between and after them."""
    return "".join(before + turn for before, turn in zip(markup, (*turns, ""), strict=True))
