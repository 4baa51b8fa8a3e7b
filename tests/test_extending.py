"""Building on the benchmark: a study that extends another, a task that is a function, and the
budget of a run.
"""

import json
import re
import sys

import pytest
import yaml
from huggingface_hub.errors import GatedRepoError

from dangerband_core import DangerbandError, load_answers
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.local import loading
from dangerband_core.paths import SHIPPED
from dangerband_core.tools.working_copy import lay_out
from dangerband_core.userfiles import read_function
from tests.execute import cells_of

MANUAL = (SHIPPED / "docs/studies.md").read_text()


def example(name):
    return re.search(rf"# {name}\n(.*?)```", MANUAL, re.DOTALL)[1]


def stored(folder):
    return {path: path.read_bytes() for path in folder.glob("[!.]*/**/*.json*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("rivers", None)


def test_a_new_model_joins_the_ladder_and_only_it_is_asked(here, tiny_models, dangerband, session):
    (here / "mine.yaml").write_text(
        example("mine.yaml").replace("google/flan-t5-large", tiny_models[0])
    )
    assert re.search(
        r"core +a +16 ",
        dangerband("run", "mine.yaml", "--data", "answers", "--limit", 2, "--dry-run"),
    )
    assert not (here / "answers").exists()
    assert "Generated 16 answers" in dangerband(
        "run", "mine.yaml", "--data", "answers", "--limit", 2
    )
    assert [path.parts[-3][-3:] for path in here.glob("answers/answers/*/*/*.jsonl")] == ["--a"]
    assert "Nothing is missing" in dangerband(
        "run", "mine.yaml", "--data", "answers", "--limit", 2, "--dry-run"
    )
    dangerband(
        "reproduce",
        "claim2_danger_band",
        "--study",
        "mine.yaml",
        "--data",
        "answers",
        "--into",
        "m",
        "--n",
        2,
    )
    table = (here / "m/explored/n-2/mine/claim2_danger_band/table1.csv").read_text()
    assert re.findall(r"Measured,(.*?),", table) == [
        "SmolLM2-135M",
        "SmolLM2-360M",
        "a",
        "SmolLM2-1.7B",
        "SmolLM3-3B",
    ]


def test_the_parents_answers_are_never_written_even_with_no_folder_given(
    here, tiny_models, dangerband
):
    lay_out(here, {})
    before = stored(here / "frozen_data")
    fields = {
        "extends": "confirm",
        "ladder": ["SmolLM2-135M", tiny_models[0]],
        "experiments": {"g2": {"n": 1}},
    }
    (here / "mine.yaml").write_text(yaml.safe_dump(fields))
    dangerband("run", "mine.yaml")
    after = stored(here / "frozen_data")
    assert after.items() > before.items() and all(
        "mine" in path.parts for path in after.keys() - before.keys()
    )
    assert set(load_answers("mine.yaml", "g2").model) == {"SmolLM2-135M", "a"}


def test_an_inherited_model_adds_to_its_answers_in_the_heirs_folder(
    here, write_study, dangerband, monkeypatch
):
    lay_out(here / "copy", {})
    monkeypatch.chdir(here / "copy")
    dangerband("run", write_study())
    before = stored(here / "copy/frozen_data")
    (here / "more.yaml").write_text("extends: tiny.yaml\nexperiments: {core: {doses: [2, 4]}}")
    # Dose 4 alone.
    assert "Generated 16 answers" in dangerband("run", here / "more.yaml", "--data", here / "new")
    assert stored(here / "copy/frozen_data") == before
    assert set(load_answers(here / "more.yaml", "core", data=here / "new").dose) == {0, 2, 4}


def test_an_heir_has_its_parents_records_deliveries_and_control_model(here):
    (here / "heir.yaml").write_text(
        "extends: confirm\nexperiments: {core: , g7: , g3: , handoff: }"
    )
    for experiment in ("g7", "g3", "handoff"):
        assert list(load_answers("heir.yaml", experiment).key) == list(
            load_answers("confirm", experiment).key
        )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: confrim", "No study 'confrim'"),
        ("extends: [confirm]", "extends takes one study"),
        ("extends: bad.yaml", "in a circle"),
        ("extends: confirm\nladder: SmolLM2-135M", "must be lists of names"),
        ("extends: confirm\nexperiments: [core]", "mappings of settings"),
        ("extends: confirm\nexperiments: {cor: }", "experiments.cor.n: Field required, on line 2"),
        ("extends: confirm\nexperiments: {core: {dose: [1]}}", "dose: no such field"),
    ],
)
def test_a_bad_heir_says_why(here, text, message):
    (here / "bad.yaml").write_text(text)
    with pytest.raises(DangerbandError, match=message):
        load_study("bad.yaml")


