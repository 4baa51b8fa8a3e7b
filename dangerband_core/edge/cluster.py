"""`dangerband run` in shards: a job per model and share of the scenarios, here or on Slurm.

All jobs write to the one data folder, whose stores take any number of writers. So nothing is merged
afterwards, and a job that is preempted or killed resumes like any run.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import submitit
from joblib import cpu_count
from tqdm import tqdm

from dangerband_core.benchmark.arms import Arm
from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.backend import connect
from dangerband_core.generation.plan import freeze_scenarios, unanswered
from dangerband_core.generation.runner import Runner, Shard

SLURM_MINUTES, LOCAL_MINUTES = 240, 10**6
MAX_REQUEUES = 20


@dataclass
class Job(submitit.helpers.Checkpointable):
    """Told of a preemption, submitit queues it again as it is."""

    archive: Archive
    experiments: list[str]
    model: str
    limit: int | None
    shard: Shard
    on_gpu: bool

    def __call__(self) -> str:
        """Returns the error that stopped it, if any."""
        if self.on_gpu and not self.archive.study.models[self.model].endpoint and not _gpus():
            return "A GPU was asked for, and torch finds no CUDA device in the job."
        runner = Runner(self.archive.reopened(), connect, self.limit, self.shard)
        for experiment in self.experiments:
            try:
                runner.run(experiment, self.model)
            except Incomplete:
                continue  # it waits for a parent's notes, which the next round has
            except (DangerbandError, OSError) as error:
                return str(error)
        return ""


@dataclass
class Cluster:
    shards: int
    gpus: Sequence[int] = ()
    """As torch counts them: among those of CUDA_VISIBLE_DEVICES, if that is set."""
    slurm: dict[str, str] | None = None
    """Options of `sbatch`."""

    @classmethod
    def from_options(cls, shards: int | None, gpus: str | None, slurm: str | None) -> "Cluster":
        if gpus is not None and (slurm is not None or not re.fullmatch(r"\d+(, *\d+)*", gpus)):
            raise DangerbandError("--gpus takes local devices, such as 0,1. With --slurm, ask for them as gres=gpu:1.")
        devices = [int(device) for device in gpus.split(",")] if gpus else []
        pairs = [re.fullmatch(r"(?:--)?([a-z][a-z_-]*)=(\S+)", word) for word in (slurm or "").split()]
        if not all(pairs):
            raise DangerbandError('--slurm takes options of sbatch with their values: "partition=gpu gres=gpu:1".')
        options = {pair[1].replace("-", "_"): pair[2] for pair in pairs if pair}
        if "cluster" in options:
            options["clusters"] = options.pop("cluster")
        if "," in options.get("clusters", "") or options.get("clusters") == "all":
            raise DangerbandError("--slurm takes one cluster, since jobs on several could share an id.")
        _minutes(options)
        return cls(shards or len(devices) or 1, devices, None if slurm is None else options)

    @property
    def _on_gpu(self) -> bool:
        return bool(self.gpus) or any("gpu" in f"{k}={v}" for k, v in (self.slurm or {}).items() if k.startswith("g"))

    def check_gpus(self) -> None:
        """Slurm's can only be checked by each job."""
        if self.gpus and max(self.gpus) >= (found := _gpus()):
            raise DangerbandError(
                f"--gpus asks for GPU {max(self.gpus)}, and torch finds {found} CUDA devices, which it counts from 0."
            )

    def run(self, archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None) -> int:
        """Round after round, as some answers decide what else is asked. Returns how many were generated."""
        if self.slurm is not None and not shutil.which("sbatch"):
            raise DangerbandError("--slurm needs sbatch, which is not on this machine's PATH.")
        before = _stored(archive)
        while work := _next_round(archive, experiments, model, limit):
            start = _stored(archive)
            jobs = [
                Job(archive.reopened(), names, label, limit, Shard(i, self.shards), self._on_gpu)
                for label, names in work.items()
                for i in range(self.shards)
            ]
            failures = self._run_jobs(archive, jobs)
            if _stored(archive := archive.reopened()) == start:
                cause = failures[0] if failures else "No job stored an answer here. Do all machines share this folder?"
                raise DangerbandError(f"{cause} The jobs' logs are in {archive.data / 'logs'}.")
            if failures:
                tqdm.write(f"{len(failures)} jobs did not finish, and will be resumed. {failures[0]}")
        return _stored(archive) - before

    def _run_jobs(self, archive: Archive, jobs: list[Job]) -> list[str]:
        # Slurm does its own queuing. Here, the shards of one model take all the devices.
        at_once = len(jobs) if self.slurm is not None else self.shards
        failures = []
        with tqdm(total=len(jobs), desc="shards", unit="job", smoothing=0) as bar:
            for first in range(0, len(jobs), at_once):
                running = self._submit(archive, jobs[first : first + at_once])
                try:
                    while running:
                        time.sleep(1 if self.slurm is None else 10)
                        for job in self._ended(running):
                            failures.append(_failure(job))
                            running.remove(job)
                            bar.update()
                finally:
                    self._cancel(running)
        return list(filter(None, failures))

    def _ended(self, jobs: list[Any]) -> list[Any]:
        if self.slurm is None:
            return [job for job in jobs if job.done()]
        # submitit would ask the accounting database, which not every cluster has.
        queue = self._ask_slurm("squeue", "--me", "--all", "--array", "--noheader", "--format=%i")
        if queue.returncode:
            tqdm.write(f"Still waiting, as squeue failed: {queue.stderr.strip()}")
        return [] if queue.returncode else [job for job in jobs if job.job_id not in queue.stdout.split()]

    def _cancel(self, jobs: list[Any]) -> None:
        if self.slurm is None:
            for job in jobs:
                job.cancel(check=False)
        elif jobs:
            self._ask_slurm("scancel", *(job.job_id for job in jobs))

    def _ask_slurm(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Of the cluster that took the jobs, and without the user's own filters, which could hide them."""
        env = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
        if cluster := (self.slurm or {}).get("clusters") or env.get("SBATCH_CLUSTERS"):
            env["SLURM_CLUSTERS"] = cluster
        return subprocess.run(command, capture_output=True, text=True, env=env)

    def _submit(self, archive: Archive, jobs: list[Job]) -> list[Any]:
        logs = archive.data / "logs"
        if self.slurm is not None:
            slurm = submitit.SlurmExecutor(logs, max_num_timeout=MAX_REQUEUES)
            # By its own `time`, submitit tells a time-out, which it counts, from a preemption.
            others = {name: value for name, value in self.slurm.items() if name != "time"}
            slurm.update_parameters(job_name="dangerband", time=_minutes(self.slurm), additional_parameters=others)
            try:
                return slurm.submit_array(jobs)
            except submitit.core.utils.FailedJobError as error:
                raise DangerbandError(f"sbatch refused the jobs: {' '.join(str(error).split())}") from None
        submitted = []
        for job in jobs:
            local = submitit.LocalExecutor(logs, max_num_timeout=MAX_REQUEUES)
            local.update_parameters(timeout_min=LOCAL_MINUTES)
            if self.gpus:
                device, allowed = self.gpus[job.shard.number % len(self.gpus)], os.environ.get("CUDA_VISIBLE_DEVICES")
                name = allowed.split(",")[device].strip() if allowed else str(device)  # it may be a UUID
                local.update_parameters(setup=[f"export CUDA_VISIBLE_DEVICES={shlex.quote(name)}"])
            os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cpu_count() // self.shards)))
            submitted.append(local.submit(job))
        return submitted


def _minutes(options: dict[str, str]) -> int:
    """Of sbatch's `time`, which is M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    if not (time := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", options.get("time", str(SLURM_MINUTES)))):
        raise DangerbandError("--slurm takes a time such as 60, 4:00:00 or 1-12.")
    parts = list(map(int, time[2].split(":")))
    hours, minutes, seconds = [*([] if time[1] or len(parts) == 3 else [0]), *parts, 0, 0][:3]
    return (int(time[1] or 0) * 24 + hours) * 60 + minutes + bool(seconds)


def _gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _failure(job: Any) -> str:
    with suppress(submitit.core.utils.UncompletedJobError):
        if job.paths.result_pickle.exists():
            return str(job.result())
    return f"Job {job.job_id} was killed or crashed."


def _stored(archive: Archive) -> int:
    return sum(len(store.answers) for label in archive.study.models if (store := archive.store(label)))


def _next_round(
    archive: Archive, experiments: Sequence[str], model: str | None, limit: int | None
) -> dict[str, list[str]]:
    """For each model, the experiments that it can get on with."""
    study, work = archive.study, dict[str, list[str]]()
    for experiment in sorted(experiments, key=lambda name: name != "core"):
        needs_core = any(arm.needs_control for arm in study.arms(experiment).values())
        if needs_core and any("core" in names for names in work.values()):
            continue
        try:
            wanted = Runner(archive, connect, limit).plan(experiment, model)
        except Incomplete:
            continue  # the caller's own pass says why
        # Records of a data set are chosen here, once, so that no two shards can choose differently.
        freeze_scenarios(archive, experiment, partial(Arm.planned, limit=limit))
        asked = {missing.model for _, missing in unanswered(archive, wanted) if model in (None, missing.model)}
        for label in (label for label in study.models if label in asked):
            work.setdefault(label, []).append(experiment)
    return work
