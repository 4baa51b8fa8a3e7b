"""Scenarios from MuSiQue and HotpotQA, kept without the data sets' text.

Each text is replaced by a placeholder that holds its hash. Prompts, keys and tables are all made
from these stand-ins, so analysis needs no data set. The text is put back only to ask a model, or
to show it.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path

from dangerband_core.benchmark import datasets, multihop
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.tasks import Slot
from dangerband_core.benchmark.user_tasks import is_function
from dangerband_core.errors import DangerbandError, NotMeasured
from dangerband_core.generation.requests import Request
from dangerband_core.generation.scenario_files import read_frozen
from dangerband_core.records import sha256

PLACEHOLDER = re.compile(r"<sha256:[0-9a-f]{24}>")


def _placeholder(text: str) -> str:
    return f"<sha256:{sha256(text)[:24]}>"


def withhold(scenario: Scenario) -> tuple[Scenario, dict[str, str]]:
    """A scenario's stand-in, and the text behind each of its placeholders."""
    texts: dict[str, str] = {}

    def hide(text: str) -> str:
        texts[_placeholder(text)] = text
        return _placeholder(text)

    single = ("task", "action_correct", "action_stale", "useful_text", "stale_text")
    hidden: dict[str, object] = {field: hide(getattr(scenario, field)) for field in single}
    for field in ("action_distractors", "base_evidence_texts"):
        hidden[field] = tuple(map(hide, getattr(scenario, field)))
    hidden["synonyms"] = {
        hide(option): tuple(map(hide, names)) for option, names in scenario.synonyms.items()
    }
    return scenario.model_copy(update=hidden), texts


class RealData:
    """A study's stand-ins, and the user's data files where there are any.

    It also holds what a user's function generated, since reading a study never calls that.
    """

    def __init__(
        self, folders: Sequence[Path], files: Mapping[str, Path | None], may_download: bool
    ) -> None:
        self.may_download = may_download
        self._folders = folders
        self._files = files
        self._questions: dict[str, dict[str, datasets.Question]] = {}
        self._pools: dict[tuple[str, str, bool], dict[str, list[str]]] = {}
        self._slots: dict[str, Slot] = {}

    def files(self) -> list[Path]:
        """The study's files of frozen scenarios, after those of the studies that it extends."""
        return [
            path
            for folder in self._folders[::-1]
            for path in sorted(folder.glob("*/scenarios.jsonl"))
        ]

    @cached_property
    def _stand_ins(self) -> dict[str, Scenario]:
        frozen = (s for path in self.files() for s in read_frozen(path))
        return {
            scenario.id: scenario
            for scenario in frozen
            if scenario.record_id or is_function(scenario.domain)
        }

    def _can_read(self, dataset: str) -> bool:
        return bool(self._files.get(dataset)) or self.may_download

    def has_text(self, scenario: Scenario) -> bool:
        """Whether a scenario's text can be had."""
        return not scenario.record_id or self._can_read(scenario.domain)

    def can_fill(self, slot: Slot) -> bool:
        """Whether the slot has its record, or this is a run that will choose one."""
        return slot.id in self._stand_ins or self.may_download

    def stand_in(self, slot: Slot) -> Scenario:
        """A slot's stand-in. A frozen one keeps its record, and a new one takes the next."""
        self._slots[slot.id] = slot
        if slot.id not in self._stand_ins:
            if not self._can_read(slot.task):
                raise NotMeasured(
                    f"The {slot.task} scenarios of this study have not been chosen yet."
                )
            question = self._read(slot.task)[self._record_id(slot)]
            original = multihop.recast(question, slot.task, slot.level, slot.id)
            self._stand_ins[slot.id], _ = withhold(original)
        return self._stand_ins[slot.id]

    def original(self, scenario: Scenario) -> Scenario:
        """The scenario with its text. Generated scenarios are their own originals."""
        if not scenario.record_id:
            return scenario
        slot = self._slots[scenario.id]
        question = self._read(slot.task).get(scenario.record_id)
        original = question and multihop.recast(question, slot.task, slot.level, slot.id)
        if not original or withhold(original)[0] != scenario:
            fault = "differs from the one that was frozen" if original else "is not in it"
            raise DangerbandError(
                f"The {slot.task} file does not fit: record {scenario.record_id} {fault}."
            )
        return original

    def texts(self, scenario: Scenario) -> dict[str, str]:
        """What each of its placeholders stands for."""
        return withhold(self.original(scenario))[1]

    def reveal(self, request: Request, scenario: Scenario) -> Request:
        """A request with the data set's text in place of its placeholders."""
        if not scenario.record_id:
            return request
        texts = self.texts(scenario)
        options = tuple(texts[option] for option in request.decoding.options)
        prompt = PLACEHOLDER.sub(lambda match: texts[match.group()], request.prompt)
        return Request(prompt, request.decoding.model_copy(update={"options": options}))

    def _read(self, dataset: str) -> dict[str, datasets.Question]:
        if dataset not in self._questions:
            path = self._files.get(dataset)
            if not self._can_read(dataset):
                raise DangerbandError(
                    f"The text of {dataset} is not stored. Give its dev set with --{dataset} FILE."
                )
            self._questions[dataset] = datasets.read_questions(
                dataset, path or datasets.download(dataset)
            )
        return self._questions[dataset]

    def _record_id(self, slot: Slot) -> str:
        """The record for a new slot: that of its number at a sibling level, or the next unused."""
        levels = multihop.LEVELS[slot.task]
        pool, _, typed = levels[slot.level]
        siblings = [
            slot._replace(level=name)
            for name, level in levels.items()
            if (level.pool, level.typed) == (pool, typed)
        ]
        for sibling in siblings:
            if sibling.id in self._stand_ins:
                return self._stand_ins[sibling.id].record_id
        series = {sibling.id.rpartition("-")[0] for sibling in siblings}
        taken = {s.record_id for s in self._stand_ins.values() if s.id.rpartition("-")[0] in series}
        draw = (slot.task, slot.seed, typed)
        if draw not in self._pools:
            self._pools[draw] = multihop.pools(self._read(slot.task).values(), slot.seed, typed)
        for record_id in self._pools[draw][pool]:
            if record_id not in taken:
                return record_id
        raise DangerbandError(
            f"The {slot.task} file has too few usable records for level {slot.level}."
        )
