"""Both shipped studies, end to end, with tiny models in place of the real ones."""

import json
import os

import pandas as pd
import pytest
import yaml

from dangerband_core.notebook.cells import answers_behind, find_cell
from dangerband_core.paths import SHIPPED
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study
from tests.invented import write_files
from tests.recount import check_cells, load_each_table_once


@pytest.fixture
def with_tiny_models(tmp_path, tiny_models):
    def rewrite(name, n=None, **more):
        study, fields = load_study(name), yaml.safe_load((SHIPPED / "params" / f"{name}.yaml").read_text())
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
    for experiment, arms in load_study(study).experiments.items():
        out = dangerband("export", "--study", study, "--experiment", experiment, "--data", data)
        cells = {(row["arm"], row["policy"], row["dose"]) for row in map(json.loads, out.splitlines())}
        assert cells == {(name, c.policy, c.dose) for name, arm in arms.items() for c in arm.conditions()}


def reproduce_all(dangerband, monkeypatch, into, *options):
    # In a kernel, any import of torch or of the hub client now fails.
    (blocked := into.parent / "blocked").mkdir()
    for module in ("torch", "huggingface_hub"):
        (blocked / f"{module}.py").write_text(f"raise RuntimeError('a notebook imported {module}')")
    monkeypatch.setenv("PYTHONPATH", str(blocked), prepend=os.pathsep)
    # These are slow, and rest little or not at all on the study.
    names = {path.stem[3:] for path in SHIPPED.glob("notebooks/*.ipynb")} - {"paper_audit", "statistics", "your_model"}
    dangerband("reproduce", *names, "--into", into, *options)
    notebooks = {name: next(into.glob(f"notebooks/*_{name}.ipynb")).read_text() for name in names}
    assert not [name for name, text in notebooks.items() if '"stderr"' in text]
    return notebooks


def test_every_notebook_reaches_a_verdict_on_another_study(with_tiny_models, dangerband, tmp_path, monkeypatch):
    # The paired router needs three scenarios in a stratum.
    study, data = with_tiny_models("smollm", n=2, core=3, external=3, g4=3, real_strata=3), tmp_path / "data"
    dangerband("run", study, "--data", data, *write_files(tmp_path))
    dangerband("calibrate", study, "--data", data)
    for name in reproduce_all(dangerband, monkeypatch, tmp_path / "copy", "--study", study, "--data", data):
        folder = tmp_path / "copy" / "figures" / "tiny" / name
        assert "not measured" not in set(pd.read_csv(folder / "verdicts.csv").verdict), name
        assert len(pd.read_csv(folder / "results.csv")), name
    board = pd.read_csv(tmp_path / "copy/figures/tiny/start_here/scoreboard.csv")
    # These are too few to route on eight, and may match no pair of models.
    assert board[~board.claim.str.contains("eight paired|matched")].measured.notna().all()
    assert "paired" in set(pd.read_csv(tmp_path / "copy/figures/tiny/router/regret_by_k.csv").arm)
    archive, figures = Archive(load_study(study), data), tmp_path / "copy/figures/tiny"
    load_each_table_once(monkeypatch)
    assert check_cells(archive, figures) > 100
    lift = find_cell(figures, "curators", "handoffs", "keep_last SmolLM3-3B", "minus Full")
    assert "full" in set(answers_behind(archive, lift).policy)


def test_without_answers_every_notebook_shows_the_paper_and_the_command(dangerband, tmp_path, monkeypatch):
    for name, text in reproduce_all(dangerband, monkeypatch, tmp_path / "copy", "--study", "qwen3").items():
        folder = tmp_path / "copy" / "figures" / "qwen3" / name
        assert "dangerband run qwen3 --experiment" in text and "<td" in text
        if name not in ("start_here", "note_wording", "curators"):
            assert any("\nReported," in table.read_text() for table in folder.glob("*.csv")), name
        assert set(pd.read_csv(folder / "verdicts.csv").verdict) == {"not measured"}, name
        assert pd.read_csv(folder / "results.csv").empty, name
