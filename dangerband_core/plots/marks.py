"""Additions to a seaborn grid."""

from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from dangerband_core.statistics.gates import EFFORTFUL

if TYPE_CHECKING:
    from seaborn import FacetGrid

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
