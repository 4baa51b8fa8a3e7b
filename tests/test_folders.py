"""A command writes only into a folder that is new, empty or its own, and there only over what it
wrote.
"""

import errno
import subprocess
from pathlib import Path

import nbformat
import pytest

from dangerband_core import DangerbandError, files
from dangerband_core.records import sha256
from dangerband_core.tools.folders import MARK, Folder
from dangerband_core.tools.working_copy import OWN_README, lay_out
from tests.test_exploring import G7, write_notebook
from tests.test_site import COMMAND


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MARK)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder, command="site", **wanted):
    Folder(folder, command).write({name.replace("_", "/"): text for name, text in wanted.items()})


@pytest.mark.parametrize(
    "command",
    [
        ["reproduce", "--into"],
        ["site", "--out"],
        ["probe", "--model", "m", "--endpoint", "{url}", "--out"],
    ],
    ids=lambda command: command[0],
)
def test_a_folder_of_the_users_is_refused_and_left_as_it_is(dangerband, server, tmp_path, command):
    mine = {
        "README.md": b"Caf\xe9",
        "index.html": b"mine",
        "results.csv": b"a,b",
        "study.yaml": b"name: probes-2026",
    }
    (tmp_path / "notebooks").mkdir()
    write_notebook(tmp_path, "print(1)")
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    before = held(tmp_path)
    assert "did not write" in dangerband(
        *(w.format(url=server.url) for w in command), tmp_path, fails=True
    )
    assert held(tmp_path) == before and not (tmp_path / MARK).exists() and not server.bodies


def test_its_results_are_made_again_or_removed_and_a_users_change_is_set_aside(tmp_path):
    write(tmp_path, a=b"1", b=b"1", gone_deep=b"1", edited=b"1")
    for name in ("b", "edited", "new", "mine"):
        (tmp_path / name).write_bytes(b"mine")
    aside = [f"{name}-{sha256(b'mine')[:8]}" for name in ("b", "edited", "new")]
    for _ in range(2):
        write(tmp_path, a=b"2", b=b"2", new=b"2")
        made = dict.fromkeys(("a", "b", "new"), b"2")
        assert held(tmp_path) == made | dict.fromkeys([*aside, "mine"], b"mine")
        assert not (tmp_path / "gone").exists()
    with pytest.raises(DangerbandError, match="`dangerband probe` did not write"):
        write(tmp_path, "probe")


def test_a_full_disk_leaves_the_old_files(tmp_path, monkeypatch):
    def fills_up(path, content, write_bytes=Path.write_bytes):
        write_bytes(path, content[:1])
        if content == b"too much":
            raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path, a=b"old", b=b"old")
    monkeypatch.setattr(Path, "write_bytes", fills_up)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, a=b"new", b=b"too much")
    assert held(tmp_path) == {"a": b"old", "b": b"old"}


def test_a_site_loses_the_page_of_a_notebook_that_is_gone(tmp_path):
    root, out = tmp_path / "copy", tmp_path / "site"
    for name in ("notebooks", "params"):
        (root / name).mkdir(parents=True)
    (root / "params/reported.csv").touch()
    (root / "README.md").write_bytes(b"# Caf\xe9\r\n\r\nA short page that was saved on Windows.")
    nbformat.write(
        nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# X")]),
        root / "notebooks/x.ipynb",
    )
    subprocess.run([COMMAND, "site", "--out", out], cwd=root, check=True, capture_output=True)
    assert (out / "x.html").exists() and "Café" in (out / "index.html").read_text()
    (out / "mine.html").write_text("mine")
    (root / "notebooks/x.ipynb").unlink()
    subprocess.run([COMMAND, "site", "--out", out], cwd=root, check=True, capture_output=True)
    assert not list(out.rglob("x.*")) and (out / "mine.html").read_text() == "mine"


def test_a_copy_for_another_study_holds_no_shipped_output_and_keeps_edits(tmp_path):
    lay_out(tmp_path, {})
    (tmp_path / G7).write_text(
        edited := (tmp_path / G7).read_text().replace("odd order", "strange order")
    )
    lay_out(tmp_path, {"study": "qwen3"})
    assert (tmp_path / G7).read_text() == edited and (
        tmp_path / "README.md"
    ).read_text() == OWN_README
    for path in set(tmp_path.glob("notebooks/*")) - {tmp_path / G7}:
        assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


def test_an_annotated_report_is_set_aside(dangerband, tmp_path):
    dangerband("report", "--out", tmp_path / "report.pdf")
    built = (tmp_path / "report.pdf").read_bytes()
    dangerband("report", "--out", tmp_path / "report.pdf")
    (tmp_path / "report.pdf").write_bytes(built + b"% a note in the margin")
    dangerband("report", "--out", tmp_path / "report.pdf")
    assert sorted(held(tmp_path).values()) == [built, built + b"% a note in the margin"]


def test_a_file_that_is_the_same_is_not_replaced(tmp_path, monkeypatch):
    """Windows would refuse, while a spreadsheet has it open."""
    write(tmp_path, a=b"1")
    files.replace(tmp_path / "b", b"1")
    before = [(tmp_path / name).stat().st_ino for name in "ab"]
    write(tmp_path, a=b"1")
    files.replace(tmp_path / "b", b"1")
    assert [(tmp_path / name).stat().st_ino for name in "ab"] == before


@pytest.mark.parametrize("where", [lambda notebook: notebook, lambda notebook: notebook.cells[2]])
def test_an_edit_to_metadata_alone_is_kept(tmp_path, where):
    lay_out(tmp_path, {})
    notebook = nbformat.read(tmp_path / G7, as_version=4)
    where(notebook).metadata["slideshow"] = {"slide_type": "slide"}
    nbformat.write(notebook, tmp_path / G7)
    lay_out(tmp_path, {"study": "qwen3"})
    assert nbformat.read(tmp_path / G7, as_version=4) == notebook
