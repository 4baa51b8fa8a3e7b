"""The committed notebooks, on the shipped answers. nbval compares their outputs in a run of its own."""

import json
import re
import shutil
import subprocess
import sys

import nbformat
import pandas as pd
import pytest
import seaborn as sns

from dangerband_core import load_answers
from dangerband_core.benchmark.study import load_study
from dangerband_core.edge.kernels import KERNEL
from dangerband_core.edge.working_copy import lay_out
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.store import AnswerStore
from dangerband_core.notebook import Run
from dangerband_core.notebook.parameters import read_parameters
from dangerband_core.notebook.results import COLUMNS, read_reported
from dangerband_core.paths import SHIPPED, root
from dangerband_core.scoring.table import answer_table
from tests.execute import cells_of

NOTEBOOKS = sorted((SHIPPED / "notebooks").glob("*.ipynb"))
(CLAIM2,) = (path for path in NOTEBOOKS if "claim2" in path.name)
EXECUTED = [path.stem[3:] for path in NOTEBOOKS]
SMOLLM, CONFIRM = STUDIES = (SHIPPED / "figures/smollm", SHIPPED / "figures/confirm")


def module(name, *arguments, cwd):
    done = subprocess.run([sys.executable, "-m", name, *map(str, arguments)], cwd=cwd, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_committed_executed_clean_and_ending_on_a_verdict(path):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert notebook.metadata.kernelspec.name == "python3"
    assert code[0].metadata.tags == ["parameters"] and code[0].source.startswith("# Parameters")
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert re.search(r"\*\*(supported|contradicted|inconclusive|not testable)\*\*", outputs[-1].data["text/plain"])
    assert str(SHIPPED) not in path.read_text() and "papermill" not in json.dumps(notebook.metadata)
    for target in re.findall(r"\]\((?!http)([^)#]+)", " ".join(c.source for c in notebook.cells if c not in code)):
        assert (path.parent / target).exists()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_it_opens_with_its_verdicts_and_ends_with_a_link_to_the_next(path):
    opening, *_, end = nbformat.read(path, as_version=4).cells
    assert f"]({NOTEBOOKS[(NOTEBOOKS.index(path) + 1) % len(NOTEBOOKS)].name})" in end.source
    # The tour and the exercises lead up to theirs.
    if (name := path.stem[3:]) not in ("start_here", "exercises"):
        text = opening.source.replace("\\", "").replace("−", "-")
        study, in_words = re.search(r"\*\*The answer\*\*, from study (\w+)\.(.*)", text).groups()
        assert study == "confirm"
        saved, cautions = (
            pd.read_csv(SHIPPED / "figures" / study / name / f"{f}.csv") for f in ("verdicts", "cautions")
        )
        stated = re.findall(r"^- (.*): \*\*(.*)\*\*$", text, re.MULTILINE)
        assert stated == list(zip(saved.claim, saved.verdict, strict=True))
        assert re.findall(r"\*Caution\.\* (.*)", text) == list(cautions.caution)
        assert in_words or name == "paper_audit"  # its verdicts are all that it has to say


@pytest.mark.parametrize("name", [*(f"table{i}" for i in range(1, 10)), "figure1", "figure2", "figure3"])
@pytest.mark.parametrize("figures", STUDIES, ids=lambda path: path.name)
def test_every_table_and_figure_of_the_paper_has_one_notebook(name, figures):
    (folder,) = {path.parent for path in figures.glob(f"*/{name}*.csv")}
    (notebook,) = (path for path in NOTEBOOKS if path.stem.endswith(folder.name))
    assert f'\\"{name}' in notebook.read_text()
    for suffix in ("png", "pdf") if name.startswith("figure") else ("tex",):
        assert list(folder.glob(f"{name}*.{suffix}"))


def test_results_have_the_columns_of_the_reported_numbers_and_none_of_their_models():
    reported = read_reported()
    assert list(reported.columns[: len(COLUMNS)]) == COLUMNS and len(reported) == 596
    for path in SHIPPED.glob("figures/*/*/results.csv"):
        results = pd.read_csv(path)
        assert list(results.columns) == COLUMNS and set(results.source) <= {"measured"}
        assert set(results.model.dropna()).isdisjoint(reported.model)


def test_plain_papermill_from_elsewhere_gives_the_committed_results(tmp_path):
    parameters = ["--inject-paths", "-p", "figures", tmp_path, "-p", "doses", "[8, 16, 32]"]
    code, out = module("papermill", CLAIM2, "out.ipynb", *parameters, cwd=tmp_path)
    assert code == 0, out
    for name in ("results.csv", "table1.csv", "table4.tex", "figure2.csv", "verdicts.csv"):
        relative = f"claim2_danger_band/{name}"
        assert (tmp_path / "confirm" / relative).read_text() == (CONFIRM / relative).read_text()


def test_an_answer_that_arms_share_is_counted_once(session, tmp_path):
    per_condition = 2 * 2 * 4  # models, scenarios, rotations
    assert len(Run("g7_position", study="smollm", figures=str(tmp_path), n=2).answers("g7")) == 9 * per_condition
    assert f": {5 * per_condition} answers by" in session.said[0]  # Reset, Selective, and Full at three positions


def test_an_n_beyond_the_data_is_refused(tmp_path):
    with pytest.raises(DangerbandError, match="n: got 81, and study confirm has 80 scenarios"):
        Run("g7_position", {"g7": []}, figures=tmp_path, n=81)


@pytest.mark.parametrize("name", ["results", "Verdicts", "cautions"])
def test_a_name_that_the_conclusion_would_overwrite_is_refused(tmp_path, name):
    run, table = Run("mine", figures=tmp_path), pd.DataFrame({"x": [1]})
    with pytest.raises(DangerbandError, match=f"overwrite {name}.csv"):
        run.table(name, table)
    with pytest.raises(DangerbandError, match=f"overwrite {name}.csv"):
        run.figure(name, sns.FacetGrid(table), "")


def test_every_path_may_begin_at_home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    parameters = read_parameters(dict.fromkeys(("data", "figures", "tasks", "out"), "~"))
    assert {parameters.data, parameters.figures, parameters.tasks, parameters.out} == {tmp_path}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*")}


CAPABILITY_AXES = {"headline": 0, "calibration": 1, "figure1": 0, "delta_by_capability": 0}


def numbers(folder):
    "What does not depend on how a figure is rendered."
    kinds = (".csv", ".tex", ".json", ".md")
    return {path.relative_to(folder): path.read_text() for path in folder.rglob("*") if path.suffix in kinds}


@pytest.mark.parametrize("name", EXECUTED)
def test_cells_mark_chance_and_the_floor_and_give_the_committed_files_in_any_order(name, session, tmp_path):
    "nbval checks only the study that a notebook shows, so this checks smollm."
    published = CONFIRM if name == "handoff" else SMOLLM
    (written := tmp_path / published.name).mkdir()
    for other in set(published.iterdir()) - {published / name}:
        (written / other.name).symlink_to(other)  # the front page reads them
    names = session.execute(cells := cells_of(name), quick=False, study=published.name, figures=tmp_path)
    assert numbers(written / name) == numbers(published / name)
    first, drawn = contents(tmp_path), dict(session.drawn)
    for figure, axis in CAPABILITY_AXES.items():
        (committed,) = SMOLLM.glob(f"*/{figure}.png")
        for panel in drawn[figure] if committed.parent.name == name else ():
            assert {(0.25, 0.25), (0.4, 0.4)} <= {tuple(point[axis] for point in line) for line in panel["lines"]}
    for cell in [*reversed(cells[2:]), cells[-1]]:
        exec(cell, names)
    assert contents(tmp_path) == first and session.drawn == drawn


def test_claim_2_on_confirm_says_what_its_pooled_numbers_hide():
    folder, answers = CONFIRM / "claim2_danger_band", load_answers("confirm", "core")
    cautions = pd.read_csv(folder / "cautions.csv").caution
    right = (answers.outcome == "correct").groupby([answers[by] for by in ("policy", "dose", "template", "model")])
    accuracy, shown = right.mean(), pd.read_csv(folder / "per_template.csv", index_col="model")
    for (template, model), delta in (accuracy["full", 32] - accuracy["reset", 0]).items():
        assert shown.loc[model, f"Δ(32), {template}"].startswith(f"{delta:+.2f} [")
    (caution,) = (line for line in cautions if "over all templates" in line)
    assert caution.startswith("SmolLM3-3B") and "handover" in caution
    free = load_answers("confirm", "decoding").query("arm == 'free' and model == 'SmolLM2-1.7B'")
    alone, full = (free.outcome == "correct").groupby(free.policy).mean()[["reset", "full"]]
    (caution,) = (line for line in cautions if "With free replies" in line)
    assert re.search(rf"SmolLM2-1.7B by \{full - alone:+.2f} \[.*?\], from {alone:.2f} alone", caution)
    first = (free.choice == free.options.str[0])[free.policy == "reset"].mean()
    assert f'SmolLM2-1.7B,"{first:.2f} [' in (folder / "free_replies.csv").read_text() and "first option" in caution
    assert "135M" not in caution and "135M" not in (folder / "free_replies.csv").read_text()  # it breaks the format
    grouping = load_answers("confirm", "primitives").query("dataset == 'grouping' and model == 'SmolLM3-3B'")
    accuracy = (grouping.outcome == "correct").groupby([grouping.policy, grouping.dose]).mean()
    (caution,) = (line for line in cautions if "no harm on the main task" in line)
    assert re.match(rf"SmolLM3-3B .* grouping, .* {accuracy['full', 32] - accuracy['reset', 0]:.2f} ", caution)
    seldom = [line for line in cautions if "seldom what the model was about to say" in line]
    assert [line.split()[1] for line in seldom] == ["aggregation,", "grouping,"]
    assert f"SmolLM3-3B {grouping.agreed.mean():.0%} of the time" in seldom[1]
    weakest = pd.read_csv(folder / "model_verdicts.csv").iloc[0]
    assert weakest.verdict.startswith("floor") and weakest["Cₘ"] < 0.40
    assert pd.read_csv(folder / "verdicts.csv").loc[0, ["verdict", "n"]].tolist() == ["inconclusive", 400]


CAUTIONS = [
    ("benchmark", "confirm", "On aggregation, taking the largest single amount is right 91% of the time"),
    ("claim1_deference", "smollm", "Without SmolLM3-3B, the slope on synthetic is +0.19"),
    ("claim1_deference", "confirm", "On grouping, even SmolLM3-3B names the stale option in 94%"),
    ("claim1_deference", "confirm", "But it was about to say the option that we read in only 1%"),
    ("claim1_deference", "confirm", "On hotpotqa, most of the slope needs no notes. Without any it is -0.69"),
    ("g3_real_data", "confirm", "hardly a guesser who sees only the options: SmolLM2-135M by +0.01"),
    ("g3_real_data", "confirm", "seldom what the model was about to say: SmolLM2-135M 3%"),
    ("claim3_curation", "confirm", "the router starts every model fresh"),
    ("curators", "smollm", "SmolLM3-3B does not pick by the label alone"),
    ("g1_stale_copy_controls", "confirm", "Repeating the very same words matters too"),
    ("g1_stale_copy_controls", "confirm", "Naming it does pull on SmolLM2-1.7B, too little to cost accuracy: -0.28"),
    ("g4_difficulty_sweep", "confirm", "The gap at matched capability rests on SmolLM3-3B. Over the 7 pairs"),
    ("g5_extreme_dose", "confirm", "harmed under 1 of 3 templates. Its net effect is -0.63 under “handover”"),
    ("g6_thinking", "confirm", "Thinking does not make SmolLM3-3B less accurate under Full: 0.90, against 0.85"),
    ("g8_cross_family", "smollm", "The harm to flan-t5-small at level vhard, -0.36"),
    ("g8_cross_family", "confirm", "Reliance does not fall at every step, and is lowest for flan-t5-base"),
    ("live_fork", "confirm", "The band is contradicted only among the models that meet the premise"),
    ("live_fork", "confirm", "Against templated notes, they change accuracy by -0.52"),
    ("router", "confirm", "The router that beats Full is learned_probe, by +0.014 [+0.001, +0.027]"),
    ("router", "confirm", "even the cell oracle gains only +0.037"),
    ("router", "confirm", "+0.07 on counting, -0.01 on musique"),
    ("note_wording", "confirm", "With dated notes under the template “handover”, SmolLM3-3B does not clearly"),
]


@pytest.mark.parametrize(("name", "study", "expected"), CAUTIONS)
def test_a_caution_is_given_where_the_data_call_for_it_and_nowhere_else(name, study, expected):
    smollm, confirm = ((folder / name / "cautions.csv").read_text() for folder in STUDIES)
    has, lacks = (smollm, confirm) if study == "smollm" else (confirm, smollm)
    assert expected in has and expected[:20] not in lacks


def test_claim_3_says_whom_free_replies_leave_nothing_to_gain_from_curation():
    free = load_answers("smollm", "decoding").query("arm == 'free'")
    accuracy = (free.outcome == "correct").groupby([free.model, free.policy]).mean().unstack()
    lifts = pd.read_csv(SMOLLM / "claim3_curation/results.csv").query("arm == 'free'").set_index("model").value
    assert list(lifts.index) == ["SmolLM2-1.7B", "SmolLM3-3B"]
    assert list(lifts) == pytest.approx(list(accuracy.eval("selective - full")[lifts.index]), abs=1e-5)
    (caution,) = pd.read_csv(SMOLLM / "claim3_curation/cautions.csv").caution
    assert caution.startswith("The gain depends on how we ask") and "most replies of SmolLM2-1.7B are wrong" in caution


def test_the_handoffs_say_which_child_differs_and_how_often_the_news_alone_is_enough():
    cautions = list(pd.read_csv(CONFIRM / "handoff/cautions.csv").caution)
    full = load_answers("confirm", "handoff").query("policy == 'full' and model == 'SmolLM3-3B'")
    accuracy = (full.outcome == "correct").groupby(full.arm).mean()
    dropped, fresh = (caution for caution in cautions if "does not hold for every child" in caution)
    assert f"{accuracy['no_handoff_messages/restated'] - accuracy['default/restated']:+.2f} [" in dropped
    assert f"{accuracy['default/unstated'] - accuracy['task_alone/unstated']:+.2f} [" in fresh
    assert any("alone gives the right answer in 58 of 60 scenarios" in caution for caution in cautions)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "g6_thinking",
            "0 of the 19 finished thoughts end in the stale answer, and 17 of the 21 that were cut short are",
        ),
        ("live_fork", "in 50% of the scenarios it had to be told an answer"),
        ("robustness", "Some model is harmed: supported in 6 of the 13 distinct settings"),
    ],
)
def test_an_opening_answer_has_the_counts_that_no_table_holds(name, expected):
    assert expected in nbformat.read(NOTEBOOKS[EXECUTED.index(name)], as_version=4).cells[0].source


