from benchmarks.common import identity
from benchmarks.servers import agreement, serving, transformers_serve


def test_transformers_serve_gives_the_local_engines_replies(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    # So small a model seldom follows the format, which would otherwise stop the run.
    monkeypatch.setattr("dangerband_core.generation.runner._mendable_fault", lambda *_: None)
    model = identity("SmolLM2-135M")
    with serving(transformers_serve(model)) as url:
        assert agreement(model, url, 1, [], tmp_path) == (8, 8, 8)
