"""A model's chat markup, found by rendering its template with a placeholder for each turn.

The markup is stored with the answers, so prompts can be rebuilt with no tokenizer.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from jinja2 import TemplateError

from dangerband_core.errors import DangerbandError
from dangerband_core.generation.requests import Frames

SLOT = "\ue000"
TODAY = "\ue001"
FIXED_DATE = "01 January 2025"
ROLES = ("system", "user", "assistant", "user")


def chat_frames(tokenizer: Any) -> Frames:
    """The markup of the conversations that most trials consist of."""
    return _as_rendered(tokenizer).at_the_answer()


def conversation_markup(tokenizer: Any, roles: Sequence[str]) -> tuple[str, ...]:
    """The markup around a system message and any turns after it."""
    *markup, end = _whole(tokenizer, roles, thinking=False)
    return *markup, end + _as_rendered(tokenizer).lacking


def _as_rendered(tokenizer: Any) -> Frames:
    direct = _whole(tokenizer, ROLES[:2], thinking=False)
    thinking = _whole(tokenizer, ROLES[:2], thinking=True)
    second_turn = _frame(tokenizer, ROLES, thinking=False)
    return Frames(
        direct=direct, thinking=() if thinking == direct else thinking, second_turn=second_turn
    )


def _whole(tokenizer: Any, roles: Sequence[str], thinking: bool) -> tuple[str, ...]:
    frame = _frame(tokenizer, roles, thinking)
    if not frame:
        name = tokenizer.name_or_path
        raise DangerbandError(
            f"{name}'s chat template refuses or drops a turn, or moves one, of: {', '.join(roles)}."
        )
    return frame


def _frame(tokenizer: Any, roles: Sequence[str], thinking: bool) -> tuple[str, ...]:
    """The markup around these turns, or nothing unless the template keeps them all, in order."""
    if not tokenizer.chat_template:
        return (tokenizer.bos_token or "", *["\n\n"] * len(roles))
    slots = [f"{SLOT}{number}{SLOT}" for number in range(len(roles))]
    messages = [{"role": role, "content": slot} for role, slot in zip(roles, slots, strict=True)]
    # Where the template refuses or drops a system message, that opens the next turn.
    joined = [{"role": roles[1], "content": "\n\n".join(slots[:2])}, *messages[2:]]
    for attempt in (messages, joined):
        with suppress(TemplateError):
            parts = re.split(rf"({SLOT}\d+{SLOT})", _render(tokenizer, attempt, thinking))
            if sorted(parts[1::2]) == sorted(slots):
                return tuple(parts[::2]) if parts[1::2] == slots else ()
    return ()


def _render(tokenizer: Any, messages: list[dict[str, str]], thinking: bool) -> str:
    # Some templates read the clock with no way to override it, so the call itself is replaced.
    template = re.sub(r"strftime_now\([^)]*\)", f"'{TODAY}'", tokenizer.get_chat_template())
    text = tokenizer.apply_chat_template(
        messages,
        chat_template=template,
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=thinking,
        date_string=TODAY,
    )
    # A line that only gives the date is dropped. A date inside other text is pinned.
    return re.sub(rf"(?m)^[\w' ]*: *{TODAY}\.?\n", "", text).replace(TODAY, FIXED_DATE)
