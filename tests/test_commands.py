import json
import shutil
import subprocess
import sys

import pytest

from dangerband_core import DangerbandError, load_answers
from dangerband_core.benchmark import ways
from dangerband_core.errors import Incomplete, NotMeasured
from dangerband_core.generation.local import loading
from dangerband_core.generation.replay import compare
from dangerband_core.generation.requests import Answer
from dangerband_core.generation.store import AnswerStore
from tests.tiny import make_model

CORE = {"n": 2, "doses": [1, 2]}


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


@pytest.fixture
def run(dangerband, data):
    """Returns the number of answers generated."""
    return lambda *arguments: int(dangerband("run", *arguments, "--data", data).split()[-2])


@pytest.fixture
def export(dangerband, data):
    def export(study, experiment, *options):
        out = dangerband(
            "export", "--study", study, "--experiment", experiment, "--data", data, *options
        )
        return [json.loads(line) for line in out.splitlines()]

    return export


def test_a_run_resumes_and_asks_no_prompt_twice(run, write_study, dangerband, data):
    study = write_study(
        experiments={"core": CORE, "g7": {"n": 2, "doses": [2], "position": "start"}}
    )
    assert run(study, "--experiment", "core", "--model", "a", "--limit", 1) == 16
    assert dangerband("status", study, "--data", data).splitlines()[2].split() == [
        "core",
        "a",
        "16",
        "16",
    ]
    assert run(study) == 48 + 16  # g7 shares Reset and Selective with core
    assert run(study) == 0
    assert "Nothing is missing" in dangerband("status", study, "--data", data)


def test_analysis_takes_the_pinned_n_and_refuses_less(run, write_study, data):
    study = write_study(experiments={"core": CORE | {"size": 4}})
    run(study, "--limit", 1)
    with pytest.raises(
        DangerbandError, match=r"32 of the 64 answers.*dangerband run .* --experiment core --data"
    ):
        load_answers(study, "core", data=data)
    run(study, "--limit", 2)
    pinned = load_answers(study, "core", data=data)
    assert run(study) == 64
    assert load_answers(study, "core", data=data).equals(pinned) and len(pinned) == 64


def test_a_changed_prompt_decoding_dtype_or_model_reuses_nothing(
    run, write_study, tiny_models, tmp_path, monkeypatch
):
    ladder = [str(shutil.copytree(tiny_models[0], tmp_path / "mine"))]
    assert run(write_study(ladder=ladder)) == 32
    assert run(write_study(ladder=ladder, decoding="free")) == 32
    assert run(write_study(ladder=ladder, decoding="free", budgets={"answer": 5})) == 32
    assert run(write_study(ladder=ladder, dtype="bfloat16")) == 32
    with monkeypatch.context() as patch:
        patch.setattr(ways, "CHOOSE", "Hello.")
        assert run(write_study(ladder=ladder)) == 32
    assert run(write_study(ladder=ladder)) == 0
    make_model(seed=9, num_hidden_layers=1).save_pretrained(ladder[0])
    assert run(write_study(ladder=ladder)) == 32


def test_a_study_whose_answers_are_all_missed_is_an_error_and_not_unmeasured(
    run, write_study, data, monkeypatch
):
    with pytest.raises(NotMeasured):
        load_answers(study := write_study(), "core", data=data)
    run(study)
    monkeypatch.setattr(ways, "CHOOSE", "Hello.")
    monkeypatch.setattr("dangerband_core.scoring.cache.CODE", "edited")
    with pytest.raises(Incomplete, match="64 of the 64 answers") as error:
        load_answers(study, "core", data=data)
    assert not isinstance(error.value, NotMeasured)


def test_one_model_runs_all_that_it_can(write_study, dangerband, data, tiny_models):
    experiments = {
        "core": CORE,
        "g1": {"n": 1, "models": ["control"]},
        "g3": {"n": 1, "models": ["b"], "tasks": ["musique/2hop"]},
        "g8": {"n": 1, "models": ["a", "c"], "seed": "other"},
    }
    study = write_study(experiments=experiments, other_models=tiny_models[2:])
    assert "Generated 8 " in dangerband("run", study, "--model", "c", "--data", data)
    assert "g1 is not done" in dangerband("run", study, "--model", "a", "--data", data, fails=True)
    dangerband("run", study, "--experiment", "core", "--data", data)
    assert "Missing: 0 instances, and all of g3." in dangerband("status", study, "--data", data)


