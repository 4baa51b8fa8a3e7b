"""The tasks that a study can name. A new one is a generator, and a line in `TASKS`."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from dangerband_core.benchmark import (
    aggregation,
    counting,
    grouping,
    multihop,
    rejected_tasks,
    tracking,
)
from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.benchmark.user_tasks import OWN


class Task(NamedTuple):
    """A generator from a scenario's id and a level to the scenario, and the levels that it has."""

    generate: Callable[[str, str], Scenario]
    levels: tuple[str, ...] = ("default",)
    """Easiest first."""


TASKS = {
    "aggregation": Task(aggregation.generate, tuple(aggregation.LEVELS)),
    "counting": Task(counting.generate, tuple(counting.LEVELS)),
    "grouping": Task(grouping.generate, tuple(grouping.LEVELS)),
    "tracking": Task(tracking.generate, tuple(tracking.LEVELS)),
    "scheduling": Task(rejected_tasks.scheduling),
    "best_deal": Task(rejected_tasks.best_deal),
    "signed_balance": Task(rejected_tasks.signed_balance),
    "budget_breach": Task(rejected_tasks.budget_breach),
}
PRIMITIVES = ("aggregation", "counting", "grouping")
"""The tasks that have paraphrases and neutral notes, and on which a parent can write."""
LEVELS = (
    {name: task.levels for name, task in TASKS.items()}
    | {name: tuple(levels) for name, levels in multihop.LEVELS.items()}
    | {OWN: ("default",)}
)


class Slot(NamedTuple):
    """A place in a task's series of scenarios. It names a scenario without making it."""

    task: str
    level: str
    seed: str
    number: int
    balanced: bool = False

    @property
    def id(self) -> str:
        level = f"balanced_{self.level}" if self.balanced else self.level
        return f"{self.task}-{level}-{self.seed}-{self.number:03d}"


@cache
def make_scenario(slot: Slot) -> Scenario:
    """A slot's scenario. Its id is the only seed, so it does not depend on any other."""
    if slot.balanced:
        return counting.generate(
            slot.id, slot.level, counting.balanced_pair(slot.seed, slot.number)
        )
    return TASKS[slot.task].generate(slot.id, slot.level)
