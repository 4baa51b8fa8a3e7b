"""The changes that a reader tries first all work."""

import re

import matplotlib
import nbformat
import pandas as pd
import pytest
import seaborn as sns

from dangerband_core import notebook as nb
from dangerband_core.paths import SHIPPED
from tests.execute import NOTEBOOKS, cells_of
from tests.test_notebooks import CLAIM2, module


@pytest.fixture
def run(session, tmp_path):
    return nb.Run("mine", {"core": []}, figures=tmp_path, n=30, draws=200)


def test_a_variable_of_the_parameters_cell_is_a_parameter(tmp_path):
    notebook = nbformat.read(NOTEBOOKS["g7_position"], as_version=4)
    parameters, setup, *_ = (cell for cell in notebook.cells if cell.cell_type == "code")
    parameters.source += "\nthreshold = 0.3"
    notebook.cells = [parameters, setup, nbformat.v4.new_code_cell("assert threshold == 0.5")]
    nbformat.write(notebook, tmp_path / "mine.ipynb")
    given = "-p", "threshold", 0.5, "-p", "figures", tmp_path
    code, out = module("papermill", "mine.ipynb", "out.ipynb", *given, cwd=tmp_path)
    assert code == 0, out


def test_another_floor_admits_the_smallest_model(tmp_path):
    given = "-p", "floor", 0.35, "-p", "draws", 200, "-p", "figures", tmp_path
    code, out = module("papermill", CLAIM2, "out.ipynb", *given, cwd=tmp_path)
    assert code == 0, out
    published, lowered = (
        pd.read_csv(folder / "confirm/claim2_danger_band/verdicts.csv").premise[0]
        for folder in (SHIPPED / "figures", tmp_path)
    )
    assert "(not SmolLM2-135M)" in published and lowered == "Pass the gate: all 4."


def test_the_margin_and_the_confidence_reach_the_verdicts(session, tmp_path):
    def judged(**parameters):
        run = nb.Run("mine", figures=tmp_path, draws=500, **parameters)
        scores = nb.per_scenario(run.answers("core")).query("dose == 32 and model == 'SmolLM3-3B'")
        width = run.bootstrap.mean("delta", scores, "full - reset").eval("ci_high - ci_low")[0]
        return run.bootstrap.model_verdicts(scores.assign(full=scores.reset)).iloc[0], width

    assert (judged()[0], judged(margin=0.001)[0]) == ("robust", "inconclusive")
    assert judged(confidence=0.8)[1] < judged()[1]


def test_a_table_or_a_figure_is_whatever_pandas_or_seaborn_returns(run):
    scores = nb.per_scenario(run.answers("core"))
    run.table("series", scores.groupby("model").reset.mean(), "A Series")
    run.table("described", scores.full.describe())
    run.figure("axes", sns.barplot(scores, x="dose", y="full", errorbar=None), "An Axes")
    assert list(pd.read_csv(run.folder / "series.csv")) == ["model", "reset"]
    assert "mean" in (run.folder / "described.csv").read_text()
    assert (run.folder / "axes.png").exists()


@pytest.mark.parametrize("column", ["action_stale", "template"])
def test_results_can_be_split_by_any_column_and_concluded(run, column):
    scores = nb.per_scenario(run.answers("core")).query("dose == 32")
    split = run.bootstrap.mean("delta", scores, "full - reset", by=["model", column])
    run.conclude({}, split)
    saved = pd.read_csv(run.folder / "results.csv").set_index(["model", column]).value
    expected = (scores.full - scores.reset).groupby([scores.model, scores[column]]).mean()
    assert saved.to_dict() == pytest.approx(expected.to_dict(), abs=1e-4)


def test_a_readers_own_matplotlib_settings_change_no_figure(tmp_path):
    def drawn(name, settings):
        with matplotlib.rc_context(settings):
            run = nb.Run(name, figures=tmp_path)
            run.figure("line", sns.lineplot(x=[1, 2], y=[3, 4]))
        return (run.folder / "line.png").read_bytes()

    own = {"text.usetex": True, "savefig.facecolor": "black", "figure.figsize": (2, 9)}
    assert drawn("theirs", own) == drawn("ours", {})


def test_a_study_with_one_read_out_gets_through_its_notebook(session, tmp_path):
    (tmp_path / "words.yaml").write_text(
        "extends: confirm\nexperiments:\n  core:\n"
        "  readout: {n: 20, vary: {readout: [word], filler: [stale]}}\n"
    )
    session.execute(cells_of("belief_or_copying"), study=tmp_path / "words.yaml", figures=tmp_path)
    verdicts = pd.read_csv(tmp_path / "words/belief_or_copying/verdicts.csv").verdict
    assert len(verdicts) == 4 and "not measured" in set(verdicts)


def test_cells_import_only_names_that_the_manual_lists():
    manual = "".join((SHIPPED / f"docs/{page}.md").read_text() for page in ("notebooks", "studies"))
    used = set()
    for name in NOTEBOOKS:
        code = "\n".join(cells_of(name))
        for line in re.findall(r"(?m)^from dangerband_core\S* import (.*)", code):
            for imported in line.split(", "):
                alias = imported.rpartition(" as ")[2]
                is_module = alias.islower()
                attributes = re.findall(rf"(?<![\w.]){alias}\.(\w+)", code)
                used |= {alias, *(attributes if is_module else ())}
        used |= set(re.findall(r"\b(?:run|boot)\.(\w+)", code))
    assert {name for name in used if not re.search(rf"`[^`]*\b{name}\b[^`]*`", manual)} == set()
