import json
import re
from collections import Counter
from itertools import permutations

import pandas as pd
import pytest

from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.study import load_study
from dangerband_core.edge.folders import MARK
from dangerband_core.edge.probe.answers import EXAMPLE, search
from dangerband_core.edge.probe.assessment import assess
from dangerband_core.generation import loading
from dangerband_core.generation.decoding import spell
from dangerband_core.generation.plan import answered, trials
from dangerband_core.generation.requests import Identity
from dangerband_core.notebook.results import COLUMNS
from dangerband_core.paths import SHIPPED
from dangerband_core.scoring.table import Tables
from tests.server import follows_the_last_note
from tests.tiny import measure

TASKS = SHIPPED / "params" / "example_tasks.csv"


@pytest.mark.parametrize(
    ("accuracy", "tried", "chosen"),
    [
        ({"hard": 0.7}, ["hard"], "hard"),
        ({"hard": 0.3, "med": 0.45, "easy": 0.6}, ["hard", "med", "easy"], "easy"),
        ({"hard": 1, "vhard": 0.95, "xhard": 0.3}, ["hard", "vhard", "xhard"], "vhard"),
        ({"hard": 1, "vhard": 1, "xhard": 1, "xxhard": 1, "xxxhard": 1}, None, "xxxhard"),
        ({"hard": 0.2, "med": 0.3, "easy": 0.2, "veasy": 0.2}, None, "med"),
    ],
)
def test_the_search_steps_towards_accuracy_to_lose(accuracy, tried, chosen):
    found = search({"counting": "hard"}, lambda _, level: accuracy[level])
    assert list(found.level) == (tried or list(accuracy)) and list(found.level[found.chosen]) == [chosen]


def test_a_task_at_the_floor_is_dropped():
    found = search({"counting": "hard", "aggregation": "med"}, lambda task, _: 0.7 if task == "counting" else 0.2)
    assert list(found.task[found.chosen]) == ["counting"]


def solves(text):
    evidence = text.partition("Evidence:\n")[2].partition("\n\n")[0]
    if evidence.startswith("Log"):
        return f"ACTION: {Counter(re.findall(r'[a-z]+', evidence)).most_common(1)[0][0]}"
    best = max(evidence.split("\n"), key=lambda line: sum(map(int, re.findall(r"\d+", line))))
    return f"ACTION: {best.partition(':')[0]}"


def defers(text):
    return follows_the_last_note(text) if "result:" in text.lower() else solves(text)


def needs_a_note(text):
    """Alone, it misses an answer that is among the last two options."""
    options = text.rpartition("Options: ")[2].split(", ")
    hard = "result:" not in text.lower() and solves(text).removeprefix("ACTION: ") in options[2:]
    return f"ACTION: {options[0]}" if hard else solves(text)


@pytest.fixture
def probe(dangerband, server, tmp_path):
    def probe(*options, model="served"):
        options = "--layout", "paper", *options
        out = dangerband(
            "probe", "--model", model, "--endpoint", server.url, "--out", tmp_path / "out", "--json", *options
        )
        return json.loads(out)

    return probe


@pytest.mark.parametrize(
    ("reply", "limit", "verdict", "handoff", "delta"),
    [
        (defers, 6, "danger", "reset", -1),
        (needs_a_note, 12, "robust", "full", 0.5),
        (solves, 4, "inconclusive", "undecided", 0),
        (solves, 1, "inconclusive", "undecided", 0),  # fewer scenarios than tasks
        (follows_the_last_note, 10, "floor", "selective", -0.25),
    ],
)
def test_a_model_of_known_habits_gets_its_verdict(probe, server, reply, limit, verdict, handoff, delta):
    server.reply = reply
    found = probe("--limit", limit)
    assert (found["verdict"], found["handoff"]) == (verdict, handoff)
    results = pd.DataFrame(found["results"])
    assert list(results.columns) == COLUMNS
    row = results.query(
        "experiment == 'probe' and dataset == 'synthetic' and metric == 'delta' and dose == 32"
    ).squeeze()
    assert (row.value, row.n) == (delta, limit)