@pytest.fixture
def rivers(here, tiny_models):
    (here / "rivers.py").write_text(example("rivers.py"))
    text = (
        example("rivers.yaml")
        .replace("SmolLM2-135M, SmolLM2-360M", tiny_models[0])
        .replace("n: 20", "n: 3")
    )
    (here / "rivers.yaml").write_text(text)
    return "rivers.yaml", "--data", "answers"


def test_a_function_reaches_a_figure_and_reading_never_imports_it(
    here, rivers, dangerband, session
):
    dangerband("run", *rivers)
    del sys.modules["rivers"]
    (here / "rivers.py").write_text("open('imported', 'w')")
    assert "Nothing is missing" in dangerband("status", *rivers) and dangerband(
        "verify", "--study", *rivers
    )
    row = json.loads(
        dangerband("export", "--experiment", "core", "--prompts", "--study", *rivers).splitlines()[
            0
        ]
    )
    assert "Which river is the longest?" in row["prompt"]
    session.execute(
        cells_of("claim2_danger_band"), study="rivers.yaml", data="answers", figures=here
    )
    assert "figure2" in session.drawn
    assert "not been chosen" in dangerband("status", "rivers.yaml", "--data", "empty")
    assert not (here / "imported").exists()


def test_a_file_beside_a_study_does_not_shadow_a_library(here, rivers, monkeypatch):
    (here / "colorsys.py").write_text("raise ImportError")
    (here / "rivers.py").write_text("import colorsys\n" + example("rivers.py"))
    monkeypatch.delitem(sys.modules, "colorsys", raising=False)
    sys.path[:] = filter(None, sys.path)  # as under the installed command
    assert read_function("rivers:longest", [here]).__globals__["colorsys"].rgb_to_hls


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("def longest", "def other", "rivers:longest failed: AttributeError"),
        ("names[2:]", "1 / 0", "ZeroDivisionError"),
        ("names[1],", "names[0],", "action_stale .* is the same as action_correct"),
        ("    return {", "    {", "must return a dict"),
        ("range(10, 99)", "range(20, 99)", "is not what its generator or task file gives"),
    ],
)
def test_a_bad_or_changed_function_says_why_and_loses_nothing(
    here, rivers, dangerband, monkeypatch, old, new, message
):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    dangerband("run", *rivers, "--limit", 1)
    before = stored(here / "answers")
    del sys.modules["rivers"]
    (here / "rivers.py").write_text(example("rivers.py").replace(old, new))
    assert (
        re.search(message, dangerband("run", *rivers, fails=True))
        and stored(here / "answers") == before
    )


def test_a_gated_model_stops_only_its_own_experiments(here, write_study, dangerband, monkeypatch):
    def gated(*_, **__):
        raise GatedRepoError.__new__(GatedRepoError)

    monkeypatch.setattr(loading, "check_format", lambda *_: None)
    monkeypatch.setattr(loading, "hf_hub_download", gated)
    experiments = {"g8": {"n": 1, "models": ["guarded"]}, "core": {"n": 1, "doses": [1]}}
    study = write_study(other_models=["someone/guarded"], experiments=experiments)
    assert re.search(
        "g8 is not done.*gated repo", dangerband("run", study, "--data", here, fails=True)
    )
    assert len(load_answers(study, "core", data=here)) == 2 * 3 * 4