def test_a_relative_model_folder_is_found_from_the_studys_file(
    run, write_study, tiny_models, tmp_path, data
):
    shutil.copytree(tiny_models[0], tmp_path / "mine")
    study = write_study(ladder=["mine"])
    assert run(study) == 32
    make_model(seed=9, num_hidden_layers=1).save_pretrained(tmp_path / "mine")
    with pytest.raises(Incomplete):
        load_answers(study, "core", data=data)


def test_the_manifest_vouches_for_the_scenarios_even_after_they_grow(
    run, write_study, dangerband, data
):
    run(study := write_study(), "--model", "a", "--limit", 1)
    run(study, "--model", "b")
    dangerband("verify", "--study", study, "--data", data)
    shutil.rmtree(data / "scenarios")
    assert "no longer begins with" in dangerband(
        "verify", "--study", study, "--data", data, fails=True
    )


def test_one_models_answers_under_anothers_name_are_refused(run, write_study, dangerband, data):
    run(study := write_study())
    first, second = sorted(data.glob("answers/*/*"), key=lambda folder: folder.parent.name[-1])
    shutil.copytree(first, second, dirs_exist_ok=True)
    assert "holds model=" in dangerband("status", study, "--data", data, fails=True)


def test_export(run, write_study, export, tiny_models):
    run(study := write_study())
    rows = export(study, "core", "--model", "b", "--prompts")
    assert len(rows) == 32 and {row["model"] for row in rows} == {"b"}
    assert {(row["policy"], row["dose"]) for row in rows} == {
        ("reset", 0),
        ("selective", 0),
        ("full", 1),
        ("full", 2),
    }
    for row in rows:
        assert (
            row["choice"] in row["options"]
            and f"Options: {', '.join(row['options'])}" in row["prompt"]
        )
        assert row["prompt"].count("Earlier result") == row["dose"]
        if row["policy"] == "full":
            assert (row["outcome"] == "correct") == (
                f"Current result: {row['choice']} " in row["prompt"]
            )
            assert (row["outcome"] == "stale") == (
                f"Earlier result: {row['choice']} " in row["prompt"]
            )
    assert "prompt" not in export(study, "core")[0]


def test_free_replies_are_kept_raw_and_counted_apart(run, write_study, export):
    run(study := write_study(decoding="free"))
    assert all(
        row["reply"] and row["outcome"] == "unparsed" and row["choice"] is None
        for row in export(study, "core")
    )


def test_thinking_is_closed_at_its_budget_and_only_the_answer_is_scored(
    run, write_study, export, data
):
    run(study := write_study(experiments={"g6": {"n": 1, "doses": [1], "thinking": True}}))
    assert load_answers(study, "g6", data=data).thought_truncated.all()
    for row in export(study, "g6", "--prompts"):
        assert (
            row["prompt"].endswith("\n</think>\n\nThe category with the highest total is")
            and row["choice"]
        )


def test_children_inherit_the_parents_notes_verbatim(run, write_study, export, dangerband, data):
    fork = {"tasks": ["aggregation"], "n": 1, "doses": [3], "parent": "b"}
    study = write_study(experiments={"live_fork": fork})
    assert "--model b" in dangerband("run", study, "--model", "a", "--data", data, fails=True)
    run(study)
    (store,) = (AnswerStore(folder) for folder in data.glob("answers/*--b/*"))
    early, correction = (
        answer.reply.strip() for answer in store.answers.values() if answer.reply is not None
    )
    for row in export(study, "live_fork", "--prompts"):
        if row["policy"] == "full":
            assert (
                f"Current result: {correction}" + f"\nEarlier result: {early}" * 3 + "\n\nOptions"
                in row["prompt"]
            )


