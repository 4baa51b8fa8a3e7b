"""What seaborn does not do by itself: our theme, one color for each model, and the marks of our axes."""

import warnings
from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from dangerband_core.statistics.gates import EFFORTFUL

if TYPE_CHECKING:
    from seaborn import FacetGrid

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
# all others Okabe and Ito's, then a brown and a gray, so that none of ours looks like a stand-in for one of theirs.
OUR_COLORS = ("#E69F00", "#009E73", "#D55E00", "#0072B2", "#CC79A7", "#000000", "#56B4E9", "#654522", "#7F7F7F")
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
    return dict(zip(dict.fromkeys(models), cycle(OUR_COLORS))) | PAPER_MODELS


NET_EFFECT = ("stale copies, d", "Δ(d) = Full − Reset")
LINE_HEIGHT = 0.062
"""Of a label, as a share of its panel."""


def whiskers(x: pd.Series, low: pd.Series, high: pd.Series, color: Any = None, **_: Any) -> None:
    """For `grid.map`: each point's interval."""
    plt.vlines(x, low, high, color=color, linewidth=2.5, alpha=0.35)


def dose_axis(grid: "FacetGrid", x: str = "dose") -> None:
    """Doubling steps, labeled with the values themselves."""
    ticks = sorted(set(grid.data[x]))
    for ax in grid.axes.flat:
        ax.set_xscale("log")
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())


def capability_axis(grid: "FacetGrid", chance: float = 0.25, axis: str = "x") -> None:
    """Marks chance, and the floor below which the paper admits no task."""
    for ax in grid.axes.flat:
        for name, at in {"chance": chance, "floor": EFFORTFUL[0]}.items():
            (ax.axvline if axis == "x" else ax.axhline)(at, color="0.55", linestyle=":", linewidth=1, zorder=1)
            where = {"xy": (at, 1), "xycoords": ("data", "axes fraction"), "rotation": 90, "va": "top", "ha": "right"}
            if axis == "y":
                where = {"xy": (0, at), "xycoords": ("axes fraction", "data"), "va": "bottom"}
            ax.annotate(f" {name} ", color="0.4", fontsize=7.5, **where)


def label_lines(grid: "FacetGrid") -> None:
    """Names each line in the margin, at the height of its right end. Call it last, once the scales are final."""
    for ax in grid.axes.flat:
        low, high = ax.get_ylim()
        drawn = (line for line in ax.lines if line.get_transform() is ax.transData and len(line.get_ydata()))
        lines = [line for line in drawn if not line.get_label().startswith("_child")]
        ends = sorted(((line.get_ydata()[-1] - low) / (high - low), i) for i, line in enumerate(lines))
        steps = LINE_HEIGHT * np.arange(len(ends))
        lowest = np.array([height for height, _ in ends]) - steps
        # Halfway between pushing crowded labels up and pushing them down.
        heights = (np.maximum.accumulate(lowest) + np.minimum.accumulate(lowest[::-1])[::-1]) / 2 + steps
        for height, (_, i) in zip(heights, ends, strict=True):
            style = {"color": lines[i].get_color(), "fontsize": 8.5, "va": "center"}
            ax.annotate(lines[i].get_label(), (1.01, height), xycoords="axes fraction", **style)


def curves(
    grid: "FacetGrid", x: str = "dose", labels: tuple[str, str] = NET_EFFECT, zero: float | None = 0, title: str = ""
) -> "FacetGrid":
    """Each hue's results against `x`: a line with its intervals, named at its end. Doses get doubling steps."""

    def draw(data: pd.DataFrame, color: Any, label: str | None = None) -> None:
        data = data.sort_values(x) if pd.api.types.is_numeric_dtype(data[x]) else data.astype({x: str})
        plt.plot(data[x], data.value, marker="o", color=color, label=label, markeredgecolor="w", markeredgewidth=0.6)
        whiskers(data[x], data.ci_low, data.ci_high, color)

    grid.map_dataframe(draw).set_titles(title or None, col_template="{col_name}").set_axis_labels(*labels)
    for ax in grid.axes.flat if zero is not None else ():
        ax.axhline(zero, color="0.5", linestyle="--", linewidth=0.8)
    if not (grid.col_names or grid.row_names):
        grid.set(title=title)
    if pd.api.types.is_integer_dtype(grid.data[x]):
        dose_axis(grid, x)
    label_lines(grid)
    return grid
