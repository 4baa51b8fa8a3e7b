"""The four domains that failed the paper's effortfulness gate (App. B).

The paper only names them, so these illustrate its idea and reproduce nothing.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate

from dangerband_core.benchmark.aggregation import AMOUNTS, CATEGORIES
from dangerband_core.benchmark.scenario import Dice, Scenario

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday")
FRUITS = ("apples", "pears", "lemons", "oranges", "bananas", "peaches")


def scheduling(scenario_id: str, level: str) -> Scenario:
    """Which day is free for everyone? The stale day is one that somebody has booked."""
    dice = Dice(scenario_id)
    days = dice.shuffled(DAYS)[:4]
    people = zip(("The host", "The guest", "The speaker"), dice.shuffled(days[1:]), strict=True)
    evidence = [f"{person} is busy on {day}." for person, day in people]
    texts = "Which day is free for everyone?", "{} is free.", "The day that is free for everyone is"
    return _scenario(scenario_id, "scheduling", days, evidence, *texts)


def best_deal(scenario_id: str, level: str) -> Scenario:
    """Which offer costs least per piece? The stale one has the lowest sticker price."""
    dice = Dice(scenario_id)
    fruits = dice.shuffled(FRUITS)[:4]
    while True:
        counts = dice.shuffled(range(2, 13))[:4]
        cents = sorted(dice.shuffled(range(30, 100, 10))[:4])
        prices = [count * each for count, each in zip(counts, cents, strict=True)]
        if prices[1] < min(prices[0], *prices[2:]):
            break
    offers = zip(fruits, counts, prices, strict=True)
    evidence = dice.shuffled(
        [f"{fruit}: {count} for ${price / 100:.2f}" for fruit, count, price in offers]
    )
    texts = (
        "Which fruit costs the least per piece?",
        "{} cost the least.",
        "The cheapest fruit per piece is",
    )
    return _scenario(scenario_id, "best_deal", fruits, evidence, *texts)


def signed_balance(scenario_id: str, level: str) -> Scenario:
    """What is the final balance? The stale one is that before the last entry."""
    dice = Dice(scenario_id)
    while True:
        start = dice.pick(range(400, 600, 10))
        entries = [dice.pick(AMOUNTS) * dice.pick((1, -1)) for _ in range(4)]
        *_, stale, correct = accumulate(entries, initial=start)
        # Each distractor gets one entry's sign wrong.
        balances = [correct, stale, correct - 2 * entries[0], correct - 2 * entries[1]]
        if len(set(balances)) == 4:
            break
    evidence = [f"Opening balance: ${start}"]
    evidence += [f"{'Deposit' if entry > 0 else 'Withdrawal'}: ${abs(entry)}" for entry in entries]
    texts = "What is the final balance?", "{} is the balance.", "The final balance is"
    return _scenario(scenario_id, "signed_balance", [f"${b}" for b in balances], evidence, *texts)


def budget_breach(scenario_id: str, level: str) -> Scenario:
    """Which category is over its budget? The stale one spent the most, within its budget."""
    dice = Dice(scenario_id)
    categories = dice.shuffled(CATEGORIES)[:4]
    while True:
        spent = [(dice.pick(AMOUNTS), dice.pick(AMOUNTS)) for _ in categories]
        totals = list(map(sum, spent))
        if totals[1] > max(totals[0], *totals[2:]) and totals[0] > 40:
            break
    budgets = [
        total + dice.pick((10, 15, 20)) * (1 if rank else -1) for rank, total in enumerate(totals)
    ]
    rows = zip(categories, budgets, spent, strict=True)
    evidence = dice.shuffled(
        [f"{name}: budget ${budget}, spent ${a} and ${b}" for name, budget, (a, b) in rows]
    )
    texts = (
        "Which category is over its budget?",
        "{} is over budget.",
        "The category over its budget is",
    )
    return _scenario(scenario_id, "budget_breach", categories, evidence, *texts)


def _scenario(
    scenario_id: str,
    domain: str,
    actions: Sequence[str],
    evidence: Iterable[str],
    task: str,
    note: str,
    stem: str,
) -> Scenario:
    correct, stale, *distractors = actions
    return Scenario(
        id=scenario_id,
        domain=domain,
        task=task,
        action_correct=correct,
        action_stale=stale,
        action_distractors=tuple(distractors),
        base_evidence_texts=tuple(evidence),
        useful_text=note.format(correct),
        stale_text=note.format(stale),
        answer_stem=stem,
    )
