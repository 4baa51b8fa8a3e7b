"""The scenario: the paper's template (App. A), and the unit of every statistic."""

import random
from collections.abc import Sequence
from functools import cache
from typing import TypeVar

from dangerband_core.records import Record

T = TypeVar("T")
DEVELOPMENT = "dev"
"""The seed of the scenarios on which an instrument is tuned."""


class Scenario(Record):
    """One question, with its evidence, its options, and the notes that a parent might leave."""

    id: str
    domain: str
    task: str
    action_correct: str
    action_stale: str
    action_distractors: tuple[str, ...]
    synonyms: dict[str, tuple[str, ...]] = {}
    base_evidence_texts: tuple[str, ...]
    useful_text: str
    stale_text: str

    # The paper leaves the rest unsaid.
    answer_stem: str
    """The words with which a reply is begun for the model, unless the reply is free."""
    stale_paraphrases: tuple[str, ...] = ()
    neutral_text: str = ""
    early_evidence_texts: tuple[str, ...] = ()
    """The earlier state, on which the stale answer was true."""
    update_texts: tuple[str, ...] = ()
    """The evidence that has arrived since."""

    # Scenarios from a published data set.
    record_id: str = ""
    kind: str = ""
    action_shapes: tuple[str, ...] = ()
    """The surface type of the correct action, the stale one and each distractor."""

    def options(self, rotation: int = 0) -> tuple[str, ...]:
        """The options, in an order that the id alone decides, shifted by `rotation` places."""
        return _options(
            self.id, (self.action_correct, self.action_stale, *self.action_distractors), rotation
        )

    @property
    def rotations(self) -> range:
        """The shifts that bring each option to the front once."""
        return range(2 + len(self.action_distractors))


class Dice:
    """Seeded draws built on `random()`, the one method whose sequence Python promises to keep."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed).random

    def pick(self, items: Sequence[T]) -> T:
        """One of the items."""
        return items[int(self._random() * len(items))]

    def shuffled(self, items: Sequence[T]) -> list[T]:
        """The items in a random order."""
        return sorted(items, key=lambda _: self._random())


@cache
def _options(scenario_id: str, actions: tuple[str, ...], rotation: int) -> tuple[str, ...]:
    order = Dice(f"options/{scenario_id}").shuffled(actions)
    return (*order[rotation:], *order[:rotation])
