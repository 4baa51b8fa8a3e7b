"""What is shipped still is what was frozen."""

import re

import pytest

from dangerband_core import load_answers
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.chain import Exchange
from dangerband_core.generation.plan import answered, scenarios_of, trials
from dangerband_core.generation.scenario_files import read_frozen, scenario_file
from dangerband_core.generation.store import AnswerStore
from dangerband_core.generation.study_data import StudyData
from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

CORE_SHA256 = "76a1219a9d90c87571b040e70e5260317dd5a3da984d7339312ef9384ac3b005"


def test_the_core_scenarios_are_the_frozen_ones():
    assert (
        sha256((SHIPPED / "frozen_data/scenarios/smollm/core/scenarios.jsonl").read_bytes())
        == CORE_SHA256
    )


def test_hashes_agree_and_todays_code_rebuilds_the_prompt_of_every_stored_answer(
    dangerband, monkeypatch
):
    assert "Hashes agree" in dangerband("verify", "--study", "confirm")
    archives = [
        StudyData(load_study(name), SHIPPED / "frozen_data") for name in ("smollm", "confirm")
    ]
    # An interrupted run can hold a trial's first step, such as a curator's pick, without its last.
    # So take each exchange as it is rebuilt, and not only those of finished trials.
    rebuilt = set()

    def exchange(identity, request, answer, key):
        rebuilt.add(request.key(identity))
        return Exchange(identity, request, answer, key)

    monkeypatch.setattr("dangerband_core.generation.chain.Exchange", exchange)
    for study_data in archives:
        for experiment in ("calibration", *study_data.study.experiments):
            list(answered(study_data, trials(study_data, experiment, Arm.planned)))
    assert rebuilt == {
        key
        for folder in SHIPPED.glob("frozen_data/answers/*/*/")
        for key in AnswerStore(folder).answers
    }


@pytest.mark.parametrize("study", ["smollm", "confirm"])
def test_the_study_has_the_levels_that_calibration_picks(dangerband, study):
    assert "The study has these levels." in dangerband("calibrate", study)


def test_the_preregistration_has_the_gate_as_calibration_prints_it():
    answers = load_answers("confirm", "calibration").query("policy == 'reset'")
    page = (SHIPPED / "docs/preregistration.md").read_text()
    for task, row in (
        (answers.outcome == "correct")
        .groupby([answers.dataset, answers.model])
        .mean()
        .unstack()
        .iterrows()
    ):
        assert re.search(rf"\| `{task}/\w+` \| " + r" \| ".join(f"{c_m:.2f}" for c_m in row), page)


def test_every_experiment_of_confirm_is_frozen_at_its_full_size():
    study_data = StudyData(load_study("confirm"), SHIPPED / "frozen_data")
    for experiment in study_data.study.experiments:
        frozen = read_frozen(scenario_file(study_data.folder, "confirm", experiment))
        assert {s.id: s for s in frozen} == {
            s.id: s for s in scenarios_of(study_data, experiment, Arm.planned)
        }
