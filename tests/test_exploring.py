"""Trying things out leaves the published results as they are, and a working copy honest."""

import shutil

import nbformat
import pytest

from dangerband_core.commands.working_copy import lay_out
from dangerband_core.notebook import Run
from dangerband_core.paths import SHIPPED
from tests.test_notebooks import contents, module

G7 = "notebooks/11_g7_position.ipynb"


@pytest.fixture
def copy(tmp_path, monkeypatch):
    lay_out(folder := tmp_path / "copy", with_results=True)
    shutil.copytree(SHIPPED / "figures/confirm/g7_position", folder / "figures/confirm/g7_position")
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("parameters", "folder"),
    [
        ({}, "figures/smollm"),
        ({"study": "params/smollm.yaml", "data": "frozen_data", "draws": 10_000}, "figures/smollm"),
        ({"n": 20, "seed": 1}, "explored/n-20_seed-1/smollm"),
        ({"data": "."}, "explored/data-*/smollm"),
        ({"study": "elsewhere/smollm.yaml"}, "explored/study-*/smollm"),
        ({"study": "elsewhere/mine.yaml", "n": 20}, "figures/mine"),
        ({"n": 20, "figures": "figures"}, "figures/smollm"),
    ],
)
def test_where_a_run_writes(copy, parameters, folder):
    (copy / "elsewhere").mkdir()
    for name in ("smollm", "mine"):
        (copy / f"elsewhere/{name}.yaml").write_text((copy / "params/smollm.yaml").read_text().replace("150", "50"))
    assert Run("g7_position", **parameters).folder.absolute().match(f"{copy}/{folder}/g7_position")


@pytest.mark.parametrize(("options", "folder"), [(["-p", "n", 20], "n-20"), ([], "edited")])
def test_another_n_or_an_edited_copy_writes_elsewhere_and_says_so(copy, options, folder):
    text, before = (copy / G7).read_text(), contents(copy / "figures")
    (copy / "mine.ipynb").write_text(text if options else text.replace("where the stale copies stand", "order"))
    code, out = module("papermill", "mine.ipynb", "out.ipynb", *options, cwd=copy)
    assert code == 0, out
    published = {path: content for path, content in before.items() if path.suffix not in (".png", ".pdf")}
    assert published.items() <= contents(copy / "figures").items()
    assert (copy / "figures/confirm/g7_position/position_delta.png").read_bytes() in before.values()
    assert (copy / "explored" / folder / "confirm/g7_position/position_delta.png").exists()
    assert f"its files are in explored/{folder}/confirm/g7_position" in (copy / "out.ipynb").read_text()
    assert (copy / "explored/.gitignore").read_text() == "*\n"


@pytest.mark.parametrize("name", ["20_g7_position.ipynb", "mine.ipynb"])
def test_two_notebooks_may_not_write_one_folder(copy, dangerband, name):
    shutil.copy(copy / G7, copy / "notebooks" / name)
    assert f"11_g7_position.ipynb and {name} would both write" in dangerband("reproduce", fails=True)


def test_a_copy_for_another_study_holds_no_shipped_output_and_keeps_edits(copy):
    (copy / G7).write_text(edited := (copy / G7).read_text().replace("odd order", "strange order"))
    lay_out(copy, with_results=False)
    assert (copy / G7).read_text() == edited and "SmolLM" not in (copy / "README.md").read_text()
    for path in set(copy.glob("notebooks/*")) - {copy / G7}:
        assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


def test_a_copy_that_was_cut_off_is_made_again(copy):
    (copy / G7).write_bytes((whole := (copy / G7).read_bytes())[:1000])
    lay_out(copy, with_results=True)
    assert (copy / G7).read_bytes() == whole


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
