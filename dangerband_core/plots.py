"""What seaborn does not do by itself: our theme, a color for each model, and marks on axes."""

import warnings
from collections.abc import Iterable
from itertools import cycle
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from dangerband_core.statistics.gates import FLOOR

if TYPE_CHECKING:
    from seaborn import FacetGrid

OTHER_SCRIPTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "WenQuanYi Zen Hei",
)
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

# Both palettes are safe for color-blind readers. The paper's models take Paul Tol's muted one, and
# all others Okabe and Ito's, so that none of ours looks like a stand-in for one of theirs.
OUR_COLORS = (
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#0072B2",
    "#CC79A7",
    "#000000",
    "#56B4E9",
    "#654522",
    "#7F7F7F",
)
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
    """Set the collection's style. Its default palette is no model's, so no arm looks like one."""
    import seaborn as sns  # late: it takes seconds, and a probe should first get to its model
    from matplotlib.font_manager import get_font_names

    fonts = ["DejaVu Sans", *sorted(set(OTHER_SCRIPTS) & set(get_font_names()))]
    plt.style.use("default")  # a reader's matplotlibrc would otherwise show through
    sns.set_theme("paper", "ticks", "deep", rc=RC | {"font.family": fonts})
    # Without such a font a box is drawn, and the warning would put this machine's paths into the
    # page.
    warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from")


def model_colors(models: Iterable[str]) -> dict[str, str]:
    """A color for each of these models, and for each of the paper's."""
    return dict(zip(dict.fromkeys(models), cycle(OUR_COLORS))) | PAPER_MODELS


NET_EFFECT = ("stale copies, d", "Δ(d) = Full − Reset")
LINE_HEIGHT = 0.08
"""The height of a label, as a share of its panel's."""


def whiskers(x: pd.Series, low: pd.Series, high: pd.Series, color: Any = None, **_: Any) -> None:
    """Draw each point's interval. It is for `grid.map`."""
    plt.vlines(x, low, high, color=color, linewidth=2.5, alpha=0.35)


def dose_axis(grid: "FacetGrid", x: str = "dose") -> None:
    """Give the x axis doubling steps, labeled with the doses themselves."""
    ticks = sorted(set(grid.data[x]))
    for ax in grid.axes.flat:
        ax.set_xscale("log")
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.xaxis.set_minor_locator(NullLocator())


def capability_axis(
    grid: "FacetGrid", chance: float = 0.25, axis: str = "x", floor: float = FLOOR
) -> None:
    """Mark chance, and the floor below which the paper admits no task."""
    style = {"color": "0.55", "linestyle": ":", "linewidth": 1, "zorder": 1}
    for ax in grid.axes.flat:
        for name, at in {"chance": chance, "floor": floor}.items():
            if axis == "x":
                ax.axvline(at, **style)
                place: dict[str, Any] = {"xy": (at, 1), "xycoords": ("data", "axes fraction")}
                place |= {"rotation": 90, "va": "top", "ha": "right"}
            else:
                ax.axhline(at, **style)
                place = {"xy": (0, at), "xycoords": ("axes fraction", "data"), "va": "bottom"}
            ax.annotate(f" {name} ", color="0.4", fontsize=7.5, **place)


def label_lines(grid: "FacetGrid") -> None:
    """Name each line in the margin, at its right end. Call it last, once the scales are final."""
    for ax in grid.axes.flat:
        lines = [line for line in ax.lines if _is_named_curve(line, ax)]
        lines.sort(key=lambda line: line.get_ydata()[-1])
        low, high = ax.get_ylim()
        ends = np.array([(line.get_ydata()[-1] - low) / (high - low) for line in lines])
        for line, height in zip(lines, _spread_out(ends), strict=True):
            style = {"color": line.get_color(), "fontsize": 8.5, "va": "center"}
            ax.annotate(line.get_label(), (1.01, height), xycoords="axes fraction", **style)


def _is_named_curve(line: Any, ax: Any) -> bool:
    has_data = line.get_transform() is ax.transData and len(line.get_ydata()) > 0
    return has_data and not line.get_label().startswith("_child")


def _spread_out(heights: Any) -> Any:
    """Ascending heights of labels, moved just far enough apart not to overlap."""
    steps = LINE_HEIGHT * np.arange(len(heights))
    pushed_up = np.maximum.accumulate(heights - steps)
    pushed_down = np.minimum.accumulate((heights - steps)[::-1])[::-1]
    return (pushed_up + pushed_down) / 2 + steps


def curves(
    grid: "FacetGrid",
    x: str = "dose",
    labels: tuple[str, str] = NET_EFFECT,
    zero: float | None = 0,
    title: str = "",
) -> "FacetGrid":
    """Draw each hue's results against `x`, as a line with its intervals and its name."""

    def draw(data: pd.DataFrame, color: Any, label: str | None = None) -> None:
        data = (
            data.sort_values(x) if pd.api.types.is_numeric_dtype(data[x]) else data.astype({x: str})
        )
        plt.plot(
            data[x],
            data.value,
            marker="o",
            color=color,
            label=label,
            markeredgecolor="w",
            markeredgewidth=0.6,
        )
        whiskers(data[x], data.ci_low, data.ci_high, color)

    grid.map_dataframe(draw).set_titles(title or None, col_template="{col_name}").set_axis_labels(
        *labels
    )
    if zero is not None:
        for ax in grid.axes.flat:
            ax.axhline(zero, color="0.5", linestyle="--", linewidth=0.8)
    if not (grid.col_names or grid.row_names):
        grid.set(title=title)
    if pd.api.types.is_integer_dtype(grid.data[x]):
        dose_axis(grid, x)
    label_lines(grid)
    return grid
