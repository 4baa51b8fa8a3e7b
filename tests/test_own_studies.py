"""A user's own study: what it inherits, what it keeps private, and what it refuses."""

import json
import sys

import pytest

from dangerband_core import load_answers
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.user_tasks import read_tasks
from dangerband_core.errors import DangerbandError
from dangerband_core.paths import SHIPPED
from tests.test_extending import example

TASK = """
import random

def task(rng):
    number = {draw}
    return dict(
        task="{question}", base_evidence_texts=[f"It is {{number}}."],
        action_correct="red", action_stale="blue", useful_text="red.", stale_text="blue.",
    )
"""


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    return tmp_path


@pytest.fixture
def write_task(here, monkeypatch):
    def write(draw="rng.random()", question="Which?", folder=here):
        (folder / "my_task.py").write_text(TASK.format(draw=draw, question=question))
        monkeypatch.delitem(sys.modules, "my_task", raising=False)
        return {"tasks": ["my_task:task"], "n": 6, "doses": [1]}

    return write


def heir(here, text, parent="confirm", name="heir"):
    (here / f"{name}.yaml").write_text(f"extends: {parent}\n{text}")
    return load_study(here / f"{name}.yaml")


def test_mappings_are_merged_all_the_way_down(here):
    parent = load_study("confirm")
    wording = 'prompts: {wordings: {mine: {useful: "a {note}", stale: "b {note}"}}}'
    study = heir(here, f"{wording}\nbudgets: {{answer: 60}}")
    assert study.budgets == parent.budgets.model_copy(update={"answer": 60})
    assert study.phrasing.fillers == parent.phrasing.fillers
    assert set(study.phrasing.wordings) == {*parent.phrasing.wordings, "mine"}


def test_the_manuals_three_lines_ask_the_served_model_and_no_other(here, dangerband):
    (here / "served.yaml").write_text(example("served.yaml"))
    counted = dangerband("run", "served.yaml", "--data", "answers", "--dry-run")
    assert "In all: 1,440 prompts" in counted and "OLMo" not in counted
    assert (
        len(heir(here, "experiments: {ways: }").children(load_study("confirm").arms("ways")[""]))
        == 6
    )


def test_null_restores_the_default(here):
    assert heir(here, "form: null\nexperiments: {core: }").form == "listed"


def test_a_chain_of_heirs_may_be_of_any_length(here):
    (here / "0.yaml").write_text("extends: smollm\nexperiments: {core: }")
    for number in range(1, 1200):
        (here / f"{number}.yaml").write_text(f"extends: {number - 1}.yaml")
    assert len(load_study(here / "1199.yaml").extends) == 1200


def test_an_heirs_heir_in_another_folder_finds_its_answers_and_its_task(
    here, write_study, write_task, dangerband, monkeypatch
):
    (here / "collection/notebooks").mkdir(parents=True)
    (here / "collection/params").mkdir()
    (here / "collection/params/reported.csv").touch()
    monkeypatch.chdir(here / "collection")
    write_study(experiments={"core": write_task()})
    (here / "below").mkdir()
    heir(here / "below", "experiments: {core: {doses: [1, 2]}}", "../tiny.yaml", "child")
    heir(here / "below", "experiments: {core: {doses: [2, 4]}}", "child.yaml", "grandchild")
    assert "Generated 96 " in dangerband("run", here / "below/child.yaml")
    assert "Generated 24 " in dangerband("run", here / "below/grandchild.yaml")  # dose 4 alone


def test_a_task_that_was_edited_between_experiments_is_refused(
    here, write_study, write_task, dangerband
):
    arm = write_task(question="Whcih?")
    study = write_study(experiments={"core": arm, "g2": {**arm, "useful": False}})
    dangerband("run", study, "--experiment", "core", "--data", "data")
    write_task(question="Which, then?")
    message = dangerband("run", study, "--experiment", "g2", "--data", "data", fails=True)
    assert "is not what its generator" in message
    assert set(load_answers(study, "core", data="data").task) == {"Whcih?"}


@pytest.mark.parametrize(
    ("draw", "cause"), [("random.random()", "Draw only from the generator"), ("1", "only 1 differ")]
)
def test_a_task_that_cannot_give_evidence_is_refused_before_any_request(
    here, write_study, write_task, dangerband, server, draw, cause
):
    served = {"ladder": [{"name": "m", "endpoint": server.url}], "decoding": "free"}
    study = write_study(**served, experiments={"core": write_task(draw)})
    assert cause in dangerband("run", study, "--data", "data", fails=True) and not server.prompts


def test_an_export_has_no_path_and_no_licence_of_ours(here, write_study, dangerband, tiny_models):
    model = here / "my`model|x"
    model.symlink_to(tiny_models[0])
    own = {"task_file": str(SHIPPED / "params/example_tasks.csv")}
    study = write_study(
        ladder=[str(model)], **own, experiments={"core": {"tasks": ["own"], "n": 1}}
    )
    dangerband("run", study, "--data", "data")
    dangerband("export", "--study", study, "--data", "data", "--out", "out")
    rows = dangerband("export", "--study", study, "--data", "data", "--experiment", "core")
    card = (here / "out/README.md").read_text()
    assert str(here) not in rows + card and "license" not in card and r"my\`model\|x" in card


def test_a_dry_run_counts_real_data_and_downloads_nothing(
    write_study, dangerband, here, monkeypatch
):
    monkeypatch.setattr("dangerband_core.benchmark.datasets.download", pytest.fail)
    study = write_study(experiments={"core": {"tasks": ["musique/2hop"], "n": 3, "doses": [1]}})
    assert "In all: 72 prompts" in dangerband("run", study, "--data", "data", "--dry-run")


@pytest.mark.parametrize(
    ("encoding", "question", "right", "stale"),
    [
        ("cp1250", "W którym mieście odbędzie się następne spotkanie zespołu?", "Łódź", "Gdańsk"),
        ("cp1251", "В каком городе состоится следующая встреча команды?", "Москва", "Казань"),
        ("cp1254", "Ekibin bir sonraki toplantısı hangi şehirde yapılacak?", "İzmir", "Muğla"),
        ("shift_jis", "次のチーム会議はどの都市で開かれますか", "東京", "大阪"),
        ("gbk", "下一次团队会议将在哪个城市举行", "北京", "上海"),
    ],
)
def test_a_task_file_in_a_legacy_encoding_is_its_text(here, encoding, question, right, stale):
    header = "id,task,base_evidence_texts,action_correct,action_stale,useful_text,stale_text\n"
    rows = (
        f"{i},{question},{question} {right},{right},{stale},{right},{stale}\n" for i in range(5)
    )
    (here / "t.csv").write_bytes((header + "".join(rows)).encode(encoding))
    scenario = read_tasks(here / "t.csv")[0]
    assert (scenario.task, scenario.action_correct) == (question, right)


def test_json_lines_that_hold_lists_of_objects_are_told_what_they_lack(here):
    line = json.dumps({"id": "a", "messages": [{"role": "user"}]})
    (here / "t.jsonl").write_text(f"{line}\n{line}\n")
    with pytest.raises(DangerbandError, match="line 1: missing field task"):
        read_tasks(here / "t.jsonl")


def test_files_that_macos_leaves_behind_are_ignored(here, write_study, dangerband):
    dangerband("run", write_study(), "--data", "data")
    for file in list(here.glob("data/**/*.json*")):
        file.with_name(f"._{file.name}").write_bytes(b"\0\5\26\7\n")
    assert "Hashes agree" in dangerband("verify", "--study", write_study(), "--data", "data")
    assert len(load_answers(write_study(), "core", data="data")) == 64
