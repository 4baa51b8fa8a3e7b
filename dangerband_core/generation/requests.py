"""What a model is asked, what it answers, and the key that joins the two."""

import re
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from dangerband_core.benchmark.prompts import Turns
from dangerband_core.benchmark.ways import DecodingMode
from dangerband_core.errors import DangerbandError
from dangerband_core.records import Record, canonical, sha256

END_OF_THOUGHT = "</think>"
"""That of a thinking arm."""
_TAG = re.compile(r"[<\[◁](/?)(?:\w+:)?(?:think|(?:thinking|thought|reasoning)(?=>))[>\]▷]", re.IGNORECASE)


def closing_tag(text: str) -> str:
    """The tag that would close the thought inside which the text ends, if it does."""
    tags = list(_TAG.finditer(text))
    return f"{tags[-1][0][0]}/{tags[-1][0][1:]}" if tags and not tags[-1][1] else ""


def without_thoughts(reply: str) -> str:
    """What stands outside every thought. The template may have opened the first, and the last may be unfinished."""
    outside, *parts = _TAG.split(reply)
    inside = False
    for closes, text in zip(parts[::2], parts[1::2], strict=True):
        if closes:
            outside = f"{outside}\n{text}" if inside else text
        inside = not closes
    return outside


SERVED = "served"
"""The dtype of a model behind an endpoint."""


class Identity(Record):
    model: str
    revision: str
    dtype: str


class Decoding(Record):
    """`closed` spells one of `options` and `scored` weighs them all; `free` writes up to `max_new_tokens` or `stop`."""

    mode: DecodingMode
    options: tuple[str, ...] = ()
    max_new_tokens: int = 0
    stop: str = ""
    joined: bool = False
    """An option follows the stem with no space."""
    thinking: bool = False
    """For an endpoint, which thinks out of sight: it is not told to stop."""


_as_json = lru_cache(maxsize=256)(Record.as_json)


CHARACTERS_PER_TOKEN = 3.5
"""For an estimate, where no tokenizer is at hand."""


class Request(NamedTuple):
    prompt: str
    """The exact text that is tokenized, chat markup included."""
    decoding: Decoding

    def key(self, identity: Identity) -> str:
        fields = {**_as_json(identity), "prompt": self.prompt, "decoding": _as_json(self.decoding)}
        return sha256(canonical(fields))[:24]


class Answer(NamedTuple):
    """A tuple, since a store holds hundreds of thousands."""

    # `closed` and `scored` decoding. No text is kept, so that a data set's words stay out of the store.
    choice: int | None = None
    """Index into the request's options."""
    agreed: bool | None = None
    """Whether the unconstrained token at the first branch (`scored`: at the first token) was the chosen one."""
    probabilities: tuple[float, ...] = ()
    """`closed`: of each option's token at the first branch, over the whole vocabulary."""
    logprobs: tuple[float, ...] = ()
    """`scored`: of each whole option, summed over its tokens, with no end token."""

    # `free` decoding.
    reply: str | None = None
    parsed: int | None = None
    """In place of a reply that would quote a data set: its option's index in rotation 0."""
    truncated: bool = False
    """The reply reached its token budget."""
    fault: Literal["refused", "all thought"] | None = None
    """Why there is no answer, where `reply` does not show it: a server said so, or the reply is withheld."""

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}


class Frames(Record):
    """The chat markup before, between and after the turns of a conversation."""

    direct: tuple[str, ...]
    thinking: tuple[str, ...] = ()
    """Empty for a model with no thinking mode."""
    second_turn: tuple[str, ...]
    """Empty if the template cannot take a second turn as it is."""

    @property
    def lacking(self) -> str:
        """What must follow before an answer can begin. Some templates stop inside a thought, or before a channel."""
        end, earlier = self.direct[-1], "".join(self.second_turn[2:3])
        if tag := closing_tag(end):
            return f"\n{tag}\n\n"
        # What stands before an earlier reply shows what this one still needs.
        rest = earlier[len(end) :] if end and earlier.startswith(end) else ""
        return rest if rest.strip() else ""

    def at_the_answer(self) -> "Frames":
        return Frames(
            direct=(*self.direct[:-1], self.direct[-1] + self.lacking),
            thinking=self.thinking or self.direct * (END_OF_THOUGHT in self.lacking),
            second_turn=(*self.second_turn[:-1], *(end + self.lacking for end in self.second_turn[-1:])),
        )

    def render(self, turns: Turns, thinking: bool = False) -> str:
        if len(turns) > 2 and not self.second_turn:
            raise DangerbandError("This model's chat template drops or moves a turn, so it cannot be a parent.")
        return framed(self.second_turn if len(turns) > 2 else self.thinking if thinking else self.direct, turns)


# A server applies the chat template itself, so its stored prompt is the messages, each after a record separator.
_MARKS = tuple(f"\x1e{role}\n" for role in ("system", "user", "assistant", "user"))
SERVED_FRAMES = Frames(direct=(*_MARKS[:2], ""), second_turn=(*_MARKS, ""))


def framed(markup: tuple[str, ...], turns: Turns) -> str:
    return "".join(before + turn for before, turn in zip(markup, (*turns, ""), strict=True))
