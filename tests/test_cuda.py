"""The CUDA path, against the plain engine on the CPU. Skipped where there is no GPU."""

import pytest
import torch

from dangerband_core.generation.local.model import KNOWN, best_engine
from dangerband_core.generation.local.plain import PlainEngine
from dangerband_core.generation.local.tree import TreeEngine
from dangerband_core.generation.replay import compare
from dangerband_core.generation.store import AnswerStore
from tests.test_scoring import ASKED
from tests.tiny import make_model, requests

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.mark.parametrize("kind", [*KNOWN, "t5"])
def test_every_decoding_agrees_with_the_cpu(tokenizer, kind):
    # A prompt at dose 128 takes more than one pass.
    asked = [*ASKED, *requests(tokenizer, "closed", doses=(1, 128)), *requests(tokenizer, "free")]
    engine = best_engine(make_model(kind, sliding_window=None).cuda(), tokenizer)
    assert isinstance(engine, PlainEngine if kind == "t5" else TreeEngine)
    reference = PlainEngine(make_model(kind, sliding_window=None), tokenizer).answer_all(asked)
    assert {
        compare(a, b, "float32") for a, b in zip(engine.answer_all(asked), reference, strict=True)
    } == {"same"}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
@pytest.mark.parametrize("options", [(), ("--gpus", 0)], ids=["alone", "sharded"])
def test_a_run_on_the_gpu_replays_on_the_cpu(
    write_study, dangerband, tmp_path, monkeypatch, dtype, options
):
    arms = {
        "closed": {},
        "free": {"decoding": "free"},
        "cloze": {"form": "cloze", "templates": ["plain"]},
    }
    forms = {"n": 2, "doses": [2], "arms": arms}
    study = write_study(dtype=dtype, experiments={"core": {"n": 2, "doses": [2]}, "forms": forms})
    dangerband("run", study, "--data", tmp_path, *options)
    runs = [
        run
        for folder in tmp_path.glob("answers/*/*/")
        for run in AnswerStore(folder).manifest.runs.values()
    ]
    assert {(run["device"], run["engine"]) for run in runs} == {
        (torch.cuda.get_device_name(), "tree")
    }
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "Replayed 60:" in dangerband(
        "verify", "--study", study, "--data", tmp_path, "--replay", 60
    )
