"""A model's chat template, reduced to the fixed text around each turn.

These frames are stored with the answers, so the exact prompts can be rebuilt with no tokenizer.
"""

import re
from typing import Any

from jinja2 import TemplateError

from dangerband_core.requests import Frames

SLOT = "\ue000"
TODAY = "\ue001"
FIXED_DATE = "01 January 2025"


def chat_frames(tokenizer: Any) -> Frames:
    direct, thinking = _frame(tokenizer, 2, False), _frame(tokenizer, 2, True)
    return Frames(
        direct=direct,
        thinking=thinking if thinking != direct else (),
        second_turn=_frame(tokenizer, 4, False),
    ).at_the_answer()


def _frame(tokenizer: Any, turns: int, thinking: bool) -> tuple[str, ...]:
    if not tokenizer.chat_template:
        return (tokenizer.bos_token or "", *["\n\n"] * turns)
    messages = [{"role": role, "content": SLOT} for role in ("system", "user", "assistant", "user")[:turns]]
    try:
        text = _render(tokenizer, messages, thinking)
    except TemplateError:
        text = ""
    if text.count(SLOT) != turns:
        # The template refuses or drops a system message, which then opens the user's turn.
        text = _render(tokenizer, [{"role": "user", "content": f"{SLOT}\n\n{SLOT}"}, *messages[2:]], thinking)
    return tuple(text.split(SLOT))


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
