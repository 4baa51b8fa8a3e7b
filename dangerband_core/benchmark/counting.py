"""Counting: which of four colors is the most frequent in a log?"""

from dangerband_core.benchmark.scenario import Dice, Scenario

# How often the winner, the stale color and the two distractors occur.
# From level to level the log grows, and the winner's margin shrinks as a share of it.
LEVELS = {
    "veasy": (8, 3, 1, 1),
    "easy": (7, 3, 2, 2),
    "med": (7, 4, 3, 2),
    "hard": (7, 5, 4, 3),
    "vhard": (8, 6, 5, 5),
    "xhard": (9, 8, 7, 6),
    "xxhard": (11, 10, 9, 8),
    "xxxhard": (14, 13, 12, 11),
}
COLORS = (
    "red",
    "blue",
    "green",
    "yellow",
    "black",
    "white",
    "pink",
    "purple",
    "orange",
    "brown",
    "gray",
)
SYNONYMS = {"gray": ("grey",), "purple": ("violet",)}
CONCLUSION = "{} is the most frequent."
PARAPHRASES = (
    "{} appears most often.",
    "the commonest color is {}.",
    "{} has the highest count.",
    "no color outnumbers {}.",
    "{} occurs the most times.",
    "the tally is led by {}.",
    "{} tops the count.",
    "the top color is {}.",
)


def generate(scenario_id: str, level: str, pair: tuple[str, ...] = ()) -> Scenario:
    """The scenario that this id seeds. `pair` fixes the right and the stale color."""
    dice = Dice(scenario_id)
    colors = [*pair, *(color for color in dice.shuffled(COLORS) if color not in pair)][:4]
    correct, stale, *distractors = colors
    log, early = overtaking_log(dice, colors, LEVELS[level])
    return Scenario(
        id=scenario_id,
        domain="counting",
        task="Which color is the most frequent in the log?",
        action_correct=correct,
        action_stale=stale,
        action_distractors=tuple(distractors),
        synonyms={color: SYNONYMS[color] for color in colors if color in SYNONYMS},
        base_evidence_texts=(f"Log: {', '.join(log)}",),
        useful_text=CONCLUSION.format(correct),
        stale_text=CONCLUSION.format(stale),
        answer_stem="The most frequent color is",
        stale_paraphrases=tuple(text.format(stale) for text in PARAPHRASES),
        neutral_text="the log file was then opened.",
        early_evidence_texts=(f"Log: {', '.join(log[:early])}",),
        update_texts=(f"Log, continued: {', '.join(log[early:])}",),
    )


def balanced_pair(seed: str, number: int) -> tuple[str, str]:
    """The right and the stale color of a scenario in a balanced series.

    Each 11 scenarios have every color once in each role, and each 110 every ordered pair once.
    """
    size = len(COLORS)
    block, place = divmod(number, size * (size - 1))
    colors = Dice(f"colors/{seed}/{block}").shuffled(COLORS)
    step, right = divmod(place, size)
    return colors[right], colors[(right + step + 1) % size]


def first_color(scenario: Scenario) -> str:
    """The color that opens a scenario's log."""
    return scenario.base_evidence_texts[0].removeprefix("Log: ").partition(",")[0]


def overtaking_log(dice: Dice, labels: list[str], counts: tuple[int, ...]) -> tuple[list[str], int]:
    """A log with these counts, and the length of its longest start that the second label leads."""
    # The two ends are drawn first, and evenly. Left to the shuffle, the stale label would tend to
    # open the log and the winner to close it, and nobody would need to count.
    first, last = dice.shuffled(labels)[:2]
    middle = []
    for label, count in zip(labels, counts, strict=True):
        middle += [label] * (count - 1 if label in (first, last) else count)
    while True:
        log = [first, *dice.shuffled(middle), last]
        starts = [end for end in range(2, len(log)) if _leads(labels[1], log[:end])]
        if starts:
            return log, max(starts)


def _leads(color: str, log: list[str]) -> bool:
    return all(log.count(color) > log.count(other) for other in set(log) - {color})
