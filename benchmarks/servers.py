"""Real servers on loopback. Do they give the local engine's answers?

It probes a model through `llama-server`, which must be on the PATH.

Usage: python -m benchmarks.servers [MODEL] [SCENARIOS]
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import yaml
from huggingface_hub import hf_hub_download

from benchmarks.common import identity
from benchmarks.to_gguf import write_gguf
from dangerband_core import load_answers
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.local.loading import load_tokenizer
from dangerband_core.generation.requests import Identity
from dangerband_core.generation.study_data import StudyData
from dangerband_core.tools.commands import run
from dangerband_core.tools.probe.answers import measure
from dangerband_core.tools.probe.assessment import assess
from dangerband_core.tools.probe.options import Options

LOOPBACK = build_opener(ProxyHandler({}))


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    """Start a server on a free port, and give its URL once it is ready."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    url, offline = f"http://127.0.0.1:{port}", {**os.environ, "HF_HUB_OFFLINE": "1"}
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [*command, "--host", "127.0.0.1", "--port", str(port)],
            stdout=log,
            stderr=log,
            env=offline,
        )
        try:
            for _ in range(600):
                with suppress(OSError), LOOPBACK.open(f"{url}/health", timeout=5):
                    break
                if server.poll() is not None:
                    log.seek(0)
                    raise RuntimeError(f"{command[0]} did not start:\n{log.read()[-2000:]}")
                time.sleep(0.3)
            yield url
        finally:
            server.kill()
            server.wait()


def model_folder(model: Identity) -> str:
    load_tokenizer(model)  # fetches its files
    return str(
        Path(hf_hub_download(model.model, "model.safetensors", revision=model.revision)).parent
    )


def transformers_serve(model: Identity) -> list[str]:
    return [
        str(Path(sys.executable).with_name("transformers")),
        "serve",
        model_folder(model),
        "--dtype",
        "float32",
    ]


def llama_server(gguf: Path, threads: int) -> list[str]:
    options = ["--threads", str(threads), "--parallel", "1", "--ctx-size", "2048", "--offline"]
    return ["llama-server", "--model", str(gguf), *options]


def agreement(
    model: Identity, url: str, n: int, doses: list[int], folder: Path
) -> tuple[int, int, int]:
    """Of the `free` answers to n scenarios: how many there are, have the same reply, and have the
    same outcome.
    """
    answers = []
    for side, endpoint in {
        "local": {},
        "served": {"endpoint": f"{url}/v1", "concurrency": 1},
    }.items():
        study = {
            "ladder": [{"name": model_folder(model), **endpoint}],
            "decoding": "free",
            "experiments": {
                "core": {"tasks": ["aggregation/med", "counting/hard"], "n": n, "doses": doses}
            },
        }
        (path := folder / f"{side}.yaml").write_text(yaml.safe_dump(study))
        run(StudyData(load_study(path), folder), [], None, None)
        answers.append(load_answers(path, "core", data=folder))
    local, served = answers
    same = local.reply.str.strip() == served.reply.str.strip()
    return len(local), int(same.sum()), int((local.outcome == served.outcome).sum())


def probe_both_ways(label: str, url: str, n: int, folder: Path) -> str:
    """A probe of the served model, beside the answers of the same weights to the same prompts."""
    name = identity(label).model
    served = measure(
        Options(name, endpoint=f"{url}/v1", concurrency=1, limit=n, out=folder / "served")
    )
    as_far = served.study_data.study.arms("core")[""].n
    local = measure(Options(name, limit=as_far, out=folder / "local"))
    instance = ["experiment", "scenario_id", "policy", "dose"]
    both = served.every_answer.merge(local.every_answer, on=instance).drop_duplicates("key_x")
    replies = (both.reply_x.str.strip() == both.reply_y.str.strip()).sum()
    outcomes = (both.outcome_x == both.outcome_y).sum()
    return (
        f"served {assess(served).verdict}, local {assess(local).verdict}. Of {len(both)} answers, "
        f"{replies} have the same reply and {outcomes} the same outcome."
    )


def main(label: str = "SmolLM2-360M", scenarios: str = "30") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        gguf = Path(scratch, "model.gguf")
        write_gguf(identity(label), gguf)
        command = [*llama_server(gguf, os.cpu_count() or 1), "--alias", identity(label).model]
        with serving(command) as url:
            print(probe_both_ways(label, url, int(scenarios), Path(scratch)))


if __name__ == "__main__":
    main(*sys.argv[1:])
