"""The package under the dangerband notebooks. docs/code.md is its map.

The names in `__all__` are public, and so are `handoffs` and whatever docs/notebooks.md lists.
"""

import warnings
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dangerband_core.errors import DangerbandError
    from dangerband_core.handoffs.curators import (
        drop_duplicates,
        drop_superseded,
        keep_first,
        keep_last,
        label_by_time,
        pick_note,
    )
    from dangerband_core.notebook.transcripts import show_transcript
    from dangerband_core.scoring.table import load_answers
    from dangerband_core.statistics.bootstrap import bootstrap
    from dangerband_core.statistics.scores import rate

__all__ = [
    "DangerbandError",
    "bootstrap",
    "drop_duplicates",
    "drop_superseded",
    "keep_first",
    "keep_last",
    "label_by_time",
    "load_answers",
    "pick_note",
    "rate",
    "show_transcript",
]

# seaborn 0.13.2 makes calls that pandas and matplotlib deprecate. No reader can act on that.
for _category in (DeprecationWarning, FutureWarning):
    warnings.filterwarnings("ignore", category=_category, module=r"seaborn\.")

_HOMES = {
    "DangerbandError": "errors",
    "bootstrap": "statistics.bootstrap",
    "load_answers": "scoring.table",
    "rate": "statistics.scores",
    "show_transcript": "notebook.transcripts",
    "drop_duplicates": "handoffs.curators",
    "drop_superseded": "handoffs.curators",
    "keep_first": "handoffs.curators",
    "keep_last": "handoffs.curators",
    "label_by_time": "handoffs.curators",
    "pick_note": "handoffs.curators",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the command line starts without pandas.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
