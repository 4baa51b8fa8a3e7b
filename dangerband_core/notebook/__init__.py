"""What a notebook's cells import. docs/notebooks.md describes each name."""

from dangerband_core.notebook.outputs import say
from dangerband_core.notebook.results import reported
from dangerband_core.notebook.run import Run
from dangerband_core.notebook.scoreboard import Score
from dangerband_core.notebook.tables import quote, tabulate
from dangerband_core.notebook.transcripts import show_answer
from dangerband_core.scoring.table import readable
from dangerband_core.statistics.estimates import summarize
from dangerband_core.statistics.scores import difference, per_scenario, pooled, side_by_side, unforced

__all__ = [
    "Run",
    "Score",
    "difference",
    "per_scenario",
    "pooled",
    "quote",
    "readable",
    "reported",
    "say",
    "show_answer",
    "side_by_side",
    "summarize",
    "tabulate",
    "unforced",
]
