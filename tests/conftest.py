import gc
import os
import sys

import pytest
import torch
import yaml

from dangerband_core import cli
from dangerband_core.tools.recorder import NO_TRACING
from tests import tiny
from tests.server import Server

os.environ.update(NO_TRACING)  # before any test imports a framework
torch.set_num_threads(1)  # the tests run in two processes, and tiny models gain nothing from more
# No test cuts the power, and probes store thousands of answers one by one.
os.fsync = lambda _: None
# A search for garbage among the libraries and tables costs more than it frees.
gc.set_threshold(200_000)


@pytest.fixture(scope="session")
def tokenizer():
    made = tiny.make_tokenizer()
    tiny.make_model()
    # The runner collects garbage between models, and need not search the libraries each time.
    gc.freeze()
    return made


@pytest.fixture(scope="session")
def tiny_models(tmp_path_factory, tokenizer):
    """Three model folders, named a, b and c."""
    folders = [tmp_path_factory.mktemp("models") / name for name in "abc"]
    for seed, folder in enumerate(folders):
        tiny.make_model(seed=seed, num_hidden_layers=1).save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    return [str(folder) for folder in folders]


@pytest.fixture
def write_study(tmp_path, tiny_models):
    def write(**fields):
        study = {
            "ladder": tiny_models[:2],
            "levels": {"aggregation": "easy", "counting": "easy"},
            "budgets": {"answer": 4, "thinking": 6, "parent_note": 5},
            "experiments": {"core": {"n": 2, "doses": [1, 2]}},
        }
        (tmp_path / "tiny.yaml").write_text(yaml.safe_dump(study | fields, sort_keys=False))
        return tmp_path / "tiny.yaml"

    return write


@pytest.fixture
def dangerband(monkeypatch, capsys):
    """Run the command. Returns what it printed, or with `fails`, its error message."""

    def run(*arguments, fails=False):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["dangerband", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            cli.main()
        assert bool(exit_.value.code) == fails, exit_.value.code
        return str(exit_.value.code) if fails else capsys.readouterr().out

    return run


@pytest.fixture
def session(monkeypatch):
    from tests.execute import Session  # so that the tests of the GPU need no Jupyter

    return Session(monkeypatch)


@pytest.fixture
def server(monkeypatch):
    for variable in ("DANGERBAND_API_KEY", "OPENAI_API_KEY"):
        monkeypatch.delenv(variable, raising=False)
    with Server() as running:
        yield running
        running.shutdown()
