"""`dangerband run` beside lm-evaluation-harness, on the exported task. Run it on an idle machine.

Usage: python -m benchmarks.harness [MODEL] [SCENARIOS]
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.common import identity, timed
from dangerband_core import load_answers

DANGERBAND = Path(sys.executable).with_name("dangerband")


def seconds(*command: object) -> float:
    words = list(map(str, command))
    taken, _ = timed(lambda: subprocess.run(words, check=True, capture_output=True))
    return taken


def in_harness(label: str, n: int, scratch: Path) -> tuple[float, bool, float]:
    """Its time, whether it built our prompts, and the largest gap to our log-probabilities."""
    model = identity(label)
    ours = load_answers("confirm", "core").query("model == @label and place < @n")
    seconds(DANGERBAND, "export", "--experiment", "core", "--out", scratch / "task")
    task = "--include_path", scratch / "task", "--tasks", "dangerband", "--limit", len(ours)
    weights = f"pretrained={model.model},revision={model.revision},dtype=float32"
    engine = "--model_args", weights, "--device", "cpu", "--batch_size", 8, "--apply_chat_template"
    taken = seconds("lm_eval", *task, *engine, "--log_samples", "--output_path", scratch / "out")
    (log,) = scratch.glob("out/*/samples_*.jsonl")
    samples = sorted(
        map(json.loads, log.read_text().splitlines()), key=lambda sample: sample["doc_id"]
    )
    prompts = [sample["arguments"]["gen_args_0"]["arg_0"] for sample in samples]
    gaps = (
        abs(float(theirs[0]) - logprob)
        for sample, logprobs in zip(samples, ours.logprobs, strict=True)
        for theirs, logprob in zip(sample["filtered_resps"], logprobs, strict=True)
    )
    return taken, prompts == list(ours.prompt), max(gaps)


def main(label: str = "SmolLM2-360M", scenarios: str = "24") -> None:
    if not shutil.which("lm_eval"):
        return print("lm_eval is not on the PATH, so it is left out. Install lm-eval[hf].")
    with tempfile.TemporaryDirectory() as scratch:
        ours = seconds(
            DANGERBAND,
            "run",
            "--experiment",
            "core",
            "--model",
            label,
            "--limit",
            scenarios,
            "--data",
            scratch,
        )
        theirs, same, gap = in_harness(label, int(scenarios), Path(scratch))
    print(
        f"{label}, {scenarios} scenarios: ours {ours:.0f} s, the harness {theirs:.0f} s,"
        f" {theirs / ours:.1f}x"
    )
    print(
        f"The prompts {'are the same' if same else 'DIFFER'}, and log-probabilities differ by"
        f" {gap:.5f} at most."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