def test_figure_2_draws_each_models_net_effect_and_interval_under_its_name(session, tmp_path):
    session.execute(cells_of("claim2_danger_band"), study="smollm", figures=tmp_path)
    results = pd.read_csv(tmp_path / "smollm/claim2_danger_band/results.csv")
    paper, ours = session.drawn["figure2"]
    assert (paper["words"][0], ours["words"][0]) == ("Reported", "Measured")
    assert [[1, 0.24], [2, 0.18], [4, 0.06], [8, -0.04], [16, -0.08], [32, -0.19]] in paper["lines"]
    lines = results.query("metric == 'delta' and dataset == 'synthetic'")
    for _, rows in lines.groupby("model"):
        assert rows[["dose", "value"]].to_numpy().tolist() in ours["lines"]
        assert [[[row.dose, row.ci_low], [row.dose, row.ci_high]] for row in rows.itertuples()] in ours["marks"]
    assert ours["words"][3:] == list(lines[lines.dose == 32].sort_values("value").model)


def test_the_manuals_plot_takes_five_lines_and_shows_no_warning(tmp_path):
    code, tour = re.findall(r"```python\n(.*?)```", (SHIPPED / "docs/notebooks.md").read_text(), re.DOTALL)
    assert len(list(filter(None, code.splitlines()))) == 5
    check = "import matplotlib.pyplot as plt; print(*(ax.get_title() for ax in plt.gcf().axes), sep=';')"
    # The objects interface is where pandas 3.1 warns.
    objects = "import seaborn.objects as so; so.Plot(answers[:9], x='dose', y='stale').add(so.Dot()).plot()"
    (tmp_path / "mine.py").write_text("\n".join([code, check, objects, tour]))
    done = subprocess.run([sys.executable, "-Wd", "mine.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout.startswith("dataset = aggregation;dataset = grouping") and not done.stderr


@pytest.mark.parametrize("folder", [".", "notebooks", "/"])
def test_paths_do_not_depend_on_the_working_directory(folder, monkeypatch):
    monkeypatch.chdir(SHIPPED / folder)
    assert root() == SHIPPED


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [("stduy", "qwen3", "no parameter 'stduy'. It has study, data"), ("draws", "many", "Bad parameter. draws")],
)
def test_a_bad_parameter_fails_under_plain_papermill(tmp_path, name, value, message):
    code, out = module("papermill", CLAIM2, "out.ipynb", "-p", "figures", tmp_path, "-p", name, value, cwd=tmp_path)
    assert code != 0 and message in out and not (tmp_path / "confirm").exists()


@pytest.mark.parametrize(("given", "doses"), [([8, 32], (8, 32)), ("[8, 32]", (8, 32)), ("8,32", (8, 32)), (8, (8,))])
def test_a_list_its_text_and_a_single_value_all_work(given, doses):
    assert read_parameters({"doses": given}).doses == doses


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("doses", "false"),
        ("doses", []),
        ("doses", [True]),
        ("n", True),
        ("n", 2.5),
        ("n", 0),
        ("study", 3),
        ("data", 1),
        ("data", "no/such/folder"),
    ],
)
def test_anything_else_fails_by_name(name, value):
    with pytest.raises(DangerbandError, match=f"Bad parameter. {name}"):
        read_parameters({name: value})


