import json
import re
from collections import Counter

import pandas as pd
import pytest

from dangerband_core.paths import SHIPPED
from dangerband_core.probe import assess, measure
from dangerband_core.probe.answers import EXAMPLE
from dangerband_core.probe.difficulty import search
from dangerband_core.results import COLUMNS
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study
from tests.server import follows_the_last_note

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
    return follows_the_last_note(text) if "result:" in text else solves(text)


def needs_a_note(text):
    """Alone, it misses an answer that is among the last two options."""
    options = text.rpartition("Options: ")[2].split(", ")
    hard = "result:" not in text and solves(text).removeprefix("ACTION: ") in options[2:]
    return f"ACTION: {options[0]}" if hard else solves(text)


@pytest.fixture
def probe(dangerband, server, tmp_path):
    def probe(*options, model="served"):
        out = dangerband("probe", "--model", model, "--endpoint", server.url, "--out", tmp_path, "--json", *options)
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
    row = results.query("dataset == 'synthetic' and metric == 'delta' and dose == 32").squeeze()
    assert (row.value, row.n) == (delta, limit)


def test_it_resumes_and_its_folder_is_a_study(probe, server, dangerband, tmp_path):
    first = probe("--limit", 2)
    server.bodies.clear()
    assert probe("--limit", 2) == first and not server.bodies
    stored, rebuilt = re.findall(
        r"(\d+) (?:of those )?answers", dangerband("verify", "--study", tmp_path / "study.yaml", "--data", tmp_path)
    )
    assert stored == rebuilt
    assert "in free decoding, so none is shown" in (tmp_path / "report.html").read_text()


def test_hostile_text_stays_text_and_inside_the_folder(probe, server, tmp_path):
    server.reply = lambda text: f"{follows_the_last_note(text)}\n<script>alert(1)</script>"
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text().replace("Which version", "<img src=x> version"))
    probe("--tasks", tasks, "--limit", 2, model="../../=cmd|'<b>'!A1")
    report = (tmp_path / "report.html").read_text()
    assert "&lt;script&gt;" in report and "&lt;img src=x" in report and not re.search("<script|<b>|<img src=x", report)
    assert not re.search(r'(src|href)="(?!data:)', report)
    assert set(pd.read_csv(tmp_path / "results.csv").model) == {"'=cmd|'<b>'!A1"}
    assert len(list(tmp_path.glob("answers/*/*/manifest.json"))) == 1


def test_edited_tasks_can_be_probed_in_the_same_folder(probe, server, tmp_path):
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text())
    assert probe("--tasks", tasks)["results"][0]["n"] == 8
    server.bodies.clear()
    tasks.write_text(TASKS.read_text().replace("Which version", "What version"))
    probe("--tasks", tasks)
    assert len(server.prompts) == 20  # only the scenario that changed


def test_a_users_own_files_are_not_overwritten(dangerband, server, tmp_path):
    (tmp_path / "study.yaml").write_text("mine")
    assert "would be overwritten" in dangerband(
        "probe", "--model", "a", "--endpoint", server.url, "--out", tmp_path, fails=True
    )
    assert (tmp_path / "study.yaml").read_text() == "mine"


def test_a_bad_task_file_stops_it_before_any_model_loads(dangerband, tmp_path):
    (tasks := tmp_path / "mine.csv").write_text(TASKS.read_text().replace("on-call", "deploy"))
    message = dangerband("probe", "--model", "no/such", "--tasks", tasks, "--out", tmp_path / "out", fails=True)
    assert "mine.csv, line 6: duplicate id" in message and not (tmp_path / "out").exists()


@pytest.fixture
def at_the_first_level(monkeypatch):
    monkeypatch.setattr("dangerband_core.probe.difficulty.AIM", (0, 1))
    monkeypatch.setattr("dangerband_core.probe.difficulty.EFFORTFUL", (0, 1))
    return Archive(load_study("smollm"), SHIPPED / "frozen_data")


def test_local_weights_are_asked_as_in_confirm_and_stand_beside_its_models(tiny_models, tmp_path, at_the_first_level):
    found = measure(tiny_models[0], tmp_path, limit=3)
    assert set(found.answers.template) == {"handover", "plain", "record"} and found.answers.logprobs.map(len).all()
    assert set(found.answers.scenario_id) == {f"counting-hard-v2-00{i}" for i in range(3)}
    (beside,) = assess(found, at_the_first_level).beside.values()
    assert beside.model.iloc[0] == "SmolLM2-135M" and set(beside.n) == {400}
    moved = measure(tiny_models[0], tmp_path, limit=3, layouts=["chronological"])
    assert assess(moved, at_the_first_level).beside["counting/hard"].empty


def test_a_folder_of_the_first_release_goes_on_as_it_began(tiny_models, tmp_path, at_the_first_level, monkeypatch):
    with monkeypatch.context() as first_release:
        first_release.setattr("dangerband_core.probe.setup._from_first_release", lambda _: True)
        measure(tiny_models[0], tmp_path, limit=2)
    (tmp_path / "study.yaml").unlink()  # as if it had been interrupted
    found = measure(tiny_models[0], tmp_path, limit=4)
    assert set(found.answers.form) == {"listed"} and found.archive.study.decoding == "closed"
    for rows in assess(found, at_the_first_level).beside.values():
        assert list(rows.model.unique()) == at_the_first_level.study.rungs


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
