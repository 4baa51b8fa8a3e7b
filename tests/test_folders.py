"""A command writes only into a folder that is new, empty or its own, and there only over what it wrote."""

import errno
import json
import subprocess
from pathlib import Path

import nbformat
import pytest

from dangerband_core import DangerbandError
from dangerband_core.edge.folders import MARK, Folder
from dangerband_core.edge.working_copy import OWN_README, lay_out, parameters_of
from dangerband_core.paths import SHIPPED
from tests.test_exploring import G7, write_notebook
from tests.test_site import COMMAND

RELEASED = Path(__file__).with_name("format1")


def held(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != MARK)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write(folder, command="site", **wanted):
    Folder(folder, command, lambda _: None).write({name.replace("_", "/"): text for name, text in wanted.items()})


@pytest.mark.parametrize(
    "command",
    [["reproduce", "--into"], ["site", "--out"], ["probe", "--model", "m", "--endpoint", "{url}", "--out"]],
    ids=lambda command: command[0],
)
def test_a_folder_of_the_users_is_refused_and_left_as_it_is(dangerband, server, tmp_path, command):
    mine = {"README.md": b"Caf\xe9", "index.html": b"mine", "results.csv": b"a,b", "study.yaml": b"name: probes-2026"}
    (tmp_path / "notebooks").mkdir()
    write_notebook(tmp_path, "print(1)")
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    before = held(tmp_path)
    assert "did not write" in dangerband(*(w.format(url=server.url) for w in command), tmp_path, fails=True)
    assert held(tmp_path) == before and not (tmp_path / MARK).exists() and not server.bodies


def test_only_its_own_unchanged_files_are_replaced_or_removed(tmp_path, capsys):
    write(tmp_path, a=b"1", b=b"1", gone_deep=b"1", edited=b"1")
    for name in ("b", "edited", "new", "mine"):
        (tmp_path / name).write_bytes(b"mine")
    for _ in range(2):
        write(tmp_path, a=b"2", b=b"2", new=b"2")
        assert held(tmp_path) == {"a": b"2"} | dict.fromkeys(("b", "edited", "new", "mine"), b"mine")
        assert "changed them: b, edited, new." in capsys.readouterr().err and not (tmp_path / "gone").exists()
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


def test_a_site_loses_the_page_of_a_notebook_that_is_gone_even_with_no_mark(tmp_path):
    root, out = tmp_path / "copy", tmp_path / "site"
    for name in ("notebooks", "params"):
        (root / name).mkdir(parents=True)
    (root / "params/reported.csv").touch()
    (root / "README.md").write_bytes(b"# Caf\xe9\r\n\r\nA short page that was saved on Windows.")
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("# X")]), root / "notebooks/x.ipynb")
    subprocess.run([COMMAND, "site", "--out", out], cwd=root, check=True, capture_output=True)
    assert (out / "x.html").exists() and "Café" in (out / "index.html").read_text()
    (out / "mine.html").write_text("mine")
    (root / "notebooks/x.ipynb").unlink()
    (out / MARK).unlink()
    subprocess.run([COMMAND, "site", "--out", out], cwd=root, check=True, capture_output=True)
    assert not list(out.rglob("x.*")) and (out / "mine.html").read_text() == "mine"


def test_a_copy_for_another_study_holds_no_shipped_output_and_keeps_edits(tmp_path):
    lay_out(tmp_path, {})
    (tmp_path / G7).write_text(edited := (tmp_path / G7).read_text().replace("odd order", "strange order"))
    lay_out(tmp_path, {"study": "qwen3"})
    assert (tmp_path / G7).read_text() == edited and (tmp_path / "README.md").read_text() == OWN_README
    for path in set(tmp_path.glob("notebooks/*")) - {tmp_path / G7}:
        assert not any(cell.get("outputs") for cell in nbformat.read(path, as_version=4).cells)


def test_a_copy_with_no_mark_is_brought_up_to_date_and_keeps_its_study(tmp_path, capsys):
    lay_out(tmp_path, {})
    (tmp_path / MARK).unlink()
    (tmp_path / "params/smollm.yaml").write_bytes((RELEASED / "smollm.yaml").read_bytes())
    for _, size, name in map(str.split, (RELEASED / "stored.txt").read_text().splitlines()):
        if name.endswith(".jsonl"):
            (then := tmp_path / name.replace("tests/format1", "frozen_data")).parent.mkdir(exist_ok=True)
            then.write_bytes((SHIPPED / name).read_bytes()[: int(size)])
    (tmp_path / "docs/glossary.md").write_text("mine")
    notebook = json.loads((tmp_path / G7).read_text())
    injected = {"metadata": {"tags": ["injected-parameters"]}, "source": ["# Parameters\n", 'study = "qwen3"\n']}
    (tmp_path / G7).write_text(json.dumps(notebook | {"cells": [injected, *notebook["cells"]]}))
    assert parameters_of(tmp_path) == {"study": "qwen3"}
    lay_out(tmp_path, {})
    assert [name for name, content in held(tmp_path).items() if content != (SHIPPED / name).read_bytes()] == [
        "docs/glossary.md"
    ]
    assert "changed them: docs/glossary.md." in capsys.readouterr().err


@pytest.mark.parametrize("where", [lambda notebook: notebook, lambda notebook: notebook.cells[2]])
def test_an_edit_to_metadata_alone_is_kept(tmp_path, where):
    lay_out(tmp_path, {})
    notebook = nbformat.read(tmp_path / G7, as_version=4)
    where(notebook).metadata["slideshow"] = {"slide_type": "slide"}
    nbformat.write(notebook, tmp_path / G7)
    lay_out(tmp_path, {"study": "qwen3"})
    assert nbformat.read(tmp_path / G7, as_version=4) == notebook
