"""Tracking: where is an object after a log of moves? The stale answer is where it was before its last."""

from itertools import cycle, islice, pairwise

from dangerband_core.benchmark.scenario import Dice, Scenario

# The moves in the log, and how many of them are the object's own.
LEVELS = {"easy": (8, 2), "med": (8, 3), "hard": (12, 3)}
ROOMS = ("kitchen", "garden", "office", "garage", "bedroom", "attic", "cellar", "library")
OBJECTS = ("key", "book", "lamp", "ball", "hat", "cup", "pen", "coin")


def generate(scenario_id: str, level: str) -> Scenario:
    dice, (length, own) = Dice(scenario_id), LEVELS[level]
    rooms = dice.shuffled(ROOMS)[:4]
    target, *others = objects = dice.shuffled(OBJECTS)[:3]
    # Every room is named equally often, and the right one is as likely as any to open or close the log.
    ends = dice.shuffled(range(4))[:2]
    while True:
        moved = dice.shuffled([*[target] * own, *islice(cycle(others), length - own)])
        log = list(zip(moved, dice.shuffled(rooms * (length // 4)), strict=True))
        paths = {name: [room for thing, room in log if thing == name] for name in objects}
        if all(a != b for path in paths.values() for a, b in pairwise(path)):
            correct, stale, *distractors = actions = list(dict.fromkeys([*paths[target][:-3:-1], *rooms]))
            if [actions.index(log[end][1]) for end in (0, -1)] == ends:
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
