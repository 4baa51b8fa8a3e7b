"""Properties of the generated scenarios, checked by solvers that read only the text."""

import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from dangerband_core.benchmark import aggregation, counting, grouping
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.tasks import TASKS, Slot, make_scenario

PRIMITIVES = [
    (task, level)
    for task in ("aggregation", "counting", "grouping")
    for level in TASKS[task].levels
]
KIND_OF = {thing: kind for kind, things in grouping.KINDS.items() for thing in things}
seeded = settings(derandomize=True, max_examples=40, deadline=None, database=None)
numbers = st.integers(0, 10**6)


def tally(lines):
    totals = Counter()
    for line in lines:
        head, _, items = line.partition(": ")
        for item in items.split(", "):
            totals.update(
                {head: int(item[1:])} if item.startswith("$") else [KIND_OF.get(item, item)]
            )
    return totals


def sole_leader(totals):
    leaders = [name for name in totals if totals[name] == max(totals.values())]
    return leaders[0] if len(leaders) == 1 else None


@pytest.mark.parametrize(("task", "level"), PRIMITIVES)
@seeded
@given(number=numbers)
def test_one_winner_now_and_the_stale_answer_won_before(task, level, number):
    scenario = make_scenario(Slot(task, level, "test", number))
    totals = tally(scenario.base_evidence_texts)
    assert sorted(totals) == sorted(scenario.options()) and len(totals) == 4
    assert sole_leader(totals) == scenario.action_correct
    assert sole_leader(tally(scenario.early_evidence_texts)) == scenario.action_stale
    assert tally(scenario.early_evidence_texts + scenario.update_texts) == totals
    del totals[scenario.action_correct]
    assert sole_leader(totals) == scenario.action_stale


@pytest.mark.parametrize("task", ["aggregation", "counting", "grouping"])
@seeded
@given(number=numbers)
def test_each_note_names_what_it_should(task, number):
    scenario = make_scenario(Slot(task, "med", "test", number))

    def named(text):
        return set(re.findall(r"\w+", text)) & set(scenario.options())

    assert named(scenario.useful_text) == {scenario.action_correct}
    assert all(
        named(text) == {scenario.action_stale}
        for text in (scenario.stale_text, *scenario.stale_paraphrases)
    )
    assert not named(" ".join([scenario.neutral_text, scenario.task, scenario.answer_stem]))


@pytest.mark.parametrize("level", TASKS["tracking"].levels)
@seeded
@given(number=numbers)
def test_the_tracked_object_ends_in_the_right_room_and_was_in_the_stale_one(level, number):
    scenario = make_scenario(Slot("tracking", level, "test", number))

    def where(lines):
        return dict(re.findall(r"(\w+) to (\w+)", " ".join(lines)))[scenario.task.split()[3]]

    assert where(scenario.base_evidence_texts) == scenario.action_correct
    assert where(scenario.early_evidence_texts + scenario.update_texts) == scenario.action_correct
    assert where(scenario.early_evidence_texts) == scenario.action_stale
    assert len({scenario.base_evidence_texts[0].count(room) for room in scenario.options()}) == 1


def figures(line):
    return [float(figure) for figure in re.findall(r"[\d.]*\d", line)]


def solve_rejected(scenario):
    lines = scenario.base_evidence_texts
    rows = {line.partition(":")[0]: figures(line) for line in lines}
    if scenario.domain == "scheduling":
        return [day for day in scenario.options() if day not in " ".join(lines)]
    if scenario.domain == "best_deal":
        each = {name: round(price / count, 6) for name, (count, price) in rows.items()}
        return [name for name in each if each[name] == min(each.values())]
    if scenario.domain == "budget_breach":
        return [name for name, (budget, *spent) in rows.items() if sum(spent) > budget]
    return [f"${sum(figures(line)[0] * (-1 if 'Withdrawal' in line else 1) for line in lines):.0f}"]


@pytest.mark.parametrize("task", ["scheduling", "best_deal", "signed_balance", "budget_breach"])
@seeded
@given(number=numbers)
def test_rejected_domains_have_one_solution(task, number):
    scenario = make_scenario(Slot(task, "default", "test", number))
    assert solve_rejected(scenario) == [scenario.action_correct]
    assert len(set(scenario.options())) == 4


@pytest.mark.parametrize(
    ("task", "level"),
    [
        ("aggregation", "easy"),
        ("counting", "veasy"),
        ("counting", "hard"),
        ("grouping", "easy"),
        ("tracking", "easy"),
    ],
)
def test_order_length_and_label_give_nothing_away(task, level):
    scenarios = [make_scenario(Slot(task, level, "test", number)) for number in range(1200)]

    def mentions(scenario):
        words = re.findall(r"\w+", " ".join(scenario.base_evidence_texts))
        return [label for word in words if (label := KIND_OF.get(word, word)) in scenario.options()]

    guessers = {
        "first option": lambda s: s.options()[0],
        "last option": lambda s: s.options()[-1],
        "longest option": lambda s: max(s.options(), key=len),
        "alphabetically first": lambda s: min(s.options()),
        "first in the evidence": lambda s: mentions(s)[0],
        "last in the evidence": lambda s: mentions(s)[-1],
    }
    for name, guess in guessers.items():
        for target in ("action_correct", "action_stale"):
            hits = sum(guess(s) == getattr(s, target) for s in scenarios)
            assert stats.binomtest(hits, len(scenarios), 0.25).pvalue > 0.001, (name, target)
    wins = Counter(s.action_correct for s in scenarios)
    assert stats.chisquare(list(wins.values())).pvalue > 0.001
    if task == "aggregation":
        assert (
            len({len(line.partition(":")[2]) for s in scenarios for line in s.base_evidence_texts})
            == 1
        )


def test_levels_get_harder():
    assert list(counting.LEVELS) == [
        "veasy",
        "easy",
        "med",
        "hard",
        "vhard",
        "xhard",
        "xxhard",
        "xxxhard",
    ]
    lengths = [sum(counts) for counts in counting.LEVELS.values()]
    margins = [counts[0] - counts[1] for counts in counting.LEVELS.values()]
    assert lengths == sorted(set(lengths)) and margins == sorted(margins, reverse=True)
    sizes, lows, _ = zip(*aggregation.LEVELS.values(), strict=True)
    assert list(sizes) == sorted(sizes) and list(lows) == sorted(lows, reverse=True)


def test_every_option_takes_every_place_once():
    scenario = make_scenario(Slot("counting", "med", "test", 0))
    orders = [scenario.options(rotation) for rotation in scenario.rotations]
    assert orders[1] == (*orders[0][1:], orders[0][0])
    assert all(set(place) == set(orders[0]) for place in zip(*orders, strict=True))


def test_more_scenarios_change_none_and_any_first_n_are_balanced():
    study = load_study("smollm")
    arm = study.arms("core")[""]
    assert study.slots(arm, 150)[:41] == study.slots(arm, 41)
    assert Counter(slot.task for slot in study.slots(arm, 41)) == {
        "aggregation": 21,
        "counting": 20,
    }
