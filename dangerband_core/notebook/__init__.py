"""What a notebook's cells import. docs/notebooks.md describes each name."""

from dangerband_core.notebook.conclusion import sum_up
from dangerband_core.notebook.outputs import say
from dangerband_core.notebook.run import Run
from dangerband_core.notebook.transcripts import show_answer
from dangerband_core.results import reported
from dangerband_core.scoring.scores import difference, per_scenario, pooled, side_by_side
from dangerband_core.statistics.estimates import summarize
from dangerband_core.tables import quote, tabulate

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
