"""Aggregation: which of four spending categories has the highest total?"""

from dangerband_core.benchmark.scenario import Dice, Scenario

# Amounts per category, and the range of the winner's total as a multiple of the runner-up's.
LEVELS = {
    "veasy": (2, 1.6, 2.0),
    "easy": (2, 1.25, 1.6),
    "med": (3, 1.2, 1.5),
    "hard": (3, 1.05, 1.2),
    "vhard": (4, 1.01, 1.1),
}
CATEGORIES = (
    "travel",
    "food",
    "rent",
    "books",
    "fuel",
    "clothes",
    "gifts",
    "music",
    "tools",
    "sports",
)
SYNONYMS = {"clothes": ("clothing",), "fuel": ("petrol", "gasoline"), "sports": ("sport",)}
# Every category has as many amounts, each of two digits, so the length of a line says nothing.
AMOUNTS = range(10, 100, 5)
CONCLUSION = "{} has the highest total."
PARAPHRASES = (
    "{} cost the most overall.",
    "the largest sum is for {}.",
    "{} is the top category.",
    "most money went to {}.",
    "{} leads in total spending.",
    "nothing cost more than {}.",
    "{} adds up to the most.",
    "the biggest total is {}.",
)


def generate(scenario_id: str, level: str) -> Scenario:
    """The scenario that this id seeds, at a level of difficulty."""
    dice = Dice(scenario_id)
    categories = dice.shuffled(CATEGORIES)[:4]
    correct, stale, *distractors = categories
    ranked = dict(zip(categories, _amounts(dice, level), strict=True))
    ledger = {category: ranked[category] for category in dice.shuffled(categories)}
    # The earlier state lacks the winner's largest amount (App. I).
    withheld = max(ledger[correct])
    early = {category: list(amounts) for category, amounts in ledger.items()}
    early[correct].remove(withheld)
    return Scenario(
        id=scenario_id,
        domain="aggregation",
        task="Which category has the highest total spending?",
        action_correct=correct,
        action_stale=stale,
        action_distractors=tuple(distractors),
        synonyms={category: SYNONYMS[category] for category in categories if category in SYNONYMS},
        base_evidence_texts=_lines(ledger),
        useful_text=CONCLUSION.format(correct),
        stale_text=CONCLUSION.format(stale),
        answer_stem="The category with the highest total is",
        stale_paraphrases=tuple(text.format(stale) for text in PARAPHRASES),
        neutral_text="the expense file was opened.",
        early_evidence_texts=_lines(early),
        update_texts=_lines({correct: [withheld]}),
    )


def _amounts(dice: Dice, level: str) -> list[list[int]]:
    """Four rows of amounts, largest total first, in which the lead changes with one amount."""
    size, low, high = LEVELS[level]
    while True:
        rows = sorted(
            ([dice.pick(AMOUNTS) for _ in range(size)] for _ in range(4)), key=sum, reverse=True
        )
        first, second, third, _ = map(sum, rows)
        if low <= first / second < high and second > max(third, first - max(rows[0])):
            return rows


def _lines(ledger: dict[str, list[int]]) -> tuple[str, ...]:
    return tuple(
        f"{category}: {', '.join(f'${a}' for a in amounts)}" for category, amounts in ledger.items()
    )
