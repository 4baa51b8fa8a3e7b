"""`export --out`: files that need nothing of ours."""

import json
import re
import shutil

import pandas as pd
import pytest

from benchmarks.harness import in_harness
from dangerband_core import load_answers
from dangerband_core.records import sha256
from tests.invented import write_files


def test_it_has_the_answers_our_prompts_and_a_card_that_vouches_for_both(dangerband, tmp_path):
    dangerband("export", "--experiment", "g7", "--out", tmp_path)
    answers, ours = pd.read_parquet(tmp_path / "answers.parquet"), load_answers("confirm", "g7")
    assert list(answers.key) == list(ours.key) and set(answers.study + answers.experiment) == {
        "confirmg7"
    }
    assert ((answers.choice == answers.action_correct) == (answers.outcome == "correct")).all()
    card = (tmp_path / "README.md").read_text()
    assert all(f"`{column}`" in card for column in answers.columns)
    hashes = re.findall(r"(?m)^(\w{64})  (.*)", card)
    assert len(hashes) == 4 and all(
        sha256((tmp_path / name).read_bytes()) == digest for digest, name in hashes
    )

    asked = answers[answers.label == "SmolLM2-1.7B"].set_index(
        ["arm", "scenario_id", "policy", "dose"]
    )
    prompts = list(map(json.loads, (tmp_path / "prompts.jsonl").read_text().splitlines()))
    assert len(prompts) == len({prompt["id"] for prompt in prompts}) == len(asked)
    for prompt in prompts:
        row = asked.loc[tuple(prompt["metadata"][name] for name in asked.index.names)]
        turns = "".join(
            "<|im_start|>{role}\n{content}<|im_end|>\n".format(**turn) for turn in prompt["input"]
        )
        assert f"{turns}<|im_start|>assistant\n{prompt['stem']}" == row.prompt
        assert (prompt["choices"], prompt["target"]) == (list(row.options), row.action_correct)


def test_a_data_sets_text_stays_out_even_when_its_file_is_given(dangerband, write_study, tmp_path):
    study = write_study(
        experiments={"external": {"tasks": ["musique/2hop", "hotpotqa/full"], "n": 2}}
    )
    given = *write_files(tmp_path), "--data", tmp_path / "data"
    dangerband("run", study, *given)
    dangerband("export", "--study", study, "--out", tmp_path / "out", "--prompts", *given)
    answers = pd.read_parquet(tmp_path / "out/answers.parquet")
    assert (
        answers.action_correct.str.startswith("<sha256:").all()
        and answers.prompt.str.contains("<sha256:").all()
    )
    assert not (tmp_path / "out/prompts.jsonl").read_text()


def test_bad_input_names_its_cause_and_loses_nothing(dangerband, tmp_path):
    assert "--experiment" in dangerband("export", fails=True)
    assert "No such answers" in dangerband(
        "export", "--study", "qwen3", "--experiment", "g5", "--out", tmp_path, fails=True
    )
    (tmp_path / "README.md").write_text("mine")
    assert "did not write" in dangerband("export", "--out", tmp_path, fails=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.skipif(not shutil.which("lm_eval"), reason="lm-evaluation-harness is not on the PATH")
def test_the_harness_builds_our_prompts_and_gives_our_log_probabilities(tmp_path):
    _, same_prompts, gap = in_harness("SmolLM2-135M", 3, tmp_path)
    assert same_prompts and gap < 0.001
