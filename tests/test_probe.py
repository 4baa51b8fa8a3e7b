import json
import re
from collections import Counter

import pandas as pd
import pytest

from dangerband_core.paths import SHIPPED
from dangerband_core.probe import assess, measure
from dangerband_core.probe.answers import EXAMPLE, START, search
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


def test_a_local_folder_stands_beside_the_ladder_only_at_the_same_level(tiny_models, tmp_path, monkeypatch):
    monkeypatch.setattr("dangerband_core.probe.answers.AIM", (0, 1))
    monkeypatch.setattr("dangerband_core.probe.answers.EFFORTFUL", (0, 1))
    shipped = Archive(load_study("smollm"), SHIPPED / "frozen_data")
    monkeypatch.setattr("dangerband_core.probe.answers.START", {"counting": "hard", "aggregation": "easy"})
    beside = assess(measure(tiny_models[0], tmp_path, limit=2), shipped).beside
    assert list(beside["counting/hard"].model.unique()) == shipped.study.rungs and beside["aggregation/easy"].empty


def test_the_shipped_example_is_whole(dangerband):
    folder = SHIPPED / "frozen_data" / "probe"
    out = dangerband("verify", "--study", folder / "study.yaml", "--data", folder)
    assert len(set(re.findall(r"([\d,]+) (?:of those )?answers", out))) == 1
    assert load_study(folder / "study.yaml").ladder[0].name == EXAMPLE


def test_the_search_starts_at_the_shipped_studys_levels():
    assert load_study("smollm").levels == START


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
