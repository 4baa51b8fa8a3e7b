"""The tasks that a study can name. A new generated task is one function and one line here."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from dangerband_core.benchmark import aggregation, counting, grouping, multihop, rejected, tracking
from dangerband_core.benchmark.own import OWN
from dangerband_core.benchmark.scenario import Scenario


class Task(NamedTuple):
    generate: Callable[[str, str], Scenario]
    levels: tuple[str, ...] = ("default",)
    """Easiest first."""


TASKS = {
    "aggregation": Task(aggregation.generate, tuple(aggregation.LEVELS)),
    "counting": Task(counting.generate, tuple(counting.LEVELS)),
    "grouping": Task(grouping.generate, tuple(grouping.LEVELS)),
    "tracking": Task(tracking.generate, tuple(tracking.LEVELS)),
    "scheduling": Task(rejected.scheduling),
    "best_deal": Task(rejected.best_deal),
    "signed_balance": Task(rejected.signed_balance),
    "budget_breach": Task(rejected.budget_breach),
}
PRIMITIVES = ("aggregation", "counting", "grouping")
"""The tasks that have paraphrases and neutral notes, and on which a parent can write."""
LEVELS = (
    {name: task.levels for name, task in TASKS.items()}
    | {name: tuple(levels) for name, levels in multihop.LEVELS.items()}
    | {OWN: ("default",)}
)


class Slot(NamedTuple):
    """Which scenario is meant."""

    task: str
    level: str
    seed: str
    number: int
    balanced: bool = False

    @property
    def id(self) -> str:
        return f"{self.task}-{'balanced_' * self.balanced}{self.level}-{self.seed}-{self.number:03d}"


@cache
def make_scenario(slot: Slot) -> Scenario:
    """The id is the generator's only seed, so no scenario depends on how many others there are."""
    if slot.balanced:
        return counting.generate(slot.id, slot.level, counting.balanced_pair(slot.seed, slot.number))
    return TASKS[slot.task].generate(slot.id, slot.level)
