"""The wheel, installed outside the checkout with none of its extras."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from dangerband_core.paths import SHIPPED

# Not by a None in sys.modules, which scipy takes for a module.
HIDE = """
import os, sys

class Absent:
    def find_spec(name, *_):
        if name in os.environ["WITHOUT"].split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Runs its command.

    To save a download, it borrows the libraries of this environment, less those named.
    """
    home = tmp_path_factory.mktemp("installed")
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", home, SHIPPED], check=True, capture_output=True
    )
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", home / "env"], check=True)
    install = ["--python", home / "env/bin/python", "install", "--no-deps", *home.glob("*.whl")]
    subprocess.run([*pip, *install], check=True, capture_output=True)
    (packages,) = home.glob("env/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (packages / "without.py").write_text(HIDE)
    (packages / "without.pth").write_text("import without")

    def command(*arguments, without="torch transformers huggingface_hub openai submitit"):
        words = [home / "env/bin/dangerband", *map(str, arguments)]
        env = {**os.environ, "WITHOUT": without}
        return subprocess.run(words, cwd=home, env=env, capture_output=True, text=True)

    return command


def test_it_reproduces_into_a_folder_and_never_into_itself(installed, tmp_path):
    assert (
        "--into" in installed("reproduce").stderr and "--data" in installed("run", "smollm").stderr
    )
    done = installed("reproduce", "your_model", "--study", "confirm", "--into", tmp_path)
    assert done.returncode == 0, done.stderr
    for file in ("results.csv", "among_the_shipped.csv"):
        relative = Path("figures/confirm/your_model", file)
        assert (tmp_path / relative).read_text() == (SHIPPED / relative).read_text()
    assert len(list(tmp_path.glob("notebooks/*"))) == len(list(SHIPPED.glob("notebooks/*.ipynb")))


def test_it_builds_the_report_that_is_committed(installed, tmp_path):
    done = installed("report", "--out", tmp_path / "new/folder.pdf")
    assert (tmp_path / "new/folder.pdf").read_bytes() == (SHIPPED / "report.pdf").read_bytes(), (
        done.stderr
    )


def test_it_probes_an_endpoint_without_torch(installed, server):
    options = [
        "--endpoint",
        server.url,
        "--tasks",
        SHIPPED / "params/example_tasks.csv",
        "--limit",
        2,
        "--json",
    ]
    done = installed("probe", "--model", "served", *options, without="torch transformers submitit")
    assert json.loads(done.stdout)["verdict"] == "floor", done.stderr


@pytest.mark.parametrize(
    ("extra", "arguments"),
    [
        ("generate", ["probe", "--model", "a/b"]),
        ("endpoint", ["probe", "--model", "c", "--endpoint", "{url}"]),
        ("cluster", ["run", "smollm", "--data", "answers", "--shards", "2"]),
    ],
)
def test_a_missing_extra_gets_its_install_command(installed, server, extra, arguments):
    message = installed(*(word.format(url=server.url) for word in arguments)).stderr
    assert f"pip install 'dangerband[{extra}] @ file://" in message and message.count("\n") == 1
