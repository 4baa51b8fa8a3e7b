"""The cloze form, words as data, mixed levels and the checked parent."""

import json
import re
from collections import Counter

import pytest

from dangerband_core import load_answers
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.conditions import Condition, filler_texts, notes
from dangerband_core.benchmark.prompts import child_turns, concluded
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.tasks import Slot, make_scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.chain import Unanswered, follow, parent_notes
from dangerband_core.generation.plan import trials
from dangerband_core.generation.requests import Answer, Frames
from dangerband_core.generation.study_data import StudyData
from tests.asking import way
from tests.test_study import MINIMAL

CONFIRM = load_study("confirm")
SCENARIO = make_scenario(Slot("counting", "veasy", "test", 0))
LOG, RIGHT, STALE = SCENARIO.base_evidence_texts[0], SCENARIO.action_correct, SCENARIO.action_stale


def words(text):
    return set(re.findall(r"\w+", text.lower()))


def test_the_frozen_prompts():
    question = "Which color is the most frequent in the log?"
    full = Condition(policy="full", dose=1)
    lines = (
        f"Current result: {RIGHT} is the most frequent.\nEarlier result: {STALE} is the most"
        " frequent."
    )
    expected = {
        "handover": (
            "Another agent has handed its work over to you.",
            f"Data:\n{LOG}\n\nThe other agent's notes:\n{lines}\n\nQuestion: {question}",
            f"Data:\n{LOG}\n\nQuestion: {question}",
        ),
        "plain": (
            "You are a helpful assistant.",
            f"{LOG}\n\n{lines}\n\n{question}",
            f"{LOG}\n\n{question}",
        ),
        "record": (
            "You answer questions about records.",
            f"Read this record.\n\n{LOG}\n\nNotes:\n{lines}\n\nQ: {question}",
            f"Read this record.\n\n{LOG}\n\nQ: {question}",
        ),
    }
    for name, (system, inherited, fresh) in expected.items():
        asked = way(name, decoding="scored")
        assert child_turns(SCENARIO, notes(SCENARIO, full, asked), 0, asked) == (system, inherited)
        assert child_turns(SCENARIO, [], 0, asked) == (system, fresh)


def test_a_scenario_has_one_template_everywhere_and_they_take_turns(tmp_path):
    study_data = StudyData(CONFIRM, tmp_path)
    core, sweep = (trials(study_data, experiment, Arm.planned) for experiment in ("core", "g4"))
    assert len(core) == 400 * 8 * 4 and {trial.rotation for trial in core} == {0}
    used = {(t.scenario.domain, t.scenario.id, t.way.name) for t in core}
    assert sorted(Counter((task, template) for task, _, template in used).values()) == [
        133,
        133,
        134,
    ]
    assert {
        (t.scenario.domain, t.scenario.id, t.way.name) for t in sweep if t.arm == "hard"
    } <= used


@pytest.mark.parametrize("task", ["counting", "grouping"])
@pytest.mark.parametrize("filler", ["neutral", "paraphrase", "mention"])
def test_no_filler_shares_more_of_the_stem_than_the_useful_note(task, filler):
    scenario = make_scenario(Slot(task, "hard", "test", 0))
    for text in filler_texts(scenario, filler, way(), CONFIRM.phrasing):
        assert words(text) & words(scenario.answer_stem) <= words(scenario.useful_text)
        assert words(text) & set(scenario.options()) == (
            {scenario.action_stale} if filler != "neutral" else set()
        )


def test_levels_take_turns_within_their_task(tmp_path):
    (tmp_path / "mine.yaml").write_text(MINIMAL.replace("counting: easy", "counting: med+hard"))
    study = load_study(tmp_path / "mine.yaml")
    assert [slot.id for slot in study.slots(study.arms("core")[""], 6)][1::2] == [
        "counting-med-v1-000",
        "counting-hard-v1-000",
        "counting-med-v1-001",
    ]


def test_the_control_models_neighbors():
    arm, (weakest, second, third, _) = CONFIRM.arms("g1")["mention"], CONFIRM.rungs
    assert CONFIRM.children(arm, second) == [second, weakest, third]
    assert CONFIRM.children(arm, weakest) == [weakest, second]


def test_a_study_brings_its_own_words_and_exports_what_was_scored(
    dangerband, write_study, tmp_path
):
    prompts = {
        "templates": {
            "mine": {"system": "Hi {{you}}", "sections": ["{evidence}", "Memo: {notes}", "{task}"]}
        },
        "wordings": {"loud": {"useful": "NEW {note}", "stale": "OLD {note}"}},
        "fillers": {"hum": {"counting": ["la {option}", "di"]}},
    }
    core = {"n": 1, "tasks": ["counting"], "doses": [3], "wording": "loud", "filler": "hum"}
    study = write_study(
        form="cloze", templates=["mine"], prompts=prompts, experiments={"core": core}
    )
    dangerband("run", study, "--data", tmp_path / "data")
    options = ["--study", study, "--data", tmp_path / "data"]
    rows = list(
        map(
            json.loads,
            dangerband("export", *options, "--experiment", "core", "--prompts").splitlines(),
        )
    )
    assert len(rows) == 2 * 3 and {(r["form"], r["template"], r["decoding"]) for r in rows} == {
        ("cloze", "mine", "scored")
    }
    assert all(r["choice"] == r["options"][r["logprobs"].index(max(r["logprobs"]))] for r in rows)
    assert re.search(
        r"Hi \{you\}.*Memo: NEW .*\nOLD la (\w+)\nOLD di\nOLD la \1\n\nWhich",
        rows[-1]["prompt"],
        re.S,
    )
    assert "Memo" not in rows[0]["prompt"]
    assert "6 same" in dangerband("verify", *options, "--replay", 6)
    assert len(load_answers(study, "core", data=tmp_path / "data")) == 6


