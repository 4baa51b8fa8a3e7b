"""The one runner: it asks each model whatever its trials still lack."""

import gc
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from tqdm import tqdm

from dangerband_core.benchmark.arms import Arm
from dangerband_core.errors import Gated, Incomplete
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.backend import Backend, Connect, ask
from dangerband_core.generation.frozen import scenario_file, unfrozen
from dangerband_core.generation.plan import answered, freeze_scenarios, scenarios_of, trials, unanswered
from dangerband_core.generation.replies import Fault, NonAnswer, chosen_option, fault_of, no_verdict
from dangerband_core.generation.requests import SERVED, Answer, Request
from dangerband_core.generation.store import AnswerStore
from dangerband_core.generation.trials import Trial


class Shard(NamedTuple):
    """Every `of`-th scenario, from this one on."""

    number: int = 0
    of: int = 1


class Runner:
    def __init__(
        self,
        archive: Archive,
        connect: Connect,
        limit: int | None = None,
        shard: Shard | None = None,
        stop_for: Collection[Fault] = ("refused", "all thought"),
    ):
        """It stops if most of a model's replies have one of the faults in `stop_for`."""
        self._stop_for = stop_for
        self.archive, self.limit, self.shard = archive, limit, shard or Shard()
        self.generated = 0
        self._connect, self._size = connect, partial(Arm.planned, limit=limit)
        self._connected: dict[str, Backend] = {}

    def check(self, models: Sequence[str]) -> dict[str, Gated]:
        """Every model is tried before the first is run, since a fault in the last would show hours later.

        Returns those that are gated. Access can take days, and the others need not wait for it.
        """
        gated = {}
        for label in reversed(models):  # the first stays connected, and so goes first
            try:
                self._backend(label).check()
            except Gated as error:
                gated[label] = error
        return gated

    def plan(self, experiment: str, model: str | None = None) -> list[Trial]:
        """This runner's trials. A frozen scenario or a data file that does not fit fails here, before a model loads."""
        archive = self.archive
        scenarios = scenarios_of(archive, experiment, self._size)
        unfrozen(scenario_file(archive.data, archive.study.name, experiment), scenarios)
        mine = {scenario.id for scenario in scenarios[self.shard.number :: self.shard.of]}
        wanted = trials(archive, experiment, self._size, so_far=self.limit is not None)
        wanted = [t for t in wanted if model in (None, t.model, t.condition.parent) and t.scenario.id in mine]
        for scenario in {trial.scenario.id: trial.scenario for trial, _ in unanswered(archive, wanted)}.values():
            archive.real_data.original(scenario)
        return wanted

    def run(self, experiment: str, model: str | None = None) -> None:
        study, wanted = self.archive.study, self.plan(experiment, model)
        # A parent's notes come before its children's answers. Beyond that, the loaded model goes first.
        parents = {trial.condition.parent for trial in wanted}
        for label in sorted(study.models, key=lambda m: (m not in parents, m not in self._connected)):
            if model in (None, label):
                while requests := self._requests(label, wanted):
                    self._backend(label).start()  # a model that cannot be loaded leaves the experiment unstarted
                    self._freeze(experiment, label)
                    self._ask(label, experiment, requests, sum(trial.model == label for trial in wanted))
                if own := [trial for trial in wanted if trial.model == label]:
                    self._freeze(experiment, label)
                    if any(arm.curator != "none" or arm.route for arm in study.arms(experiment).values()):
                        self._count_tokens(label, own)
        for _, missing in unanswered(self.archive, [trial for trial in wanted if model in (None, trial.model)]):
            raise Incomplete(f"It needs {missing.model}'s notes: run it with --model {missing.model}.")

    def _freeze(self, experiment: str, label: str) -> None:
        """Record the scenarios, and their hash beside the model's answers."""
        frozen = freeze_scenarios(self.archive, experiment, self._size)
        self._store(label).record_scenarios(f"{self.archive.study.name}/{experiment}", frozen)

    def _requests(self, label: str, wanted: Sequence[Trial]) -> dict[Request, Trial]:
        """The model's next requests, each once. Their answers may call for more."""
        wanted = [trial for trial in wanted if label in (trial.model, trial.condition.parent)]
        if wanted:
            store = self._store(label)
            if new := {
                missing.roles for _, missing in unanswered(self.archive, [t for t in wanted if t.condition.route])
            } - {""}:
                store.add("turns", {roles: self._backend(label).markup(roles.split()) for roles in new})
        requests: dict[Request, Trial] = {}
        for trial, missing in unanswered(self.archive, wanted):
            if missing.model == label and missing.request:
                requests.setdefault(missing.request, trial)
        return requests

    def _ask(self, label: str, experiment: str, requests: dict[Request, Trial], trials: int) -> None:
        backend, store, total = self._backend(label), self._store(label), len(requests)
        identity, provenance = backend.identity, backend.start()
        replies, faults = max(0, trials - total), list[NonAnswer]()

        def keep(group: dict[Request, Answer]) -> None:
            decodings = {f"{r.decoding.mode} {r.decoding.max_new_tokens or ''}".strip() for r in group}
            run = {**provenance, "decoding": ", ".join(sorted(decodings))}
            if group:
                store.append(experiment, {r.key(identity): answer for r, answer in group.items()}, run)
                self.generated += len(group)

        with tqdm(total=total, desc=f"{experiment} {label}", unit="answer", smoothing=0) as bar:
            for batch in _batches(requests, backend.appetite):
                store.refresh()  # another run may have got there first
                todo = {r: trial for r, trial in batch.items() if r.key(identity) not in store.answers}
                bar.update(len(batch) - len(todo))
                # Non-answers wait until they prove to be few, so that a mended server is asked again.
                held: dict[Request, Answer] = {}
                for group in ask(backend, self.archive.real_data, todo):
                    for request, answer in group.items():
                        if fault := self._fault(request, answer, todo[request]):
                            faults.append(NonAnswer(fault, answer.reply))
                            held[request] = answer
                    keep({request: answer for request, answer in group.items() if request not in held})
                    replies += len(group)
                    bar.update(len(group))
                if len(faults) > max(1, replies / 2):
                    raise no_verdict(label, faults, replies)
                keep(held)

    def _fault(self, request: Request, answer: Answer, trial: Trial) -> Fault | None:
        if request.decoding.mode != "free" or request.decoding.stop:  # a thinking arm asks for its thought
            return None
        fault = fault_of(answer, chosen_option(answer, trial))
        return fault if fault in self._stop_for else None

    def _count_tokens(self, label: str, wanted: list[Trial]) -> None:
        """Curators and routes are compared by what they cost, and a notebook has no tokenizer."""
        store = self._store(label)
        asked = {e.key: e.request for _, chain in answered(self.archive, wanted) for e in chain}
        if new := asked.keys() - store.tokens:
            store.add("tokens", {key: self._backend(label).count_tokens(asked[key].prompt) for key in new})

    def _store(self, label: str) -> AnswerStore:
        if (store := self.archive.store(label)) is None:
            backend = self._backend(label)
            return self.archive.open_for_writing(label, backend.identity, backend.frames)
        return self.archive.open_for_writing(label, store.manifest.identity, store.manifest.frames.at_the_answer())

    def _backend(self, label: str) -> Backend:
        if label not in self._connected:
            # One model in memory at a time. An endpoint takes none, and has found out its dialect.
            self._connected = {name: its for name, its in self._connected.items() if its.identity.dtype == SERVED}
            gc.collect()
            backend = self._connect(self.archive, label)
            self.archive.open_for_writing(label, backend.identity, backend.frames)
            self._connected[label] = backend
        return self._connected[label]


def _batches(requests: dict[Request, Trial], least: int) -> Iterator[dict[Request, Trial]]:
    """The requests, at least so many at a time. A scenario's stay together, as they share tokens."""
    batch: dict[Request, Trial] = {}
    for _, of_a_scenario in groupby(requests.items(), key=lambda pair: pair[1].scenario.id):
        batch |= of_a_scenario
        if len(batch) >= least:
            yield batch
            batch = {}
    if batch:
        yield batch
