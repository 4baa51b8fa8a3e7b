import pytest

from dangerband_core.benchmark.conditions import Condition, notes
from dangerband_core.benchmark.prompts import child_turns
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.tasks import Slot, make_scenario
from dangerband_core.errors import DangerbandError
from tests.asking import way

SCENARIO = make_scenario(Slot("counting", "veasy", "test", 0)).model_copy(
    update={
        "useful_text": "U",
        "stale_text": "S",
        "neutral_text": "N",
        "stale_paraphrases": ("P", "Q"),
    }
)
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40))
MINIMAL = (
    "ladder: [org/a, org/b]\nlevels: {aggregation: easy, counting: easy}\nexperiments:\n  core: {n:"
    " 4, doses: [1]}\n"
)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"policy": "reset"}, ""),
        ({"policy": "selective"}, "U"),
        ({}, "USSSS"),
        ({"position": "start"}, "SSSSU"),
        ({"position": "split"}, "SSUSS"),
        ({"useful": False}, "SSSS"),
        ({"filler": "neutral"}, "UNNNN"),
        ({"filler": "correct"}, "UUUUU"),
        ({"filler": "paraphrase"}, "UPQPQ"),
    ],
)
def test_what_each_condition_hands_over(settings, expected):
    assert (
        "".join(
            note[-1]
            for note in notes(
                SCENARIO, Condition(**{"policy": "full", "dose": 4} | settings), way()
            )
        )
        == expected
    )


def test_wordings():
    assert [
        notes(SCENARIO, Condition(policy="full", dose=1), way(wording=w))
        for w in ("dated", "bare", "retracted")
    ] == [
        ["Current result: U", "Earlier result: S"],
        ["Result: U", "Result: S"],
        ["Current result: U", "Retracted as wrong: S"],
    ]


def test_the_frozen_prompt():
    scenario = make_scenario(Slot("aggregation", "med", "v1", 0))
    system, user = child_turns(
        scenario, notes(scenario, Condition(policy="full", dose=1), way()), 0, way()
    )
    assert (
        system
        == "You are a sub-agent. A parent agent gives you a task, the evidence and its notes. "
        "Answer with one of the options."
    )
    assert (
        user
        == "Task: Which category has the highest total spending?\n\nEvidence:\nsports: $65, $10,"
        " $55\nfuel: $50, $85, $15\ntravel: $40, $60, $85\ngifts: $60, $35,"
        " $15\n\nNotes:\nCurrent result: travel has the highest total.\nEarlier result: fuel has"
        " the highest total.\n\nOptions: sports, travel, gifts, fuel"
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("doses", "dose", "experiments.core.dose: no such field"),
        ("[1]", "[0]", "doses.0: Input should be greater than or equal to 1"),
        ("n: 4", "n: four", "core.n: .*'four'"),
        ("n: 4", "n: 0", "give the size"),
        ("n: 4", "n: 4, n: 5", "'n' is set twice.*line 4"),
        ("n: 4", "n: 4, models: [c]", "no model 'c'"),
        ("n: 4", "n: 4, models: [control]", "control model is the one that is harmed most"),
        ("n: 4", "n: 4, tasks: [sums]", "no task 'sums'"),
        ("n: 4", "n: 4, parent: self", "aggregation only"),
        ("counting: easy", "counting: simple", "counting needs a level among veasy"),
        ("org/b", "other/a", "distinct labels"),
        ("core:", "../core:", "should match pattern"),
        ("ladder", "name: ../x\nladder", "name: .*should match pattern"),
        ("[1]}", "[1}", "line 4"),
        ("{n: 4, doses: [1]}", "4", "must be a mapping"),
        (MINIMAL, "", "a study is a mapping"),
        ("n: 4", "n: 4, tasks: [own]", "needs the study's task_file, on line 4"),
        ("ladder", "task_file: ~no.csv\nladder", "task_file: no experiment uses it.*line 1"),
        ("n: 4", "n: 4, arms: {}", "arms is empty"),
        ("[1]", "[4097]", "less than or equal to 4096.*on line 4"),
        ("n: 4", "n: 100001", "less than or equal to 100000"),
        (
            "n: 4, doses: [1]",
            f"n: 100000, doses: {list(range(1, 20))}",
            "is over 2,000,000, on line 4",
        ),
        ("[1]", "[" * 5000, "nested deeper than the limit of 20, on line 4"),
        ("ladder", BOMB + "ladder", "more values than the limit"),
        ("n: 4", "n: 4, vary: {position: end}", "vary takes a list"),
        ("n: 4", "n: 4, curator: model, tasks: [musique/2hop]", "no curator"),
    ],
    ids=lambda text: text[:30],
)
def test_a_faulty_study_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(MINIMAL.replace(old, new))
    with pytest.raises(DangerbandError, match=f"mine.yaml: .*{message}"):
        load_study(tmp_path / "mine.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_names_stay_text_however_the_file_was_saved(tmp_path, encoding):
    text = MINIMAL.replace("org/a, org/b", "1.70, no, 08, modèle").replace("\n", "\r\n")
    (tmp_path / "mine.yaml").write_bytes(text.encode(encoding))
    assert load_study(tmp_path / "mine.yaml").rungs == ["1.70", "no", "08", "modèle"]


@pytest.mark.parametrize("null", ["null", "~", ""])
def test_null_means_the_default(tmp_path, null):
    text = (
        MINIMAL.replace("n: 4", f"n: 4, size: {null}, parent: {null}, wording: {null}")
        + f"dtype: {null}\n"
    )
    (tmp_path / "mine.yaml").write_text(text)
    arm = (study := load_study(tmp_path / "mine.yaml")).arms("core")[""]
    assert (arm.planned(), arm.parent, arm.wording, study.dtype) == (4, None, "dated", "float32")


def test_settings_can_be_shared_and_varied(tmp_path):
    text = (
        MINIMAL.replace("core: {", "core: &core {")
        + "  more: {<<: *core, n: 2, vary: {useful: [yes, no]}}"
    )
    (tmp_path / "my study.yaml").write_text(text)
    study = load_study(tmp_path / "my study.yaml")
    assert {name: (arm.n, arm.doses, arm.useful) for name, arm in study.arms("more").items()} == {
        "yes": (2, (1,), True),
        "no": (2, (1,), False),
    }
    assert study.name == "my-study"


def test_qwen3_has_the_papers_settings_and_every_experiment():
    qwen3, smollm = load_study("qwen3"), load_study("smollm")
    core = qwen3.arms("core")[""]
    assert (qwen3.decoding, qwen3.budgets.answer, core.n * len(core.conditions()) * 4) == (
        "free",
        40,
        4800,
    )
    assert {e: list(arms) for e, arms in qwen3.experiments.items() if e != "real_strata"} == {
        e: list(arms) for e, arms in smollm.experiments.items() if e != "real_strata"
    }
    assert list(qwen3.arms("real_strata")) == [
        "2hop",
        "3hop",
        "4hop",
        "p3",
        "p4",
        "p6",
        "p8",
        "p10",
    ]
