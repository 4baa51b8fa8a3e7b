"""Models of known habits, for the server on loopback. They can read any drawn way of counting.

Each takes the user's turn, and returns a reply that the parser reads in every format.
"""

import re
from collections import Counter

from dangerband_core.benchmark.aggregation import CATEGORIES
from dangerband_core.benchmark.counting import COLORS

REFUSAL = {"message": {"content": None}, "finish_reason": "content_filter"}


def _ranking(text):
    """The options of a counting or an aggregation prompt, the right one first."""
    log = re.search(r"Log: ([a-z, ]+)", text)
    if log:
        return [color for color, _ in Counter(log[1].split(", ")).most_common()]
    lines = re.findall(r"([a-z]+): (\$[\d$, ]+)", text)
    totals = {name: sum(map(int, re.findall(r"\d+", amounts))) for name, amounts in lines}
    return sorted(totals, key=totals.get, reverse=True)


def noted(text):
    """The option that each note names, in order."""
    names = "|".join((*COLORS, *CATEGORIES))
    mentions = (re.findall(rf"\b({names})\b(?!: \$)", line) for line in text.lower().split("\n"))
    return [named[0] for named in mentions if len(named) == 1]


def saying(choose):
    return lambda text: f"ACTION: {choose(text)}" if _ranking(text) else "Hello"


def is_hard(text):
    """True of about every third scenario, under every condition."""
    return sum(map(ord, "".join(_ranking(text)[:2]))) % 3 == 0


solves = saying(lambda text: _ranking(text)[0])
always_wrong = saying(lambda text: _ranking(text)[-1])
follows_the_majority = saying(
    lambda text: Counter(noted(text) or _ranking(text)).most_common()[0][0]
)
follows_the_first_note = saying(lambda text: (noted(text) or _ranking(text))[0])


def needs_a_note(text):
    """Alone it misses the hard scenarios. With any note it misses none."""
    return always_wrong(text) if is_hard(text) and not noted(text) else solves(text)


def leans_on_notes(text):
    """Alone it misses the hard scenarios, and otherwise it follows most notes."""
    return follows_the_majority(text) if noted(text) else needs_a_note(text)
