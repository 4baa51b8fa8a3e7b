"""One look for every figure, and one color for each model wherever it appears."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any

import matplotlib

RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "0.92",
    "axes.axisbelow": True,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.linewidth": 1.3,
    "lines.markersize": 5,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}

# Both palettes are safe for color-blind readers. The paper's models take Paul Tol's muted one and
# all others Okabe and Ito's, so that none of ours looks like a stand-in for one of theirs.
OKABE_ITO = ("#E69F00", "#009E73", "#D55E00", "#0072B2", "#CC79A7", "#000000", "#56B4E9")
PAPER_MODELS = {
    "Qwen3-0.6B": "#999933",
    "Qwen3-1.7B": "#882255",
    "Qwen3-4B": "#44AA99",
    "Qwen3-8B": "#332288",
    "Qwen3-14B": "#88CCEE",
    "Llama-3.2-1B": "#DDCC77",
    "Llama-3.2-3B": "#CC6677",
    "Llama-3.1-8B": "#117733",
}
MARKERS = "osD^vPX*"
DASHES = ("-", "--", "-.", ":", "-", "--", "-.")


def styled() -> AbstractContextManager[None]:
    """Whatever the reader's own matplotlibrc says."""
    return matplotlib.rc_context({**matplotlib.rcParamsDefault, **RC})


def model_style(model: str, study_models: Sequence[str]) -> dict[str, Any]:
    if not model:
        return {"color": "0.25", "marker": "o"}
    if model in PAPER_MODELS:
        return {"color": PAPER_MODELS[model], "marker": MARKERS[list(PAPER_MODELS).index(model)]}
    rank = list(dict.fromkeys(filter(None, study_models))).index(model)
    return {"color": OKABE_ITO[rank % len(OKABE_ITO)], "marker": MARKERS[rank % len(MARKERS)]}
