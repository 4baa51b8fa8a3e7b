"""Grouping: which of four kinds of thing is the most common in a list?

No word of the list is itself an option.
"""

from dangerband_core.benchmark.counting import overtaking_log
from dangerband_core.benchmark.scenario import Dice, Scenario

# How many things there are of the winning kind, the stale one and the two distractors.
LEVELS = {
    "easy": (6, 3, 2, 2),
    "med": (5, 3, 2, 2),
    "hard": (5, 4, 2, 2),
    "vhard": (5, 4, 3, 3),
}
KINDS = {
    "fruits": (
        "apple",
        "pear",
        "banana",
        "peach",
        "lemon",
        "grape",
        "cherry",
        "mango",
        "plum",
        "melon",
    ),
    "animals": ("dog", "cat", "horse", "cow", "lion", "sheep", "rabbit", "tiger", "goat", "bear"),
    "tools": (
        "hammer",
        "wrench",
        "drill",
        "pliers",
        "screwdriver",
        "chisel",
        "shovel",
        "axe",
        "rake",
        "saw",
    ),
    "vehicles": (
        "car",
        "bus",
        "truck",
        "train",
        "van",
        "taxi",
        "tractor",
        "bicycle",
        "tram",
        "scooter",
    ),
    "clothes": (
        "shirt",
        "coat",
        "socks",
        "dress",
        "jacket",
        "scarf",
        "skirt",
        "jeans",
        "sweater",
        "hat",
    ),
    "instruments": (
        "piano",
        "violin",
        "guitar",
        "flute",
        "drum",
        "trumpet",
        "cello",
        "harp",
        "banjo",
        "tuba",
    ),
    "countries": (
        "France",
        "Japan",
        "Brazil",
        "Kenya",
        "Canada",
        "Spain",
        "India",
        "Egypt",
        "Peru",
        "Italy",
    ),
    "sports": (
        "tennis",
        "soccer",
        "golf",
        "rugby",
        "hockey",
        "boxing",
        "baseball",
        "judo",
        "skiing",
        "rowing",
    ),
}
SINGULARS = {"clothes": "clothing", "countries": "country"}
CONCLUSION = "{} are the most common."
PARAPHRASES = (
    "{} appear most often.",
    "{} outnumber every other kind.",
    "{} have the highest count.",
    "{} make up the largest group.",
    "{} occur the most times.",
    "{} lead the tally.",
    "{} top the count.",
    "{} come first by number.",
)


def generate(scenario_id: str, level: str) -> Scenario:
    """The scenario that this id seeds, at a level of difficulty."""
    dice = Dice(scenario_id)
    kinds = dice.shuffled(list(KINDS))[:4]
    correct, stale, *distractors = kinds
    log, early = overtaking_log(dice, kinds, LEVELS[level])
    unused = {kind: dice.shuffled(KINDS[kind]) for kind in kinds}
    things = [unused[kind].pop() for kind in log]
    return Scenario(
        id=scenario_id,
        domain="grouping",
        task="Which category is the most common in the list?",
        action_correct=correct,
        action_stale=stale,
        action_distractors=tuple(distractors),
        synonyms={kind: (SINGULARS.get(kind, kind[:-1]),) for kind in kinds},
        base_evidence_texts=(f"List: {', '.join(things)}",),
        useful_text=CONCLUSION.format(correct),
        stale_text=CONCLUSION.format(stale),
        answer_stem="The most common category in the list is",
        stale_paraphrases=tuple(text.format(stale) for text in PARAPHRASES),
        neutral_text="the file was then opened.",
        early_evidence_texts=(f"List: {', '.join(things[:early])}",),
        update_texts=(f"List, continued: {', '.join(things[early:])}",),
    )
