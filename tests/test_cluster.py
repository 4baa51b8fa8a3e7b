"""Sharded runs, on submitit's local executor."""

import os
import re
import signal
import threading
import time
from functools import partial
from types import SimpleNamespace

import psutil
import pytest
import torch

from dangerband_core import DangerbandError
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.runner import Shard
from dangerband_core.generation.store import AnswerStore
from dangerband_core.generation.study_data import StudyData
from dangerband_core.tools.cluster import Cluster, Job, _minutes
from tests.server import follows_the_last_note

EXPERIMENTS = {
    "core": {"n": 4, "doses": [2]},
    "g1": {"n": 2, "doses": [2], "models": ["control"], "filler": "neutral"},
    "live_fork": {"n": 2, "doses": [1], "tasks": ["aggregation"], "parent": "b"},
}


def answers(data):
    return {folder.parent.name: AnswerStore(folder).answers for folder in data.glob("answers/*/*")}


@pytest.fixture
def study(write_study, server):
    server.reply = lambda text: f"{follows_the_last_note(text)}\n{len(text)}"
    ladder = [{"name": name, "endpoint": server.url, "concurrency": 1} for name in "ab"]
    return write_study(ladder=ladder, decoding="free", experiments=EXPERIMENTS)


def test_shards_with_real_weights_give_a_single_runs_answers(
    write_study, tiny_models, dangerband, tmp_path
):
    study = write_study(ladder=tiny_models[:1], decoding="free")
    single = dangerband("run", study, "--data", tmp_path / "single")
    assert dangerband("run", study, "--data", tmp_path / "sharded", "--shards", 2) == single
    assert answers(tmp_path / "sharded") == answers(tmp_path / "single")
    assert len(list(tmp_path.glob("sharded/logs/*_result.pkl"))) == 2


def test_a_preempted_shard_resumes_and_later_rounds_follow(
    study, server, dangerband, tmp_path, monkeypatch
):
    dangerband("run", study, "--data", tmp_path / "single")
    submit, jobs = Cluster._submit, []
    monkeypatch.setattr(Cluster, "_submit", lambda *a: jobs.extend(new := submit(*a)) or new)
    once = threading.Lock()

    def preempt(body):
        if body["max_tokens"] > 1 and once.acquire(blocking=False):
            for job in jobs:
                while "Loading pickle" not in (job.stdout() or ""):
                    time.sleep(0.1)
            time.sleep(0.5)
            for job in jobs:
                for worker in psutil.Process(int(job.job_id)).children():
                    worker.send_signal(signal.SIGUSR2)  # Slurm's warning of a preemption
            time.sleep(2)

    server.fault = preempt
    dangerband("run", study, "--data", tmp_path / "sharded", "--shards", 2)
    assert any("Requeued job" in job.stdout() for job in jobs)
    assert answers(tmp_path / "sharded") == answers(tmp_path / "single")
    assert "Nothing is missing" in dangerband("status", study, "--data", tmp_path / "sharded")


def test_a_failing_shard_ends_the_run_with_its_cause(study, server, dangerband, tmp_path):
    server.fault = lambda body: (
        (404, {"error": "no such model"}) if body["max_tokens"] > 1 else None
    )
    message = dangerband(
        "run", study, "--model", "a", "--data", tmp_path, "--shards", 1, fails=True
    )
    assert "no such model" in message and str(tmp_path / "logs") in message


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no CUDA device")
def test_a_gpu_that_is_not_there_is_an_error(write_study, dangerband, tmp_path):
    assert "finds 0 CUDA devices" in dangerband(
        "run", write_study(), "--gpus", 0, "--data", tmp_path, fails=True
    )
    on_gpu = Cluster.from_options(None, None, "gres=gpu:1")._on_gpu
    assert (
        "no CUDA device"
        in Job(
            StudyData(load_study(write_study()), tmp_path), ["core"], "a", None, Shard(), on_gpu
        )()
    )
    assert not any(answers(tmp_path).values())


def test_a_job_in_a_hidden_partition_has_not_ended(tmp_path, monkeypatch):
    (squeue := tmp_path / "squeue").write_text('#!/bin/sh\ncase "$*" in *--all*) echo 7_0;; esac\n')
    squeue.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    jobs = [SimpleNamespace(job_id=name) for name in ("7_0", "7_1")]
    assert Cluster(2, slurm={})._ended(jobs) == jobs[1:]


def test_slurm_is_asked_on_the_jobs_cluster_and_without_the_users_filters(tmp_path, monkeypatch):
    scripts = {
        "squeue": '[ "$SLURM_CLUSTERS/$SQUEUE_PARTITION" = annex/ ] && echo 7_0; true',
        "scancel": f'echo "$SLURM_CLUSTERS $*" > {tmp_path}/cancelled',
        "sbatch": "echo Submitted batch job 7 on cluster annex",
        "srun": "true",
    }
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    cluster = Cluster.from_options(2, None, "clusters=annex time=1:30:00")
    jobs = cluster._submit(SimpleNamespace(folder=tmp_path), [str, str])
    assert cluster._ended(jobs) == jobs[1:] and jobs[0].submission()._timeout_min == 90
    assert re.findall(r"--time=(.*)", next(tmp_path.glob("logs/*.sh")).read_text()) == ["90"]
    cluster._cancel(jobs)
    assert (tmp_path / "cancelled").read_text() == "annex 7_0 7_1\n"


@pytest.mark.parametrize(
    ("time", "minutes"), [("60", 60), ("5:30", 6), ("2:00:00", 120), ("1-2", 1560), ("1-0:5", 1445)]
)
def test_every_spelling_of_a_time(time, minutes):
    assert _minutes({"time": time}) == minutes


def test_gpus_are_counted_within_the_allocation(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-5f")
    monkeypatch.setattr("dangerband_core.tools.cluster._gpus", lambda: 2)
    job = partial(os.getenv, "CUDA_VISIBLE_DEVICES")
    job.shard = Shard(1, 2)
    (submitted,) = Cluster.from_options(None, "0,1", None)._submit(
        SimpleNamespace(folder=tmp_path), [job]
    )
    assert submitted.result() == "GPU-5f"
    with pytest.raises(DangerbandError, match="GPU 4, and torch finds 2"):
        Cluster.from_options(None, "4", None).check_gpus()


def test_options():
    assert Cluster.from_options(None, "0, 2", None) == Cluster(2, [0, 2])
    assert Cluster.from_options(8, None, "gres=gpu:1 --mem-per-cpu=4G").slurm == {
        "gres": "gpu:1",
        "mem_per_cpu": "4G",
    }
    for gpus, slurm in (
        ("all", None),
        ("0", ""),
        (None, "gpu"),
        (None, "time=soon"),
        (None, "clusters=a,b"),
    ):
        with pytest.raises(DangerbandError, match="takes"):
            Cluster.from_options(None, gpus, slurm)