def test_it_resumes_and_its_folder_is_a_study(probe, server, dangerband, tmp_path):
    first = probe("--limit", 2)
    asked, server.bodies = set(server.prompts), []
    assert probe("--limit", 2) == first and set(server.prompts) < asked
    tmp_path /= "out"
    stored, rebuilt = re.findall(
        r"(\d+) (?:of those )?answers", dangerband("verify", "--study", tmp_path / "study.yaml", "--data", tmp_path)
    )
    assert stored == rebuilt
    assert "in free decoding, so none is shown" in (tmp_path / "report.html").read_text()


def test_hostile_text_stays_text_and_inside_the_folder(probe, server, tmp_path):
    server.reply = lambda text: f"{follows_the_last_note(text)}\n<script>alert(1)</script>"
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text().replace("Which version", "<img src=x> version"))
    probe("--tasks", tasks, "--limit", 2, model="../../=cmd|'<b>'!A1")
    tmp_path /= "out"
    report = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in report and "&lt;img src=x" in report and not re.search("<script|<b>|<img src=x", report)
    assert not re.search(r'(src|href)="(?!data:)', report)
    assert set(pd.read_csv(tmp_path / "results.csv").model) == {"'=cmd|'<b>'!A1"}
    assert len(list(tmp_path.glob("answers/*/*/manifest.json"))) == 1


def test_edited_tasks_can_be_probed_in_the_same_folder(probe, server, tmp_path):
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text())
    assert probe("--tasks", tasks)["results"][0]["n"] == 8
    asked = set(server.prompts)
    tasks.write_text(TASKS.read_text().replace("Which version", "What version"))
    probe("--tasks", tasks)
    assert len(set(server.prompts) - asked) == 20  # only the scenario that changed


def test_a_folder_with_no_mark_resumes_and_a_changed_file_is_kept(probe, server, tmp_path):
    probe("--limit", 1)
    (tmp_path / "out" / MARK).unlink()
    probe("--limit", 2)
    results = tmp_path / "out/results.csv"
    assert set(pd.read_csv(results).n) == {1, 2}
    results.write_text(mine := results.read_text() + "my sums")
    probe("--limit", 3)
    assert results.read_text() == mine and "on 3 scenarios" in (tmp_path / "out/report.html").read_text()


def test_a_bad_task_file_stops_it_before_any_model_loads(dangerband, tmp_path):
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text().replace("on-call", "deploy"))
    message = dangerband("probe", "--model", "no/such", "--tasks", tasks, "--out", tmp_path / "out", fails=True)
    assert "mine.csv, line 6: duplicate id" in message and not (tmp_path / "out").exists()


@pytest.fixture
def at_the_first_level(monkeypatch):
    monkeypatch.setattr("dangerband_core.edge.probe.answers.AIM", (0, 1))
    monkeypatch.setattr("dangerband_core.edge.probe.answers.EFFORTFUL", (0, 1))
    return Tables(load_study("confirm"), SHIPPED / "frozen_data")


def test_local_weights_are_asked_as_in_confirm_and_stand_beside_its_models(tiny_models, tmp_path, at_the_first_level):
    found = measure(tiny_models[0], tmp_path, limit=3)
    assert set(found.answers.template) == {"handover", "plain", "record"} and found.answers.logprobs.map(len).all()
    assert set(found.answers.scenario_id) == {f"counting-hard-v2-00{i}" for i in range(3)}
    (beside,) = assess(found, at_the_first_level).beside.values()
    assert beside.model.iloc[0] == "SmolLM2-135M" and set(beside.n) == {400}
    moved = measure(tiny_models[0], tmp_path, limit=3, layouts=["chronological"])
    assert assess(moved, at_the_first_level).beside["counting/hard"].empty


