"""A study joined to its data folder: its scenarios, and the store that belongs to each model."""

import hashlib
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from dangerband_core import paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.own import OWN, generated, is_function
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.study import Study
from dangerband_core.benchmark.tasks import TASKS, make_scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.frozen import Delivery, read_deliveries
from dangerband_core.generation.requests import SERVED, Frames, Identity
from dangerband_core.generation.store import AnswerStore, Manifest, is_store, model_folder, read_manifest, store_folder
from dangerband_core.generation.withheld import RealData
from dangerband_core.records import canonical, sha256


class Archive:
    """It writes only to `data`. A study that extends another also reads the collection's own answers."""

    def __init__(
        self,
        study: Study,
        data: Path,
        files: Mapping[str, Path | None] = {},
        running: bool = False,
        beneath: Sequence[Path] = (),
    ) -> None:
        """Only one that is `running` may download a data set, or import a user's task."""
        if study.extends and not beneath:
            beneath = [paths.data_folder()]
            data = data / study.name if data in beneath else data
        self.study, self.data, self._files, self._running = study, data, files, running
        self.folders = [data, *beneath]
        frozen = [folder / "scenarios" / name for folder in self.folders for name in (study.name, *study.extends)]
        self.real_data = RealData(frozen, files, running)
        self._stores: dict[str, AnswerStore | None] = {}
        self._deliveries: dict[str, dict[str, Delivery]] = {}

    def reopened(self, data: Path | None = None) -> "Archive":
        """The same, with nothing read yet: it sees what others have written since, and is small to send.

        Given another folder, it writes there instead.
        """
        return Archive(self.study, data or self.data, self._files, self._running, self.folders[not data :])

    def scenarios(self, arm: Arm, n: int, so_far: bool = False) -> list[Scenario]:
        return list(self.filled(arm, n, so_far).values())

    def filled(self, arm: Arm, n: int, so_far: bool = False) -> dict[int, Scenario]:
        """By their place in the arm. `so_far` leaves out the records of a data set that are not chosen yet."""
        found = {}
        for place, slot in enumerate(self.study.slots(arm, n)):
            if slot.task in TASKS:
                found[place] = make_scenario(slot)
            elif slot.task == OWN:
                found[place] = self.study.own_tasks[slot.number]
            elif is_function(slot.task) and self._running:
                found[place] = generated(slot.task, slot.id, Path(self.study.source).expanduser().parent)
            elif not so_far or self.real_data.can_fill(slot):
                found[place] = self.real_data.stand_in(slot)
        return found

    def files(self) -> list[Path]:
        """All that the study's answers are read from."""
        models = [model.name for model in self.study.models.values()]
        stores = (model_folder(data, model).glob("*/*.json*") for data in self.folders for model in models)
        deliveries = (data.glob("deliveries/*.jsonl") for data in self.folders)
        return sorted(chain(*stores, *deliveries, self.real_data.files()))

    def deliveries(self, name: str) -> dict[str, Delivery]:
        if name not in self._deliveries:
            self._deliveries[name] = dict(ChainMap(*(read_deliveries(data, name) for data in self.folders)))
        return self._deliveries[name]

    def identity(self, label: str) -> Identity | None:
        """None for a hub model with no pinned revision and no answers yet."""
        model, dtype = self.study.models[label], self.study.dtype
        if model.endpoint:
            # A server does not say which weights it runs, so its address stands for them.
            return Identity(model=model.name, revision=model.revision or sha256(model.endpoint)[:40], dtype=SERVED)
        if Path(model.name).is_absolute() and Path(model.name).is_dir():
            return Identity(model=model.name, revision=_fingerprint(Path(model.name)), dtype=dtype)
        if model.revision:
            return Identity(model=model.name, revision=model.revision, dtype=dtype)
        manifests = (model_folder(data, model.name).glob(f"*-{dtype}/manifest.json") for data in self.folders)
        stored = list(dict.fromkeys(read_manifest(path).identity for path in sorted(chain(*manifests))))
        if len(stored := [identity for identity in stored if identity.model == model.name]) > 1:
            revisions = ", ".join(identity.revision for identity in stored)
            raise DangerbandError(f"{model.name} has answers at several revisions. Pin one of: {revisions}.")
        return stored[0] if stored else None

    def manifest(self, label: str) -> Manifest | None:
        """Without opening the answers."""
        return next((read_manifest(folder / "manifest.json") for folder in self._store_folders(label)), None)

    def _store_folders(self, label: str) -> list[Path]:
        identity = self.identity(label)
        return [folder for data in self.folders if identity and is_store(folder := store_folder(data, identity))]

    def store(self, label: str) -> AnswerStore | None:
        """To read from. It may be the parent study's."""
        if label not in self._stores:
            store = None
            for folder in reversed(self._store_folders(label)):
                store = self._keep(label, self.identity(label), AnswerStore(folder, store))
            self._stores[label] = store
        return self._stores[label]

    def open_for_writing(self, label: str, identity: Identity, frames: Frames) -> AnswerStore:
        if (store := self.store(label)) is None or store.folder != store_folder(self.data, identity):
            markup = store.manifest.frames if store else frames
            store = self._keep(label, identity, AnswerStore.create(self.data, identity, markup, store))
        stored = store.manifest.frames.at_the_answer()
        if stored != frames.model_copy(update={"second_turn": frames.second_turn or stored.second_turn}):
            raise DangerbandError(
                f"{identity.model}'s chat template no longer renders as it did for {store.folder}. "
                "Use another --data folder, or the library versions in that manifest."
            )
        return store

    def _keep(self, label: str, identity: Identity | None, store: AnswerStore) -> AnswerStore:
        if store.manifest.identity != identity:
            raise DangerbandError(f"{store.folder} holds {store.manifest.identity}, not {identity}.")
        self._stores[label] = store
        return store


def _fingerprint(folder: Path) -> str:
    """A local model's revision is the hash of its files, so retraining in place reuses nothing."""
    kinds = (".json", ".jinja", ".safetensors", ".bin", ".model", ".txt")
    found = [path for path in sorted(folder.iterdir()) if path.suffix in kinds and path.is_file()]
    return sha256(canonical({path.name: _digest(path.resolve(), path.stat().st_ctime_ns) for path in found}))[:40]


@cache
def _digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
