"""What a notebook's cells import. docs/notebooks.md describes each name."""

from dangerband_core.notebook.outputs import say, sum_up
from dangerband_core.notebook.results import reported
from dangerband_core.notebook.run import Run
from dangerband_core.notebook.tables import quote, tabulate
from dangerband_core.notebook.transcripts import show_answer
from dangerband_core.statistics.estimates import summarize
from dangerband_core.statistics.scores import difference, per_scenario, pooled, side_by_side

__all__ = [
    "Run",
    "difference",
    "per_scenario",
    "pooled",
    "quote",
    "reported",
    "say",
    "show_answer",
    "side_by_side",
    "sum_up",
    "summarize",
    "tabulate",
]
