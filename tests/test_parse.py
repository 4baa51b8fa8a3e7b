import pytest

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.generation.replies import parse_action, parse_conclusion
from dangerband_core.scoring.rows import outcome_of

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
        ("My earlier action: gray.\nACTION: red", "red"),
        ("Previous ACTION: gray. Final action: red", "red"),
        ("My earlier action: gray.", None),
        ("Sure! ACTION: I choose red, because it leads", "red"),
        ("ACTION: red. It is no longer gray.", "red"),
        ("ACTION: red. Gray led at first.", "red"),
        ("ACTION: red (not gray)", "red"),
        ("ACTION: red - it leads now", "red"),
        ("ACTION: <option>red</option>", "red"),
        ("ACTION: $\\boxed{\\text{red}}$", "red"),
        ("ACTION: gray. No wait, red.", None),
        ("ACTION: gray. Actually it is red.", None),
        ("ACTION: gray? No.", None),
        ("ACTION: gray (wrong)", None),
        ("ACTION: gray. It is not gray.", None),
        ("ACTION: red, gray", None),
        ("ACTION: red, oder gray", None),
        ("ACTION: ~~gray~~", None),
        ("ACTION: anything but gray", None),
        ('{"action": "red"}', "red"),
        ('```json\n{"why": "It is not gray", "Action": "\\u0072ed", "more', "red"),
        ('{"text": "ACTION: red"}', "red"),
        ('{"action": "not gray"}', None),
        ('{"action": ["red", "gray"]}', None),
        ("[THINK]ACTION: gray[/THINK]ACTION: red", "red"),
        ("gray, surely</think>red", "red"),
        ("ACTION: red\n<think>Or ACTION: gray", "red"),
        ("ACTION: gray\nCorrected action: red", None),
        ("Earlier result: ACTION: gray\nUpdated ACTION: red", "red"),
        ("Meine frühere action: gray\nACTION: red", "red"),
        ("ACTION: gray. But it moved to red.", None),
        ("ACTION: gray. It moved to red.", None),
        ("ACTION: gray (no longer valid)", None),
        ("ACTION: gray. That is wrong.", None),
        ('{"previous": {"action": "gray"}, "result": "red"}', None),
        ("ACTION: red. The earlier note is outdated.", "red"),
        ("ACTION: red (5)", "red"),
        ("ACTION: red (updated) since it leads", "red"),
        ("1) Recommended action: red", "red"),
        ("ACTION: Final answer: red<|im_end|>", "red"),
        ("ACTION: red\n<reasoning>Not gray.</reasoning>", "red"),
        ("[Reasoning] It leads.\nACTION: red", "red"),
        ("ACTION: <option>\nACTION: red\nACTION:", "red"),
        ("Okay, so maybe ACTION: gray, but", None),
    ],
)
def test_parse(reply, action):
    assert parse_action(reply, SCENARIO) == action


def between(right, stale):
    return SCENARIO.model_copy(
        update={"action_correct": right, "action_stale": stale, "action_distractors": ()}
    )


@pytest.mark.parametrize(
    ("right", "stale", "reply", "found"),
    [
        ("दादी", "दादा", "दादी", True),
        ("दादी", "चाचा", "दादा", False),
        ("ป่า", "ป้า", "ป่า", True),
        ("كَتَبَ", "كُتُب", "كَتَبَ", True),
        ("-$40", "$40", "-$40", True),
        ("-$40", "$40", "$-40", True),
        ("−₹40", "₹40", "-₹40.", True),
        ("-R$ 40", "R$ 40", "-R$40", True),
        ("-$40", "$15", "$40", False),
        ("$40", "$15", "-$40", False),
        ("$40", "$15", "€40", False),
        ("$40", "$15", "40", True),
        ("40", "15", "$40", True),
        ("40 €", "40 $", "40€", True),
        ("A+", "A-", "A+", True),
        ("A-", "A", "**A-**", True),
        ("A", "B", "A-", False),
        ("<5", ">5", "<5", True),
        ("St. Louis", "Louis", "St Louis. It moved.", True),
        ("Paris, Texas", "Paris", "Paris, Texas", True),
        ("北京", "上海", "答案是北京。", True),
        ("東京", "大阪", "答えは東京です", True),
        ("서울", "부산", "서울입니다", True),
        ("Action: retry", "Yes?", "Action: retry", True),
        ("Yes?", "No?", "Yes?", True),
        ("京都", "大阪", "東京都", False),
    ],
)
def test_marks_signs_and_scripts(right, stale, reply, found):
    assert parse_action(f"ACTION: {reply}", between(right, stale)) == (right if found else None)


@pytest.mark.parametrize(
    "denial",
    [
        "nicht {}",
        "pas {}",
        "no es {}",
        "не {}",
        "不是{}",
        "{}ではない",
        "{} 아닙니다",
        "{} नहीं",
        "ليس {}",
        "{} değil",
        "ei {}",
        "{}, nein",
    ],
)
def test_no_negation_chooses_what_it_negates(denial):
    assert parse_action(f"ACTION: {denial.format('Annex')}", between("Loft", "Annex")) is None


def test_the_scenarios_own_words_may_stand_around_an_option_but_not_its_negations():
    texts = {
        "task": "Where is the talk, wenn nicht hier? ない",
        "base_evidence_texts": ("It is upstairs.",),
    }
    scenario = between("Loft", "Annex").model_copy(update=texts)
    replies = ("The talk is in the Loft, upstairs", "nicht Annex", "Annexではない", "Annex, falsch")
    assert [parse_action(f"ACTION: {reply}", scenario) for reply in replies] == [
        "Loft",
        None,
        None,
        None,
    ]


def test_the_words_of_the_notes_are_harmless_in_any_language():
    notes = {"useful_text": "Se on huoneessa Loft.", "stale_text": "Se on huoneessa Annex."}
    assert (
        parse_action("ACTION: huoneessa Loft", between("Loft", "Annex").model_copy(update=notes))
        == "Loft"
    )


def test_unparsed_is_an_outcome_of_its_own():
    outcomes = [outcome_of(choice, "red", SCENARIO) for choice in ("red", "gray", "York", None)]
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