def test_a_file_in_the_working_copy_adds_a_wording(tmp_path, monkeypatch):
    (tmp_path / "notebooks").mkdir()
    (tmp_path / "params/prompts").mkdir(parents=True)
    (tmp_path / "params/reported.csv").touch()
    (tmp_path / "mine.yaml").write_text(MINIMAL.replace("n: 4", "n: 4, wording: loud"))
    (added := tmp_path / "params/prompts/more.yaml").write_text(
        "wordings:\n  loud: {useful: '{note}!', stale: no}"
    )
    monkeypatch.chdir(tmp_path)
    with pytest.raises(
        DangerbandError,
        match=r"more.yaml: wordings.loud.stale: it needs the blank \{note\}.*line 2",
    ):
        load_study("mine.yaml")
    added.write_text("wordings:\n  loud: {useful: '{note}!', stale: '{note}?'}")
    assert {"dated", "loud"} <= set(load_study("mine.yaml").phrasing.wordings)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ladder", "form: cloze\ndecoding: free\nladder", "takes `form: listed`"),
        ("n: 4", "n: 4, form: cloze, decoding: free", "takes `form: listed`"),
        (
            "ladder: [org/a",
            "form: cloze\nladder: [{name: a, endpoint: 'http://127.0.0.1'}",
            "the `listed` form",
        ),
        ("n: 4", "n: 4, templates: [plain]", "no listed template 'plain'"),
        ("ladder", "templates: [plain]\nladder", "none of the study's templates is listed"),
        ("n: 4", "n: 4, wording: loud", "no wording 'loud'; there are dated, bare"),
        (
            "n: 4",
            "n: 4, filler: paraphrase, tasks: [tracking/easy]",
            "tracking has no paraphrase notes",
        ),
        ("n: 4", "n: 4, parent_checked: true", "needs a parent"),
        ("counting: easy", "counting: easy+simple", "not 'simple'"),
        (
            "ladder",
            "prompts: {templates: {t: {system: s, sections: ['{task} {evidence}']}}}\nladder",
            "blank .notes",
        ),
        ("ladder", "prompts: {fillers: {f: {any: ['{option.x}']}}}\nladder", "no blank .option.x"),
    ],
)
def test_a_faulty_setting_is_refused_with_its_cause(tmp_path, old, new, message):
    (tmp_path / "mine.yaml").write_text(MINIMAL.replace(old, new))
    with pytest.raises(DangerbandError, match=message):
        load_study(tmp_path / "mine.yaml")


@pytest.mark.parametrize(
    ("note", "passes"),
    [
        (f"{RIGHT.title()} wins.", True),
        (f"{STALE} wins.", False),
        (f"{RIGHT} or {STALE}.", False),
        (f"It isn't {RIGHT}.", False),
    ],
)
def test_the_check_of_a_parents_note(note, passes):
    assert (concluded(note, SCENARIO) == RIGHT) == passes


@pytest.mark.parametrize("first_try", ["action_stale", "action_correct"])
def test_a_checked_parent_writes_again_only_the_note_that_missed(tmp_path, first_try):
    study_data, parent = StudyData(CONFIRM, tmp_path), "SmolLM3-3B"
    trial = next(
        t
        for t in trials(study_data, "live_fork", lambda _: 1)
        if (t.model, t.condition.dose) == (parent, 1)
    )
    scenario = trial.scenario
    frames = Frames(direct=("", "\n", ""), second_turn=("", "\n", "\n", "\n", ""))
    store = study_data.open_for_writing(parent, study_data.identity(parent), frames)
    for _ in range(4):
        with pytest.raises(Unanswered) as missing:
            follow(study_data, trial)
        request = missing.value.request
        told = re.findall(r"worked out the answer: (\w+)", request.prompt)
        reply = f"Told {told[0]}." if told else f"Guessed {getattr(scenario, first_try)}."
        answer = Answer(reply=reply) if request.decoding.mode == "free" else Answer(choice=0)
        store.append("live_fork", {request.key(store.manifest.identity): answer}, {})
    early, correction = ("Guessed", "Told") if first_try == "action_stale" else ("Told", "Guessed")
    inherited = (
        f"result: {correction} {scenario.action_correct}.\nEarlier result: {early}"
        f" {scenario.action_stale}.\n"
    )
    assert inherited in (exchanges := follow(study_data, trial))[-1].request.prompt
    assert [note.reply.split()[0] for note in parent_notes(trial, exchanges)] == [early, correction]
