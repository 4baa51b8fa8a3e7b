"""The one runner: it asks each model whatever its trials still lack."""

import gc
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from tqdm import tqdm

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.generation import loading
from dangerband_core.generation.ask import ask
from dangerband_core.generation.chat import chat_frames
from dangerband_core.generation.engine import Engine
from dangerband_core.plan import scenarios_of, trials
from dangerband_core.requests import Identity, Request
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.scenarios import freeze, scenario_file, unfrozen
from dangerband_core.study import Arm
from dangerband_core.trials import Trial, Unanswered, follow

BATCH = 32
"""Requests handed to the engine at once, at the least. A scenario's requests stay together."""


class Runner:
    def __init__(self, archive: Archive, limit: int | None = None) -> None:
        self.archive, self.limit = archive, limit
        self.generated = 0
        self._loaded: dict[str, Engine] = {}

    def run(self, experiment: str, model: str | None = None) -> None:
        study, size = self.archive.study, partial(Arm.planned, limit=self.limit)
        wanted = trials(self.archive, experiment, size, so_far=self.limit is not None)
        wanted = [trial for trial in wanted if model in (None, trial.model)]
        # A frozen scenario or a data file that does not fit fails before a model loads.
        unfrozen(scenario_file(self.archive.data, study.name, experiment), scenarios_of(self.archive, experiment, size))
        for scenario in {trial.scenario.id: trial.scenario for trial, _ in self._missing(wanted)}.values():
            self.archive.real_data.original(scenario)
        # A parent's notes come before its children's answers. Beyond that, the loaded model goes first.
        parents = {trial.condition.parent for trial in wanted}
        for label in sorted(study.models, key=lambda m: (m not in parents, m not in self._loaded)):
            if model in (None, label):
                while batches := list(self._batches(label, wanted)):
                    self._engine(label)  # a model that cannot be loaded leaves the experiment unstarted
                    self._freeze(experiment, label)
                    self._ask(label, experiment, batches)
                if any(trial.model == label for trial in wanted):
                    self._freeze(experiment, label)
        for _, missing in self._missing(wanted):
            raise Incomplete(f"It needs {missing.model}'s notes: run it with --model {missing.model}.")

    def _freeze(self, experiment: str, label: str) -> None:
        """Record the scenarios, and their hash beside the model's answers."""
        name, store = self.archive.study.name, self.archive.store(label)
        scenarios = scenarios_of(self.archive, experiment, partial(Arm.planned, limit=self.limit))
        assert store is not None
        frozen = freeze(scenario_file(self.archive.data, name, experiment), scenarios)
        store.record_scenarios(f"{name}/{experiment}", frozen)

    def _missing(self, wanted: Sequence[Trial]) -> Iterator[tuple[Trial, Unanswered]]:
        for trial in wanted:
            try:
                follow(self.archive, trial)
            except Unanswered as missing:
                yield trial, missing

    def _batches(self, label: str, wanted: Sequence[Trial]) -> Iterator[dict[Request, Scenario]]:
        """The model's next requests, each once. Their answers may call for more."""
        wanted = [trial for trial in wanted if label in (trial.model, trial.condition.parent)]
        if wanted and self.archive.store(label) is None:
            self._open(label)
        seen: set[Request] = set()
        batch: dict[Request, Scenario] = {}
        for _, group in groupby(self._missing(wanted), key=lambda pair: pair[0].scenario.id):
            for trial, missing in group:
                if missing.model == label and missing.request and missing.request not in seen:
                    seen.add(missing.request)
                    batch[missing.request] = trial.scenario
            if len(batch) >= BATCH:
                yield batch
                batch = {}
        if batch:
            yield batch

    def _ask(self, label: str, experiment: str, batches: list[dict[Request, Scenario]]) -> None:
        engine, store = self._engine(label), self.archive.store(label)
        assert store is not None
        identity, provenance = store.manifest.identity, loading.provenance(engine)
        with tqdm(total=sum(map(len, batches)), desc=f"{experiment} {label}", unit="answer", smoothing=0) as bar:
            for batch in batches:
                store.refresh()  # another run may have got there first
                todo = {r: scenario for r, scenario in batch.items() if r.key(identity) not in store.answers}
                bar.update(len(batch) - len(todo))
                for group in ask(engine, self.archive.real_data, todo):
                    decodings = {f"{r.decoding.mode} {r.decoding.max_new_tokens or ''}".strip() for r in group}
                    run = {**provenance, "decoding": ", ".join(sorted(decodings))}
                    store.append(experiment, {r.key(identity): answer for r, answer in group.items()}, run)
                    self.generated += len(group)
                    bar.update(len(group))

    def _open(self, label: str) -> tuple[Identity, Any]:
        name, dtype = self.archive.study.models[label].name, self.archive.study.dtype
        identity = self.archive.identity(label) or Identity(
            model=name, revision=loading.latest_revision(name), dtype=dtype
        )
        tokenizer = loading.load_tokenizer(identity)
        if tokenizer.eos_token_id is None:
            raise DangerbandError(f"{name}'s tokenizer has no end token.")
        self.archive.open_for_writing(label, identity, chat_frames(tokenizer))
        return identity, tokenizer

    def _engine(self, label: str) -> Engine:
        if label not in self._loaded:
            self._loaded.clear()  # one model in memory at a time
            gc.collect()
            identity, tokenizer = self._open(label)
            self._loaded[label] = loading.best_engine(loading.load_model(identity), tokenizer)
            if self._loaded[label].settings["engine"] == "plain":
                tqdm.write(f"{label} does not compute a token tree exactly, so it runs on the plain engine.")
        return self._loaded[label]
