"""One look for every figure, and one color for each model wherever it appears."""

import warnings
from collections.abc import Iterable
from itertools import cycle

OTHER_SCRIPTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "Arial Unicode MS", "WenQuanYi Zen Hei")
"""Fonts for a name that DejaVu Sans cannot spell."""
RC = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "0.93",
    "legend.frameon": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 5.5,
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


def use_theme() -> None:
    """Its own palette is for anything but models, so that no arm looks like one."""
    import seaborn as sns  # late: it takes seconds, and a probe should first get to its model
    from matplotlib.font_manager import get_font_names

    fonts = ["DejaVu Sans", *sorted(set(OTHER_SCRIPTS) & set(get_font_names()))]
    sns.set_theme("paper", "ticks", "deep", rc=RC | {"font.family": fonts})
    # Without such a font a box is drawn, and the warning would put this machine's paths into the page.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")


def model_colors(models: Iterable[str]) -> dict[str, str]:
    return dict(zip(models, cycle(OKABE_ITO))) | PAPER_MODELS
