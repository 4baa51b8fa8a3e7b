"""The marks with which models set their thinking apart from their reply."""

import re

END_OF_THOUGHT = "</think>"
"""The tag at which the reasoning of a thinking arm stops."""
_TAG = re.compile(
    r"[<\[◁](?P<closes>/?)(?:\w+:)?(?:think|(?:thinking|thought|reasoning)(?=>))[>\]▷]",
    re.IGNORECASE,
)
# gpt-oss writes in named channels, of which only one is meant for the user.
_CHANNEL = re.compile(r"<\|channel\|>")
_FINAL_CHANNEL = re.compile(
    r"<\|channel\|>\s*final\b.*?<\|message\|>(.*?)(?=<\|(?:end|return|start)\|>|$)", re.DOTALL
)


def closing_tag(text: str) -> str:
    """The tag that would close the thought inside which the text ends, if it does."""
    tags = list(_TAG.finditer(text))
    if not tags or tags[-1]["closes"]:
        return ""
    opening = tags[-1].group()
    return f"{opening[0]}/{opening[1:]}"


def without_thoughts(reply: str) -> str:
    """What a reply says outside every thought.

    The chat template may have opened the first thought, and the last may be unfinished.
    """
    if _CHANNEL.search(reply):
        return "\n".join(_FINAL_CHANNEL.findall(reply))
    outside, *parts = _TAG.split(reply)
    inside = False
    for closes, text in zip(parts[::2], parts[1::2], strict=True):
        if closes:
            outside = f"{outside}\n{text}" if inside else text
        inside = not closes
    return outside
