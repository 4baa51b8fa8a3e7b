"""Real servers on loopback. Do they give the local engine's answers?

Usage: python -m benchmarks.servers [MODEL] [SCENARIOS]
"""

import os
import shutil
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


def main(label: str = "SmolLM2-360M", scenarios: str = "4") -> None:
    model = identity(label)
    with tempfile.TemporaryDirectory() as scratch:
        commands = {"transformers serve": transformers_serve(model)}
        if shutil.which("llama-server"):
            write_gguf(model, gguf := Path(scratch, "model.gguf"))
            commands["llama-server"] = llama_server(gguf, os.cpu_count() or 1)
        for name, command in commands.items():
            with serving(command) as url:
                total, replies, outcomes = agreement(
                    model, url, int(scenarios), [2, 32], Path(scratch)
                )
            print(
                f"{name}: of {total} answers, {replies} have the same reply and {outcomes} the same"
                " outcome"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
