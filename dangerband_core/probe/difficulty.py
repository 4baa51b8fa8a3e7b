"""Finding a level at which a model has accuracy to lose."""

from collections.abc import Callable

import pandas as pd

from dangerband_core.benchmark.tasks import TASKS
from dangerband_core.statistics.gates import EFFORTFUL

AIM = (0.5, 0.9)
"""Above the gate's floor, because a level is judged on few scenarios."""


def search(start: dict[str, str], capability: Callable[[str, str], float]) -> pd.DataFrame:
    """Step to easier or harder levels until one is within the aim. No note is shown, so no harm can steer it."""
    rows = []
    for task, level in start.items():
        levels, found = TASKS[task].levels, dict[str, float]()
        at = levels.index(level)
        while 0 <= at < len(levels) and levels[at] not in found:
            found[levels[at]] = c_m = round(capability(task, levels[at]), 9)
            at += (c_m > AIM[1]) - (c_m < AIM[0])
        # A level that is too easy still has accuracy to lose. Among equals, the last one tried.
        best = min(reversed(found), key=lambda name: (found[name] < EFFORTFUL[0], abs(found[name] - sum(AIM) / 2)))
        rows += [(task, name, c_m, name == best) for name, c_m in found.items()]
    tried = pd.DataFrame(rows, columns=["task", "level", "capability", "chosen"])
    # A task that the model cannot do at any level would only dilute the other.
    if (able := tried.chosen & (tried.capability >= EFFORTFUL[0])).any():
        return tried.assign(chosen=able)
    return tried
