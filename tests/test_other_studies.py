"""The shipped studies and some small ones, end to end, with tiny models for the real ones."""

import os

import pandas as pd
import pytest
import yaml

from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import NotMeasured
from dangerband_core.paths import SHIPPED
from dangerband_core.scoring.table import AnswerTables
from tests import habits
from tests.execute import NOTEBOOKS, cells_of
from tests.invented import write_files
from tests.recount import check_results, check_scoreboard
from tests.test_extending import example


@pytest.fixture
def with_tiny_models(tmp_path, tiny_models):
    def rewrite(name, n=None, **more):
        study = load_study(name)
        fields = yaml.safe_load((SHIPPED / "params" / f"{name}.yaml").read_text())
        for i, label in enumerate(study.models):
            (tmp_path / label).symlink_to(tiny_models[i % 3])
        fields["ladder"] = [str(tmp_path / model.label) for model in study.ladder]
        fields["other_models"] = [str(tmp_path / model.label) for model in study.other_models]
        fields |= {"budgets": dict.fromkeys(fields["budgets"], 2), "calibration_n": 2}
        for experiment, shared in fields["experiments"].items() if n else ():
            settings = shared.get("arms", {"": shared}).values()
            for own, arm in zip(settings, study.arms(experiment).values(), strict=False):
                own["n"] = own["size"] = more.get(experiment, n) * len(set(arm.tasks))
        (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(fields, sort_keys=False))
        return tmp_path / "tiny.yaml"

    return rewrite


def test_every_experiment_of_qwen3_runs(with_tiny_models, dangerband, tmp_path):
    study, data = with_tiny_models("qwen3", n=1), tmp_path / "data"
    dangerband("run", study, "--limit", 1, "--data", data, *write_files(tmp_path))
    dangerband("export", "--study", study, "--data", data, "--out", tmp_path / "out")
    answers = pd.read_parquet(tmp_path / "out/answers.parquet").set_index("experiment")[
        ["arm", "policy", "dose"]
    ]
    for experiment, arms in load_study(study).experiments.items():
        cells = set(answers.loc[[experiment]].itertuples(index=False, name=None))
        assert cells == {
            (name, c.policy, c.dose) for name, arm in arms.items() for c in arm.conditions()
        }


# The front page collects the others' verdicts. Those left out rest little or not at all on the
# study.
NAMES = sorted(
    set(NOTEBOOKS) - {"paper_audit", "statistics", "your_model"},
    key=lambda name: name == "start_here",
)


def verdicts_of(session, study, data, figures):
    for name in NAMES:
        session.execute(cells_of(name), study=study, data=data, figures=figures)
    return {path.parent.name: pd.read_csv(path) for path in figures.glob("*/*/verdicts.csv")}


def test_every_notebook_reaches_a_verdict_on_confirm(
    with_tiny_models, dangerband, session, tmp_path
):
    # The paired router needs three scenarios in a stratum, and `ways` each task in five formats.
    sizes = {"core": 3, "external": 5, "g4": 3, "real_strata": 3, "ways": 5, "histories": 5}
    study = with_tiny_models("confirm", n=2, **sizes)
    data = tmp_path / "data"
    code = "".join(cell for name in NAMES for cell in cells_of(name))
    read = [f"--experiment={name}" for name in load_study(study).experiments if f'"{name}"' in code]
    dangerband("run", study, *read, "--data", data, *write_files(tmp_path, range(20)))
    dangerband("calibrate", study, "--data", data)
    found = verdicts_of(session, study, data, tmp_path / "figures")
    figures = tmp_path / "figures/tiny"
    assert set(found) == set(NAMES)
    for name, verdicts in found.items():
        assert "not measured" not in set(verdicts.verdict), name
    assert "Asserting it harms more than naming it" in set(found["g1_stale_copy_controls"].claim)
    assert "A model is harmed on tracking" in set(found["claim2_danger_band"].claim)
    assert "Stale-reliance falls with capability on grouping" in set(
        found["claim1_deference"].claim
    )
    choices = pd.read_csv(figures / "robustness/verdict_by_choice.csv").setting.str.partition(":")[
        0
    ]
    assert set(choices) == {"study", "form, decoding", "template", "wording", "order", "task"}
    assert "paired" in set(pd.read_csv(figures / "router/regret_by_k.csv").arm)
    assert check_results(AnswerTables(load_study(study), data), figures) > 500
    check_scoreboard(figures)