def snapshot(folder):
    return contents(folder / "notebooks") | contents(folder / "figures/smollm") | contents(folder / "figures/confirm")


def test_reproducing_again_changes_no_byte_even_after_another_study(dangerband, tmp_path):
    reproduce = ["reproduce", "g2_stale_only", "--into", tmp_path]
    dangerband(*reproduce, "--study", "confirm")
    first = snapshot(tmp_path)
    dangerband(*reproduce, "--study", "qwen3")
    assert snapshot(tmp_path) != first
    dangerband(*reproduce, "--study", "confirm")
    assert snapshot(tmp_path) == first


@pytest.mark.parametrize(
    ("own", "options", "executed"),
    [
        ("confirm", [], ["smollm", "confirm"]),
        ("confirm", ["--study", "smollm"], ["smollm"]),
        ("confirm", ["--data", "."], ["confirm"]),
        ("smollm", [], ["smollm"]),
        ("qwen3", [], ["qwen3"]),
    ],
)
def test_reproduce_rebuilds_both_studies_and_shows_the_notebooks_own(dangerband, tmp_path, own, options, executed):
    lay_out(tmp_path, {})
    path = tmp_path / "notebooks/99_mine.ipynb"
    cells = [nbformat.v4.new_code_cell(f'study = "{own}"\ndata = None', metadata={"tags": ["parameters"]})]
    cells.append(nbformat.v4.new_code_cell("print(study, file=open('log', 'a'), flush=True)\nprint(study)"))
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL}), path)
    dangerband("reproduce", "mine", "--into", tmp_path, *options)
    assert path.with_name("log").read_text().split() == executed
    *cells, last = nbformat.read(path, as_version=4).cells
    assert last.outputs[0].text.split() == executed[-1:] and len(cells) == 1 + bool(options)