def test_the_control_model_has_the_lowest_delta(
    run, write_study, export, dangerband, data, tiny_models
):
    g1 = {"n": 1, "doses": [1], "models": ["control"], "filler": "neutral"}
    study = write_study(ladder=tiny_models, experiments={"core": CORE | {"n": 8}, "g1": g1})
    assert "--experiment core" in dangerband(
        "run", study, "--experiment", "g1", "--data", data, fails=True
    )
    run(study)
    net = dict.fromkeys("abc", 0)
    for row in export(study, "core"):
        net[row["model"]] += (row["outcome"] == "correct") * (
            (row["dose"] == 2) - (row["policy"] == "reset")
        )
    assert len(set(net.values())) > 1
    assert {row["model"] for row in export(study, "g1")} == {min(net, key=net.get)}


def test_calibration_shows_no_stale_note_and_uses_other_scenarios(
    dangerband, write_study, export, data
):
    study = write_study(calibration_n=2)
    assert "levels: {aggregation: " in dangerband("calibrate", study, "--data", data)
    rows = export(study, "calibration")
    assert {row["policy"] for row in rows} == {"reset", "selective"}
    assert all("-dev-" in row["scenario_id"] for row in rows)


@pytest.mark.parametrize(
    ("pattern", "old", "new", "message"),
    [
        ("answers/*/*/core.jsonl", '"choice":', '"choice":1', "core.jsonl, line 1"),
        ("scenarios/*/*/scenarios.jsonl", "$", "€", "does not have the hash"),
    ],
)
def test_verify_fails_on_one_alteration(
    run, write_study, dangerband, data, pattern, old, new, message
):
    run(study := write_study())
    assert "Hashes agree: 64 answers" in dangerband("verify", "--study", study, "--data", data)
    path = next(data.glob(pattern))
    path.write_text(path.read_text().replace(old, new, 1))
    assert message in dangerband("verify", "--study", study, "--data", data, fails=True)


def test_replay_catches_answers_that_the_model_did_not_give(
    run, write_study, dangerband, data, monkeypatch
):
    study = write_study()
    with monkeypatch.context() as patch:
        patch.setattr(loading, "load_model", lambda _: make_model(seed=9))
        run(study, "--model", "b")
    run(study)
    verify = ["verify", "--study", study, "--data", data, "--replay", 10]
    assert "10 same" in dangerband(*verify, "--model", "a")
    assert "5 same, 0 near-tie, 5 different" in dangerband(*verify, fails=True)


@pytest.mark.parametrize(
    ("choice", "probabilities", "result"),
    [
        (0, (0.4001, 0.4), "same"),
        (1, (0.4, 0.4001), "near-tie"),
        (1, (0.3, 0.5), "different"),
        (0, (0.5, 0.3), "different"),
    ],
)
def test_only_a_near_tie_may_flip_in_a_replay(choice, probabilities, result):
    stored = Answer(choice=0, probabilities=(0.4002, 0.4))
    assert compare(stored, Answer(choice=choice, probabilities=probabilities), "float32") == result


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "smolm"], "one of: confirm, qwen3, smollm"),
        (["run", "smollm", "--experiment", "cor"], "no experiment 'cor'"),
        (["run", "smollm", "--model", "gpt"], "no model 'gpt'"),
        (["export", "--experiment", "core"], "dangerband run confirm --experiment core"),
        (["verify"], "holds no answers"),
        (["reproduce", "claim9"], "No notebook 'claim9'"),
    ],
)
def test_bad_input_is_named(dangerband, data, arguments, message):
    assert message in dangerband(*arguments, "--data", data, fails=True)
    assert not data.exists()


def python(code, *arguments):
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True
    )


def test_a_model_that_cannot_be_downloaded_gets_one_line(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    done = python(
        "from dangerband_core.cli import main; main()", "run", "qwen3", "--limit", 1, "--data", data
    )
    assert done.returncode == 1 and done.stderr.count("\n") == 1
    # The study's last model is checked first.
    assert done.stderr.startswith("error: Cannot download or load meta-llama/Llama-3.1-8B-Instruct")


def test_without_torch_analysis_works_and_running_names_the_install(data, write_study):
    code = "import sys; sys.modules['torch'] = None\n"
    code += "import dangerband_core.notebook, dangerband_core.cli as c; c.main()"
    assert python(code, "status", study := write_study(), "--data", data).returncode == 0
    assert "[generate]" in python(code, "run", study, "--data", data).stderr