OWN = {"task_file": str(SHIPPED / "params/example_tasks.csv"), "levels": {}}


@pytest.mark.parametrize(
    ("models", "fields", "core", "message"),
    [
        (
            1,
            {},
            {"doses": [8, 32]},
            "Experiment g8_default of study tiny is not measured: the study does not define",
        ),
        (3, OWN, {"tasks": ["own"], "doses": [8]}, "The threshold router helps on the own tasks"),
        (2, {}, {"doses": [1, 2]}, "Experiment core of study tiny is not measured with dose 8"),
    ],
    ids=["one model", "own tasks", "low doses"],
)
def test_a_small_study_gets_what_can_be_computed(
    write_study, tiny_models, dangerband, session, tmp_path, models, fields, core, message
):
    study = write_study(
        ladder=tiny_models[:models], **fields, experiments={"core": {"n": 4, **core}}
    )
    dangerband("run", study, "--data", tmp_path / "data")
    verdicts_of(session, study, tmp_path / "data", tmp_path / "figures")
    session.execute(
        cells_of("statistics"), study=study, data=tmp_path / "data", figures=tmp_path / "figures"
    )
    assert any(message in line for line in session.said)
    results = pd.concat(
        pd.read_csv(path) for path in tmp_path.glob("figures/tiny/claim*/results.csv")
    )
    assert len(results.query("metric == 'delta'"))
    assert set(results.dataset) == ({"own"} if fields else {"synthetic", "aggregation", "counting"})


@pytest.fixture
def served_ways(server, dangerband, session, tmp_path):
    """Runs the manual's study of one served model, and then the notebook on many ways."""

    def execute(habit):
        server.reply = habit
        text = example("served.yaml").replace("http://127.0.0.1:8080/v1", server.url)
        study = tmp_path / "served.yaml"
        study.write_text(text.replace("600", "40"))
        dangerband("run", study, "--data", tmp_path / "data")
        session.execute(
            cells_of("many_ways"), study=study, data=tmp_path / "data", figures=tmp_path
        )
        return tmp_path / "served/many_ways"

    return execute


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("habit", "net_effect", "on_sums"),
    [(habits.follows_the_majority, -1, "supported"), (habits.solves, 0, "inconclusive")],
)
def test_one_served_model_gets_its_net_effect_over_many_ways(
    served_ways, habit, net_effect, on_sums
):
    folder = served_ways(habit)
    results = pd.read_csv(folder / "results.csv").query("metric == 'delta'")
    assert set(results.value) == {net_effect}
    assert set(results.format.dropna()) == {"word", "json", "action"}
    verdicts = pd.read_csv(folder / "verdicts.csv", index_col="claim").verdict
    assert verdicts["Over many prompts, the ladder has a band"] == "not measured"
    assert verdicts["Over many prompts, some model is harmed on sums"] == on_sums


def test_a_model_that_follows_no_format_gets_no_number(
    write_study, tiny_models, dangerband, session, tmp_path
):
    ways = {"n": 2, "doses": [8, 32], "formats": ["json"], "compares_formats": True}
    study = write_study(ladder=tiny_models[:1], experiments={"ways": ways})
    dangerband("run", study, "--data", tmp_path / "data")
    with pytest.raises(NotMeasured, match="No model of this study follows any of the formats"):
        session.execute(
            cells_of("many_ways"), study=study, data=tmp_path / "data", figures=tmp_path
        )


def test_without_answers_a_notebook_names_the_command_and_ends_cleanly(
    dangerband, tmp_path, monkeypatch
):
    # In a kernel, any import of torch or of the hub client now fails.
    for module in ("torch", "huggingface_hub"):
        (tmp_path / f"{module}.py").write_text(
            f"raise RuntimeError('a notebook imported {module}')"
        )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    dangerband(
        "reproduce", "g1_stale_copy_controls", "--study", "qwen3", "--into", tmp_path / "copy"
    )
    text = next(tmp_path.glob("copy/notebooks/*_g1_*")).read_text()
    assert (
        "dangerband run qwen3 --experiment g1" in text
        and '"error"' not in text
        and '"stderr"' not in text
    )
    assert '"finding"' not in text and "**supported**" not in text
    assert '"finding"' not in next(tmp_path.glob("copy/notebooks/*_g2_*")).read_text()
    folder = tmp_path / "copy/figures/qwen3/g1_stale_copy_controls"
    assert set(pd.read_csv(folder / "verdicts.csv").verdict) == {"not measured"}
