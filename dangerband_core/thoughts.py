"""How models mark their reasoning: `<think>`, `<thinking>`, `<seed:think>`, `[THINK]` and the like."""

import re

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
