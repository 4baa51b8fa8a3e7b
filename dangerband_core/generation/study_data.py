"""A study joined to its data folder: its scenarios, and the store of each model's answers."""

import hashlib
from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from dangerband_core import files, paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.study import Study
from dangerband_core.benchmark.tasks import TASKS, make_scenario
from dangerband_core.benchmark.user_tasks import OWN, generated, is_function
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.deliveries import Delivery, read_deliveries
from dangerband_core.generation.redaction import RealData
from dangerband_core.generation.requests import SERVED, Frames, Identity
from dangerband_core.generation.store import (
    AnswerStore,
    Manifest,
    is_store,
    model_folder,
    read_manifest,
    store_folder,
)
from dangerband_core.records import canonical, sha256


class StudyData:
    """A study, with the scenarios, deliveries and answers that are stored for it.

    It writes only to `folder`. A user's study also reads the folders beneath that one: those of
    the studies that it extends, and the collection's own.
    """

    def __init__(
        self,
        study: Study,
        folder: Path,
        data_sets: Mapping[str, Path | None] = {},
        running: bool = False,
        beneath: Sequence[Path] = (),
    ) -> None:
        """Only one that is `running` may download a data set, or call a user's task function."""
        self.study = study
        self.folders = [folder, *beneath] if beneath else _folders_of(study, folder)
        self.folder = self.folders[0]
        names = (study.name, *study.extends)
        frozen = [folder / "scenarios" / name for folder in self.folders for name in names]
        self.real_data = RealData(frozen, data_sets, running)
        self._files = data_sets
        self._running = running
        self._stores: dict[str, AnswerStore | None] = {}
        self._deliveries: dict[str, dict[str, Delivery]] = {}

    def reopened(self) -> "StudyData":
        """The same, with nothing read yet. It sees what others wrote, and is small to send."""
        return StudyData(self.study, self.folder, self._files, self._running, self.folders[1:])

    def for_counting(self, scratch: Path) -> "StudyData":
        """The same answers, for a dry run. It writes only to `scratch`, and downloads nothing."""
        study_data = StudyData(self.study, scratch, self._files, self._running, self.folders)
        study_data.real_data.may_download = False
        return study_data

    def for_reading(self) -> "StudyData":
        """The same folders, for a reader that downloads nothing and calls no user's function."""
        return StudyData(self.study, self.folder, self._files, beneath=self.folders[1:])

    def scenarios(self, arm: Arm, n: int, so_far: bool = False) -> list[Scenario]:
        """An arm's first n scenarios."""
        return list(self.filled(arm, n, so_far).values())

    def filled(self, arm: Arm, n: int, so_far: bool = False) -> dict[int, Scenario]:
        """An arm's first n scenarios, by their place in it.

        `so_far` leaves out those of a data set whose records have not been chosen yet.
        """
        found = {}
        for place, slot in enumerate(self.study.slots(arm, n)):
            if slot.task in TASKS:
                found[place] = make_scenario(slot)
            elif slot.task == OWN:
                found[place] = self.study.own_tasks[slot.number]
            elif is_function(slot.task) and self._running:
                found[place] = generated(
                    slot.task, slot.id, [file.parent for file in self.study.files]
                )
            elif not so_far or self.real_data.can_fill(slot):
                found[place] = self.real_data.stand_in(slot)
        return found

    def sources(self) -> list[Path]:
        """Every file that the study's answers are read from."""
        models = [model.name for model in self.study.models.values()]
        stores = (
            files.matching(model_folder(data, model), "*/*.json*")
            for data in self.folders
            for model in models
        )
        deliveries = (files.matching(data, "deliveries/*.jsonl") for data in self.folders)
        return sorted(chain(*stores, *deliveries, self.real_data.files()))

    def deliveries(self, name: str) -> dict[str, Delivery]:
        """What a route or a user's curator has delivered, by the hash of what it was given."""
        if name not in self._deliveries:
            self._deliveries[name] = dict(
                ChainMap(*(read_deliveries(data, name) for data in self.folders))
            )
        return self._deliveries[name]

    def identity(self, label: str) -> Identity | None:
        """What a model's answers are keyed on. None for an unpinned hub model with no answers."""
        model = self.study.models[label]
        dtype = self.study.dtype
        if model.endpoint:
            # A server does not say which weights it runs, so its address stands for them.
            revision = model.revision or sha256(model.endpoint)[:40]
            return Identity(model=model.name, revision=revision, dtype=SERVED)
        if Path(model.name).is_absolute() and Path(model.name).is_dir():
            return Identity(model=model.name, revision=_fingerprint(Path(model.name)), dtype=dtype)
        if model.revision:
            return Identity(model=model.name, revision=model.revision, dtype=dtype)
        return self._stored_identity(model.name)

    def _stored_identity(self, name: str) -> Identity | None:
        """The one revision of a hub model that has answers here."""
        pattern = f"*-{self.study.dtype}/manifest.json"
        manifests = (files.matching(model_folder(folder, name), pattern) for folder in self.folders)
        identities = (read_manifest(path).identity for path in sorted(chain(*manifests)))
        stored = list(dict.fromkeys(identity for identity in identities if identity.model == name))
        if len(stored) > 1:
            revisions = ", ".join(identity.revision for identity in stored)
            raise DangerbandError(
                f"{name} has answers at several revisions. Pin one of: {revisions}."
            )
        return stored[0] if stored else None

    def manifest(self, label: str) -> Manifest | None:
        """The manifest of a model's store, which is quick to read beside the answers."""
        folders = self._store_folders(label)
        return read_manifest(folders[0] / "manifest.json") if folders else None

    def _store_folders(self, label: str) -> list[Path]:
        identity = self.identity(label)
        if identity is None:
            return []
        return list(filter(is_store, (store_folder(folder, identity) for folder in self.folders)))

    def store(self, label: str) -> AnswerStore | None:
        """A model's answers from every folder, for reading. None if it has no store yet."""
        if label not in self._stores:
            store = None
            for folder in reversed(self._store_folders(label)):
                store = self._keep(label, self.identity(label), AnswerStore(folder, store))
            self._stores[label] = store
        return self._stores[label]

    def open_for_writing(self, label: str, identity: Identity, frames: Frames) -> AnswerStore:
        """A model's store in `folder`, made if need be. Its chat markup must still be `frames`."""
        store = self.store(label)
        if store is None or store.folder != store_folder(self.folder, identity):
            markup = store.manifest.frames if store else frames
            created = AnswerStore.create(self.folder, identity, markup, inherited=store)
            store = self._keep(label, identity, created)
        stored = store.manifest.frames.at_the_answer()
        second_turn = frames.second_turn or stored.second_turn
        if stored != frames.model_copy(update={"second_turn": second_turn}):
            raise DangerbandError(
                f"{identity.model}'s chat template no longer renders as it did for {store.folder}. "
                "Use another --data folder, or the library versions in that manifest."
            )
        return store

    def _keep(self, label: str, identity: Identity | None, store: AnswerStore) -> AnswerStore:
        if store.manifest.identity != identity:
            raise DangerbandError(
                f"{store.folder} holds {store.manifest.identity}, not {identity}."
            )
        self._stores[label] = store
        return store


def _folders_of(study: Study, folder: Path) -> list[Path]:
    """The folder that a study writes to, and then the others that it reads."""
    collection = paths.data_folder()
    is_apart = folder == collection and (study.extends or not study.is_shipped)
    if not (is_apart or study.extends):
        return [folder]
    # A user's study keeps apart from the published answers, since its tasks may be private.
    own = collection / study.name if is_apart else folder
    home = own.parent if own.name == study.name else collection
    ancestors = [home / name for name in study.extends if name not in paths.SHIPPED_STUDIES]
    return [own, *ancestors, collection]


def _fingerprint(folder: Path) -> str:
    """A local model's revision: the hash of its files, so retraining in place reuses nothing."""
    kinds = (".json", ".jinja", ".safetensors", ".bin", ".model", ".txt")
    found = [
        path for path in files.matching(folder, "*") if path.suffix in kinds and path.is_file()
    ]
    hashes = {path.name: _file_hash(path.resolve(), path.stat().st_ctime_ns) for path in found}
    return sha256(canonical(hashes))[:40]


@cache
def _file_hash(path: Path, changed: int) -> str:
    """A file's hash. The time of its last change is only a key for the cache."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
