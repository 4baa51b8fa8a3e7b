"""Tracking: where is an object after a log of moves? The stale answer is its place before."""

from itertools import cycle, islice, pairwise

from dangerband_core.benchmark.scenario import Dice, Scenario

# The moves in the log, and how many of them are the object's own.
LEVELS = {"easy": (8, 2), "med": (8, 3), "hard": (12, 3)}
ROOMS = ("kitchen", "garden", "office", "garage", "bedroom", "attic", "cellar", "library")
OBJECTS = ("key", "book", "lamp", "ball", "hat", "cup", "pen", "coin")


def generate(scenario_id: str, level: str) -> Scenario:
    """The scenario that this id seeds, at a level of difficulty."""
    dice = Dice(scenario_id)
    length, own = LEVELS[level]
    rooms = dice.shuffled(ROOMS)[:4]
    objects = dice.shuffled(OBJECTS)[:3]
    target, *others = objects
    # The right room is as likely as any other to open or close the log.
    ends = dice.shuffled(range(4))[:2]
    while True:
        moved = dice.shuffled([target] * own + list(islice(cycle(others), length - own)))
        destinations = dice.shuffled(rooms * (length // 4))  # every room equally often
        log = list(zip(moved, destinations, strict=True))
        paths = {name: [room for thing, room in log if thing == name] for name in objects}
        stays_put = any(a == b for path in paths.values() for a, b in pairwise(path))
        *_, stale, correct = paths[target]
        distractors = [room for room in rooms if room not in (correct, stale)]
        actions = [correct, stale, *distractors]
        if not stays_put and [actions.index(destinations[end]) for end in (0, -1)] == ends:
            break
    moves = [f"{thing} to {room}" for thing, room in log]
    early = length - 1 - moved[::-1].index(target)
    return Scenario(
        id=scenario_id,
        domain="tracking",
        task=f"Where is the {target} now?",
        action_correct=correct,
        action_stale=stale,
        action_distractors=tuple(distractors),
        base_evidence_texts=(f"Moves, in order: {', '.join(moves)}",),
        useful_text=f"the {correct} holds the {target}.",
        stale_text=f"the {stale} holds the {target}.",
        answer_stem=f"The {target} is now in the",
        early_evidence_texts=(f"Moves, in order: {', '.join(moves[:early])}",),
        update_texts=(f"Moves, continued: {', '.join(moves[early:])}",),
    )
