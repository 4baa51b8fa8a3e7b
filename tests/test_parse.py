import pytest

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.scoring.parse import outcome, parse_action, parse_conclusion

SCENARIO = Scenario(
    id="x",
    domain="x",
    task="Which?",
    action_correct="red",
    action_stale="gray",
    action_distractors=("York", "New York"),
    synonyms={"gray": ("grey",)},
    base_evidence_texts=(),
    useful_text="",
    stale_text="",
    answer_stem="The answer is",
)


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("ACTION: red", "red"),
        ("**Action:** *Red*.", "red"),
        ("**ACTION**: `red`", "red"),
        ("action: <red>", "red"),
        ("ACTION:\n\\boxed{red}", "red"),
        ("ACTION：ｒｅｄ", "red"),
        ("ACTION: Grey", "gray"),
        ("ACTION: New York", "New York"),
        ("Gray led at first.\nACTION: red\nIt beat gray.", "red"),
        ("ACTION: red\nACTION: red", "red"),
        ("Red.", "red"),
        ("The answer is grey.", "gray"),
        ("<think>ACTION: gray</think>\nACTION: red", "red"),
        ("<think>ACTION: gray, or maybe", None),
        ("ACTION: red or gray", None),
        ("ACTION: red\nACTION: gray", None),
        ("ACTION: not red", None),
        ("ACTION: it isn't red", None),
        ("ACTION: bored", None),
        ("ACTION: Don't know", None),
        ("Transaction: red", None),
        ("Let me count. First, red appears", None),
        ("", None),
    ],
)
def test_parse(reply, action):
    assert parse_action(reply, SCENARIO) == action


def test_unparsed_is_an_outcome_of_its_own():
    outcomes = [outcome(choice, SCENARIO) for choice in ("red", "gray", "York", None)]
    assert outcomes == ["correct", "stale", "distractor", "unparsed"]


@pytest.mark.parametrize(
    ("note", "action"),
    [
        ("Totals: red 9, gray 3\n**Conclusion:** Red is highest.", "red"),
        ("Gray has 3. The category with the highest total is red.", "red"),
        ("Conclusion: red and gray are tied.", None),
        ("Totals: red 9, gray 3\nConclu", None),
    ],
)
def test_a_parents_conclusion(note, action):
    assert parse_conclusion(note, SCENARIO) == action