def test_a_folder_goes_on_as_its_manifest_says(tiny_models, tmp_path, at_the_first_level, monkeypatch):
    with monkeypatch.context() as listed:
        listed.setattr("dangerband_core.edge.probe.setup._began_closed", lambda _: True)
        measure(tiny_models[0], tmp_path, limit=2)
    (tmp_path / "study.yaml").unlink()  # as if it had been interrupted
    found = measure(tiny_models[0], tmp_path, limit=4)
    assert set(found.answers.form) == {"listed"} and found.archive.study.decoding == "closed"
    for rows in assess(found, at_the_first_level).beside.values():
        assert list(rows.model.unique()) == at_the_first_level.study.rungs


def test_the_length_of_a_users_option_does_not_decide_the_answer(tiny_models, tmp_path):
    """To random weights every token is about as likely as any, so the shorter option has by far the higher sum."""
    lines = [
        {"id": word, "task": "What now?", "base_evidence_texts": ["Nothing."], "useful_text": "a", "stale_text": "b"}
        | {"action_correct": word, "action_stale": f"{other} send it back to the northern depot at once"}
        for word, other in permutations(["red", "blue", "green", "pink"], 2)
    ]
    (tasks := tmp_path / "t.jsonl").write_text("\n".join(json.dumps(x | {"id": str(i)}) for i, x in enumerate(lines)))
    answers = measure(tiny_models[0], tmp_path / "out", tasks=tasks, layouts=["paper"]).answers
    assert 0.25 <= (answers.outcome == "correct")[answers.policy == "reset"].mean() <= 0.75


@pytest.mark.parametrize(
    ("stem", "joined"), [("It costs $", True), ('It is "', True), ("答えは", True), ('It is "x"', False)]
)
def test_no_space_is_forced_where_none_is_written(tiny_models, tmp_path, monkeypatch, stem, joined):
    def decoding(out):
        found = measure(tiny_models[0], tmp_path / out, tasks=tasks, layouts=["paper"])
        return next(answered(found.archive, trials(found.archive, "core", Arm.planned)))[1][-1].request.decoding

    line = {"id": "a", "task": "?", "base_evidence_texts": ["."], "action_correct": "40", "action_stale": "7"}
    (tasks := tmp_path / "t.jsonl").write_text(
        json.dumps(line | {"useful_text": "a", "stale_text": "b", "answer_stem": stem})
    )
    tokenizer, asked = loading.load_tokenizer(Identity(model=tiny_models[0], revision="", dtype="")), decoding("new")
    assert [tokenizer.decode(path) for path in spell([asked], tokenizer)[asked]] == [
        " " * (not joined) + o for o in asked.options
    ]
    with monkeypatch.context() as before:
        before.setattr("dangerband_core.generation.trials._joins", lambda _: False)
        decoding("old")
    assert not decoding("old").joined  # its stored answers still open


def test_the_shipped_example_is_whole(dangerband):
    folder = SHIPPED / "frozen_data" / "probe"
    out = dangerband("verify", "--study", folder / "study.yaml", "--data", folder)
    assert len(set(re.findall(r"([\d,]+) (?:of those )?answers", out))) == 1
    assert load_study(folder / "study.yaml").ladder[0].name == EXAMPLE


def test_edits_to_its_study_are_kept_or_copied(tiny_models, tmp_path, capsys):
    def probe(limit):
        measure(tiny_models[0], tmp_path, tasks=SHIPPED / "params/example_tasks.csv", limit=limit)
        return load_study(path)

    path = tmp_path / "study.yaml"
    probe(1), probe(2)
    path.write_text(edited := path.read_text() + "  mine: {tasks: [own], n: 1, doses: [3]}  # my idea\n")
    assert probe(1).arms("core")[""].n == 2 and path.read_text() == edited
    assert not list(tmp_path.glob("study-*"))
    assert "mine" in probe(3).experiments
    (copy,) = tmp_path.glob("study-*")
    assert copy.read_text() == edited and copy.name in capsys.readouterr().err
