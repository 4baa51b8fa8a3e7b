"""`dangerband run` in shards: a job per model and share of the scenarios, here or on Slurm.

All jobs write to the one data folder, whose stores take any number of writers. So nothing is
merged afterwards, and a job that is preempted or killed resumes like any run.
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
from dangerband_core.generation.backend import connect
from dangerband_core.generation.plan import freeze_scenarios, unanswered
from dangerband_core.generation.runner import Runner, Shard
from dangerband_core.generation.study_data import StudyData

SLURM_MINUTES = 240
LOCAL_MINUTES = 10**6
MAX_REQUEUES = 20


@dataclass
class Job(submitit.helpers.Checkpointable):
    """One model's share of the scenarios. If it is preempted, submitit queues it again."""

    study_data: StudyData
    experiments: list[str]
    model: str
    limit: int | None
    shard: Shard
    on_gpu: bool

    def __call__(self) -> str:
        """Run the job, and return the error that stopped it, if any."""
        is_local = not self.study_data.study.models[self.model].endpoint
        if self.on_gpu and is_local and not _gpus():
            return "A GPU was asked for, and torch finds no CUDA device in the job."
        runner = Runner(self.study_data.reopened(), connect, self.limit, self.shard)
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
    """Where the jobs of a run go: to processes on this machine, or to Slurm."""

    shards: int
    gpus: Sequence[int] = ()
    """The local GPUs as torch counts them: among CUDA_VISIBLE_DEVICES, if that is set."""
    slurm: dict[str, str] | None = None
    """The options of `sbatch`, or None for this machine."""

    @classmethod
    def from_options(cls, shards: int | None, gpus: str | None, slurm: str | None) -> "Cluster":
        """The cluster that the options of `dangerband run` describe."""
        if gpus is not None and (slurm is not None or not re.fullmatch(r"\d+(, *\d+)*", gpus)):
            raise DangerbandError(
                "--gpus takes local devices, such as 0,1. With --slurm, ask for them as gres=gpu:1."
            )
        devices = [int(device) for device in gpus.split(",")] if gpus else []
        options = None if slurm is None else _sbatch_options(slurm)
        return cls(shards or len(devices) or 1, devices, options)

    @property
    def _on_gpu(self) -> bool:
        options = (f"{name}={value}" for name, value in (self.slurm or {}).items())
        # `gres=gpu:1`, `gpus=1` and `gpus_per_node=1` all ask for one.
        return bool(self.gpus) or any(text.startswith("g") and "gpu" in text for text in options)

    def check_gpus(self) -> None:
        """Refuse local GPUs that are not there. Slurm's are checked by each job."""
        if self.gpus and max(self.gpus) >= _gpus():
            raise DangerbandError(
                f"--gpus asks for GPU {max(self.gpus)}, and torch finds {_gpus()} CUDA devices,"
                " which it counts from 0."
            )

    def run(
        self,
        study_data: StudyData,
        experiments: Sequence[str],
        model: str | None,
        limit: int | None,
    ) -> int:
        """Run jobs until nothing is left, and return how many answers they stored.

        It goes in rounds, since some answers decide what else is asked.
        """
        if self.slurm is not None and not shutil.which("sbatch"):
            raise DangerbandError("--slurm needs sbatch, which is not on this machine's PATH.")
        before = _stored(study_data)
        while True:
            work = _next_round(study_data, experiments, model, limit)
            if not work:
                return _stored(study_data) - before
            start = _stored(study_data)
            jobs = [
                Job(study_data.reopened(), names, label, limit, Shard(i, self.shards), self._on_gpu)
                for label, names in work.items()
                for i in range(self.shards)
            ]
            failures = self._run_jobs(study_data, jobs)
            study_data = study_data.reopened()
            if _stored(study_data) == start:
                cause = (
                    failures[0]
                    if failures
                    else "No job stored an answer here. Do all machines share this folder?"
                )
                raise DangerbandError(
                    f"{cause} The jobs' logs are in {study_data.folder / 'logs'}."
                )
            if failures:
                tqdm.write(
                    f"{len(failures)} jobs did not finish, and will be resumed. {failures[0]}"
                )

    def _run_jobs(self, study_data: StudyData, jobs: list[Job]) -> list[str]:
        """Run these jobs to their end, and return the errors of those that failed."""
        # Slurm does its own queuing. Here, the shards of one model take all the devices.
        at_once = len(jobs) if self.slurm is not None else self.shards
        failures = []
        with tqdm(total=len(jobs), desc="shards", unit="job", smoothing=0) as bar:
            for first in range(0, len(jobs), at_once):
                running = self._submit(study_data, jobs[first : first + at_once])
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
            return []
        return [job for job in jobs if job.job_id not in queue.stdout.split()]

    def _cancel(self, jobs: list[Any]) -> None:
        if self.slurm is None:
            for job in jobs:
                job.cancel(check=False)
        elif jobs:
            self._ask_slurm("scancel", *(job.job_id for job in jobs))

    def _ask_slurm(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Run a command on the jobs' cluster, without a user's filters that could hide them."""
        env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SQUEUE_", "SCANCEL_"))
        }
        cluster = (self.slurm or {}).get("clusters") or env.get("SBATCH_CLUSTERS")
        if cluster:
            env["SLURM_CLUSTERS"] = cluster
        return subprocess.run(command, capture_output=True, text=True, env=env)

    def _submit(self, study_data: StudyData, jobs: list[Job]) -> list[Any]:
        logs = study_data.folder / "logs"
        if self.slurm is not None:
            slurm = submitit.SlurmExecutor(logs, max_num_timeout=MAX_REQUEUES)
            # By its own `time`, submitit tells a time-out, which it counts, from a preemption.
            others = {name: value for name, value in self.slurm.items() if name != "time"}
            slurm.update_parameters(
                job_name="dangerband", time=_minutes(self.slurm), additional_parameters=others
            )
            try:
                return slurm.submit_array(jobs)
            except submitit.core.utils.FailedJobError as error:
                raise DangerbandError(
                    f"sbatch refused the jobs: {' '.join(str(error).split())}"
                ) from None
        submitted = []
        for job in jobs:
            local = submitit.LocalExecutor(logs, max_num_timeout=MAX_REQUEUES)
            local.update_parameters(timeout_min=LOCAL_MINUTES)
            if self.gpus:
                device = self.gpus[job.shard.number % len(self.gpus)]
                allowed = os.environ.get("CUDA_VISIBLE_DEVICES")  # it may list UUIDs
                name = allowed.split(",")[device].strip() if allowed else str(device)
                local.update_parameters(setup=[f"export CUDA_VISIBLE_DEVICES={shlex.quote(name)}"])
            os.environ.setdefault("OMP_NUM_THREADS", str(max(1, cpu_count() // self.shards)))
            submitted.append(local.submit(job))
        return submitted


def _sbatch_options(text: str) -> dict[str, str]:
    """The options in `--slurm`, under the names that submitit takes."""
    options = {}
    for word in text.split():
        pair = re.fullmatch(r"(?:--)?([a-z][a-z_-]*)=(\S+)", word)
        if not pair:
            raise DangerbandError(
                '--slurm takes options of sbatch with their values: "partition=gpu gres=gpu:1".'
            )
        name = pair[1].replace("-", "_")
        options["clusters" if name == "cluster" else name] = pair[2]
    if "," in options.get("clusters", "") or options.get("clusters") == "all":
        raise DangerbandError("--slurm takes one cluster, since jobs on several could share an id.")
    _minutes(options)  # a bad time fails before any model is tried
    return options


def _minutes(options: dict[str, str]) -> int:
    """The minutes in sbatch's `time`, which is M, M:S, H:M:S, D-H, D-H:M or D-H:M:S."""
    time = re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", options.get("time", str(SLURM_MINUTES)))
    if not time:
        raise DangerbandError("--slurm takes a time such as 60, 4:00:00 or 1-12.")
    days, clock = time.groups()
    parts = [int(part) for part in clock.split(":")]
    if days is None and len(parts) < 3:
        parts.insert(0, 0)  # it begins with the minutes
    hours, minutes, seconds = [*parts, 0, 0][:3]
    return (int(days or 0) * 24 + hours) * 60 + minutes + (1 if seconds else 0)


def _gpus() -> int:
    import torch

    return torch.cuda.device_count() if torch.cuda.is_available() else 0


def _failure(job: Any) -> str:
    with suppress(submitit.core.utils.UncompletedJobError):
        if job.paths.result_pickle.exists():
            return str(job.result())
    return f"Job {job.job_id} was killed or crashed."


def _stored(study_data: StudyData) -> int:
    stores = map(study_data.store, study_data.study.models)
    return sum(len(store.answers) for store in stores if store)


def _next_round(
    study_data: StudyData, experiments: Sequence[str], model: str | None, limit: int | None
) -> dict[str, list[str]]:
    """For each model, the experiments that it can get on with."""
    study = study_data.study
    work: dict[str, list[str]] = {}
    for experiment in sorted(experiments, key=lambda name: name != "core"):
        needs_core = any(arm.needs_control for arm in study.arms(experiment).values())
        if needs_core and any("core" in names for names in work.values()):
            continue
        try:
            wanted = Runner(study_data, connect, limit).plan(experiment, model)
        except Incomplete:
            continue  # the caller's own pass says why
        # A data set's records are chosen here, once, so that no two shards choose differently.
        freeze_scenarios(study_data, experiment, partial(Arm.planned, limit=limit))
        asked = {missing.model for _, missing in unanswered(study_data, wanted)}
        for label in study.models:
            if label in asked and model in (None, label):
                work.setdefault(label, []).append(experiment)
    return work
