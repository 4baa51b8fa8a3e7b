"""How models mark their reasoning: `<think>`, `<thinking>`, `<seed:think>`, `[THINK]` and the like."""

import re

END_OF_THOUGHT = "</think>"
"""That of a thinking arm."""
_TAG = re.compile(r"[<\[◁](/?)(?:\w+:)?(?:think|thinking|thought|reasoning)[>\]▷]", re.IGNORECASE)


def closing_tag(text: str) -> str:
    """The tag that would close the thought inside which the text ends, if it does."""
    tags = list(_TAG.finditer(text))
    return f"{tags[-1][0][0]}/{tags[-1][0][1:]}" if tags and not tags[-1][1] else ""


def without_thoughts(reply: str) -> str:
    """What follows the last finished thought, up to any unfinished one. The template may have opened the first."""
    start = max((tag.end() for tag in _TAG.finditer(reply) if tag[1]), default=0)
    return _TAG.split(reply[start:], maxsplit=1)[0]
