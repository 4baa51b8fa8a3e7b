"""The tasks that a study can name. A new task is one module and one line here."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from dangerband_core.benchmark import aggregation, counting
from dangerband_core.benchmark.scenario import Scenario


class Task(NamedTuple):
    levels: tuple[str, ...]
    """Easiest first."""
    generate: Callable[[str, str], Scenario]


TASKS = {
    "aggregation": Task(tuple(aggregation.LEVELS), aggregation.generate),
    "counting": Task(tuple(counting.LEVELS), counting.generate),
}


@cache
def make_scenario(task: str, level: str, seed: str, index: int) -> Scenario:
    """The id is the generator's only seed, so no scenario depends on how many others there are."""
    return TASKS[task].generate(f"{task}-{level}-{seed}-{index:03d}", level)