def test_one_altered_answer_fails_nbval_even_with_its_hashes_redone(tmp_path):
    for name in ("notebooks", "params", "frozen_data"):
        shutil.copytree(SHIPPED / name, tmp_path / name)
    (folder,) = tmp_path.glob("frozen_data/answers/*360M*/*")
    honest = AnswerStore(folder)
    answers = answer_table(Archive(load_study("confirm"), tmp_path / "frozen_data"), "core", lambda _: 4)
    alone = answers.query("model == 'SmolLM2-360M' and policy == 'reset' and outcome == 'correct'")
    identity, request, right = alone.exchanges.iloc[0][-1]
    nbval = ["pytest", "--nbval", "--nbval-current-env", "-x", tmp_path / "notebooks/06_g2_stale_only.ipynb"]

    def rewrite(answers):
        shutil.rmtree(folder)
        store = AnswerStore.create(tmp_path / "frozen_data", honest.manifest.identity, honest.manifest.frames)
        store.append("core", answers, {"engine": "forged"})

    rewrite(honest.answers)
    assert module(*nbval, cwd=tmp_path)[0] == 0 and not (tmp_path / "explored").exists()
    rewrite(honest.answers | {request.key(identity): right.model_copy(update={"choice": (right.choice + 1) % 4})})
    code, out = module(*nbval, cwd=tmp_path)
    assert code == 1 and "mismatch" in out and "DangerbandError" not in out
