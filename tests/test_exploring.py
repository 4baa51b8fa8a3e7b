"""Trying things out leaves the published results as they are, and a working copy honest."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import nbformat
import pandas as pd
import pytest

from dangerband_core.notebook import Run
from dangerband_core.paths import SHIPPED
from dangerband_core.tools.kernels import KERNEL
from dangerband_core.tools.working_copy import lay_out, parameters_of
from tests.execute import cells_of
from tests.test_notebooks import contents, module

G7 = "notebooks/11_g7_position.ipynb"
MAIN = (
    "import signal; signal.signal(2, signal.default_int_handler); from dangerband_core.cli import"
    " main; main()"
)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    lay_out(folder := tmp_path / "copy", {})
    shutil.copytree(SHIPPED / "figures/confirm/g7_position", folder / "figures/confirm/g7_position")
    monkeypatch.chdir(folder)
    return folder


def write_notebook(copy, *code, name="99_mine", **metadata):
    cells = [
        nbformat.v4.new_code_cell(
            '# Parameters\nstudy = "qwen3"', metadata={"tags": ["parameters"]}
        )
    ]
    cells += [nbformat.v4.new_code_cell(source, metadata=metadata) for source in code]
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNEL, **metadata})
    nbformat.write(notebook, path := copy / f"notebooks/{name}.ipynb")
    return path


@pytest.mark.parametrize(
    ("parameters", "folder"),
    [
        ({}, "figures/confirm"),
        ({"study": "params/smollm.yaml", "data": "frozen_data", "draws": 10_000}, "figures/smollm"),
        ({"n": 20, "seed": 1}, "explored/n-20_seed-1/confirm"),
        ({"data": "."}, "explored/data-*/confirm"),
        ({"study": "elsewhere/smollm.yaml"}, "explored/study-*/smollm"),
        ({"study": "elsewhere/mine.yaml", "n": 20}, "explored/n-20/mine"),
        ({"floor": 0.35}, "explored/floor-0.35/confirm"),
        ({"n": 20, "figures": "figures"}, "figures/confirm"),
    ],
)
def test_where_a_run_writes(copy, parameters, folder, monkeypatch):
    (copy / "elsewhere").mkdir()
    for name in ("smollm", "mine"):
        (copy / f"elsewhere/{name}.yaml").write_text(
            (copy / "params/smollm.yaml").read_text().replace("150", "50")
        )
    assert Run("g7_position", **parameters).folder.absolute().match(f"{copy}/{folder}/g7_position")


def test_the_same_numbers_stay_in_place_whatever_else_has_run(copy, session):
    before = contents(copy / "figures")
    (copy / "figures/confirm/g7_position/verdicts.csv").unlink()
    (copy / "figures/confirm/g7_position/results.csv").unlink()
    session.execute([*cells_of("g7_position"), "1 + 1"], quick=False)
    assert contents(copy / "figures") == before and not (copy / "explored").exists()


def test_cells_that_are_run_out_of_turn_change_no_published_file(copy, session):
    before = contents(copy / "figures")
    cells = cells_of("g7_position")
    names = session.execute(cells, quick=False, n=40)
    names["n"] = None
    for cell in (cells[1].partition("\nanswers")[0], cells[-1]):
        exec(cell, names)
    assert contents(copy / "figures") == before
    assert (copy / "explored/edited/confirm/g7_position/results.csv").exists()


def test_an_edited_study_file_changes_no_published_file(copy, session):
    before = contents(copy / "figures")
    study = copy / "params/confirm.yaml"
    study.write_text(re.sub(r"(?s)(\n  g7:.*?\bn: )80", r"\g<1>20", study.read_text(), count=1))
    session.execute(cells_of("g7_position"), quick=False)
    assert contents(copy / "figures") == before
    assert (copy / "explored/edited/confirm/g7_position/results.csv").exists()


def test_a_smaller_n_goes_to_explored_and_does_not_stick(copy, dangerband):
    before = contents(copy / "notebooks") | contents(copy / "figures")
    dangerband("reproduce", "g7_position", "--n", 5, "--into", copy)
    assert contents(copy / "notebooks") | contents(copy / "figures") == before
    assert (copy / "report.pdf").exists() and parameters_of(copy) == {}
    assert (copy / "explored/n-5/confirm/g7_position/results.csv").exists()


def test_an_edited_notebook_keeps_no_shipped_finding_for_another_study(copy, dangerband):
    (copy / G7).write_text((copy / G7).read_text().replace("odd order", "strange order"))
    dangerband("reproduce", "g7_position", "--study", "smollm", "--into", copy)
    assert "strange order" in (copy / G7).read_text() and '"finding"' not in (copy / G7).read_text()


def test_a_result_does_not_outlive_its_answers(write_study, dangerband, tmp_path, tiny_models):
    def reproduce(notebook, models):
        study = write_study(ladder=models, experiments={"core": {"n": 2, "doses": [1, 2, 4]}})
        dangerband("run", study, "--data", tmp_path / "data")
        where = "--study", study, "--data", tmp_path / "data", "--into", tmp_path / "copy"
        dangerband("reproduce", notebook, *where)
        return pd.read_csv(tmp_path / "copy/figures/tiny/claim2_danger_band/results.csv").model

    assert "a" in set(reproduce("claim2_danger_band", tiny_models[:2]))
    assert "a" not in set(reproduce("start_here", tiny_models[1:]))


def test_a_private_study_stays_out_of_git_and_out_of_a_copy(
    copy, write_study, dangerband, tmp_path, monkeypatch
):
    published = contents(copy / "frozen_data/answers") | contents(copy / "frozen_data/scenarios")
    tasks = str(copy / "params/example_tasks.csv")
    dangerband(
        "run", write_study(task_file=tasks, experiments={"core": {"tasks": ["own"], "n": 1}})
    )
    assert (
        contents(copy / "frozen_data/answers") | contents(copy / "frozen_data/scenarios")
        == published
    )
    assert (copy / "frozen_data/tiny/answers").is_dir()
    assert "/frozen_data/*" in (SHIPPED / ".gitignore").read_text().split()
    monkeypatch.setattr("dangerband_core.paths.SHIPPED", copy)
    lay_out(tmp_path / "again", {})
    assert not list((tmp_path / "again").rglob("tiny"))


def test_a_cell_can_use_a_pool_of_processes(copy, dangerband):
    code = "from concurrent.futures import ProcessPoolExecutor\ndef twice(x): return 2 * x\n"
    path = write_notebook(
        copy, code + "with ProcessPoolExecutor(1) as p: print(p.submit(twice, 2).result())"
    )
    dangerband("reproduce", "mine")
    assert nbformat.read(path, as_version=4).cells[-1].outputs[0].text == "4\n"


def test_a_kernel_that_dies_as_it_starts_is_one_line(copy, tmp_path):
    write_notebook(copy, "print(1)")
    startup = tmp_path / "ipython/profile_default/startup"
    startup.mkdir(parents=True)
    (startup / "die.py").write_text("import os; os._exit(1)")
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path / "ipython")}
    command = [sys.executable, "-c", MAIN, "reproduce", "mine"]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert done.stderr.startswith("error: 99_mine.ipynb") and done.stderr.count("\n") == 1


@pytest.mark.parametrize(
    "command",
    [["papermill", G7, "out.ipynb"], ["pytest", "--nbval-lax", "--nbval-current-env", G7]],
)
def test_a_saved_edit_writes_elsewhere_and_says_so(copy, command):
    text, before = (copy / G7).read_text(), contents(copy / "figures")
    (copy / G7).write_text(
        text.replace('arm=(\\"end\\", \\"start\\")', 'arm=(\\"start\\", \\"end\\")')
    )
    code, out = module(*command, cwd=copy)
    assert code == 0, out
    assert contents(copy / "figures") == before
    assert (copy / "explored/edited/confirm/g7_position/results.csv").exists()
    assert (copy / "explored/.gitignore").read_text() == "*\n"
    if "out.ipynb" in command:
        assert (
            "its files are in explored/edited/confirm/g7_position"
            in (copy / "out.ipynb").read_text()
        )


def test_reproduce_publishes_an_edit_and_removes_what_is_no_longer_made(copy, dangerband):
    def with_table(name):
        start = (
            "import pandas as pd\nfrom dangerband_core import notebook as nb\nrun = nb.Run('mine',"
            " study=study)"
        )
        return write_notebook(
            copy, start, f"run.table('{name}', pd.DataFrame([1]))", slideshow={"mine": 1}
        )

    folder, path = copy / "figures/qwen3/mine", with_table("old")
    dangerband("reproduce", "mine")
    (folder / "notes.txt").write_text("mine")
    with_table("new")
    dangerband("reproduce", "mine")
    assert sorted(file.name for file in folder.glob("[!.]*.*")) == [
        "new.csv",
        "new.tex",
        "notes.txt",
    ]
    executed = nbformat.read(path, as_version=4)
    assert executed.metadata.slideshow == executed.cells[-1].metadata.slideshow == {"mine": 1}
    (folder / "new.csv").unlink()
    assert (
        module("papermill", path, "out.ipynb", cwd=copy)[0] == 0 and (folder / "new.csv").exists()
    )


def test_a_folder_keeps_its_study_until_into_gives_it_another(copy, dangerband):
    path = write_notebook(copy, "print(study)")
    before = contents(copy / "notebooks")
    assert "study smollm into" in dangerband("reproduce", "mine", "--study", "smollm")
    assert (
        contents(copy / "notebooks") == before
        and (copy / "explored/notebooks/smollm/99_mine.ipynb").exists()
    )
    dangerband("reproduce", "mine", "--study", "smollm", "--into", copy)
    for options in ([], ["--into", copy]):
        dangerband("reproduce", "mine", *options)
        assert nbformat.read(path, as_version=4).cells[-1].outputs[0].text == "smollm\n"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("import os; os.kill(os.getpid(), 9)", "99_mine.ipynb: its kernel was killed"),
        ("print(file=open('99_mine.ipynb', 'a'), flush=True)", "saved while it ran"),
    ],
)
def test_a_run_that_cannot_end_well_is_one_line_under_a_long_tmpdir(copy, tmp_path, code, message):
    path, long = write_notebook(copy, code), tmp_path / ("long" * 30)
    long.mkdir()
    command = [sys.executable, "-c", MAIN, "reproduce", "mine"]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "TMPDIR": str(long)}
    )
    assert message in done.stderr and done.stderr.count("\n") == 1
    assert nbformat.read(path, as_version=4).cells[-1].execution_count is None


def test_ctrl_c_waits_for_no_notebook(copy):
    write_notebook(copy, "open('started', 'w').close()\nimport time; time.sleep(3600)")
    with subprocess.Popen([sys.executable, "-c", MAIN, "reproduce", "mine"]) as process:
        try:
            while not (copy / "notebooks/started").exists() and process.poll() is None:
                time.sleep(0.1)
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 130
        finally:
            process.kill()


@pytest.mark.parametrize("name", ["20_g7_position.ipynb", "mine.ipynb"])
def test_two_notebooks_may_not_write_one_folder(copy, dangerband, name):
    shutil.copy(copy / G7, copy / "notebooks" / name)
    assert f"11_g7_position.ipynb and {name} would both write" in dangerband(
        "reproduce", name, fails=True
    )


def test_a_figure_that_fails_to_save_leaves_the_old_file(copy, monkeypatch):
    from matplotlib.figure import Figure

    def fail(_, file, **__):
        file.write(b"half") if hasattr(file, "write") else file.write_bytes(b"half")
        raise KeyboardInterrupt

    before = contents(copy / "figures")
    monkeypatch.setattr(Figure, "savefig", fail)
    with pytest.raises(KeyboardInterrupt):
        Run("g7_position", study="confirm").figure("position_delta", Figure(), "")
    assert contents(copy / "figures") == before


def test_another_n_says_where_it_wrote(copy, session):
    Run("g7_position", n=20).conclude({})
    assert "its files are in explored/n-20/confirm/g7_position" in session.said[-1]


def test_a_name_that_no_font_spells_gives_no_warning(session, tmp_path, recwarn):
    import matplotlib.pyplot as plt

    Run("mine", figures=tmp_path)
    figure, ax = plt.subplots()
    ax.set_title("模型 \U00013000")
    figure.canvas.draw()
    plt.close(figure)
    assert not recwarn


def test_a_notebook_that_reads_no_study_needs_none(copy, dangerband):
    (copy / "params/confirm.yaml").unlink()
    path = write_notebook(copy, "print(1)")
    dangerband("reproduce", "mine")
    assert nbformat.read(path, as_version=4).cells[-1].outputs[0].text == "1\n"
