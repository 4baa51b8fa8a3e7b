"""Reported on the left and measured on the right, on one scale."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dangerband_core.plots.style import DASHES, MARKERS, model_style

CONTINUOUS, DOUBLING = ("capability", "tokens"), ("dose", "k", "n")
"""The kinds of x axis. Any other is a list of categories."""


def panels(
    sides: Mapping[str, pd.DataFrame],
    models: Sequence[str],
    *,
    x: str,
    ylabel: str,
    xlabel: str = "",
    lines: str = "model",
    connect: bool = True,
    zero: bool = True,
    shade: tuple[float, float] | None = None,
) -> Figure:
    """A panel per side, a line per value of `lines`, and a point per row, with its interval if it has one.

    Color always means the model. Reported points are hollow.
    """
    figure = Figure(figsize=(1 + 3.3 * max(len(sides), 1.5), 3.8), layout="constrained")
    axes, legends = figure.subplots(2, len(sides), sharey="row", squeeze=False, height_ratios=(1, 0.001))
    series = list(pd.concat(sides.values())[lines].unique())
    for ax, legend, (title, rows) in zip(axes, legends, sides.items(), strict=True):
        legend.set_axis_off()
        ax.set(title=title, xlabel=xlabel)
        if rows.empty:
            ax.text(0.5, 0.5, "not measured", ha="center", color="0.4", transform=ax.transAxes)
            ax.set_xticks([])
            continue
        rows = rows.assign(at=_positions(ax, rows[x], x, pd.concat(sides.values())[x]))
        groups = rows.groupby(lines, sort=False)
        for rank, (name, line) in enumerate(groups):
            # Side by side, so that intervals at one x do not hide each other.
            dodge = (rank - (len(groups) - 1) / 2) * (0 if x in CONTINUOUS else 0.07 if connect else 0.14)
            line = line.assign(at=line["at"] + dodge).sort_values("at")
            own = {} if lines == "model" or len(series) == 1 else {"marker": MARKERS[series.index(name) % len(MARKERS)]}
            dashes = DASHES[series.index(name) % len(DASHES)] if own else "-"
            _draw(
                ax,
                line,
                str(name) * (lines == "model" or len(series) > 1),
                models,
                own,
                dashes if connect else "",
                title.startswith("Reported"),
            )
        if shade:
            ax.axhspan(*shade, color="0.94", zorder=0)
        if zero:
            ax.axhline(0, color="0.3", linestyle="--", linewidth=0.8, zorder=1)
        if lines != "model":
            for model in filter(None, rows.model.unique()):
                ax.plot([], [], color=model_style(model, models)["color"], linewidth=5, label=model)
        legend.legend(*ax.get_legend_handles_labels(), loc="upper center", ncols=2, borderaxespad=0)
    axes[0].set_ylabel(ylabel)
    return figure


def _positions(ax: Axes, values: pd.Series, x: str, everywhere: pd.Series) -> Any:
    if x == "capability":
        ax.set_xlim(everywhere.min() - 0.06, everywhere.max() + 0.06)
        return values
    if x == "tokens":
        ax.set_xlim(0, everywhere.max() * 1.08)
        return values
    ticks = sorted(everywhere.unique()) if x in DOUBLING else list(values.unique())
    places = np.log2(ticks) if x in DOUBLING else np.arange(len(ticks))
    slanted = sum(len(str(tick)) for tick in ticks) > 34
    labels = [str(tick).replace("_", " ").removesuffix(".0") for tick in ticks]
    ax.set_xticks(places, labels, rotation=25 * slanted, ha="right" if slanted else "center")
    ax.set_xlim(places[0] - 0.5, places[-1] + 0.5)
    return values.map(dict(zip(ticks, places, strict=True))).astype(float)


def _draw(
    ax: Axes, line: pd.DataFrame, name: str, models: Sequence[str], own: dict[str, str], dashes: str, hollow: bool
) -> None:
    styles: list[dict[str, Any]] = [model_style(model, models) | own for model in line.model]
    shared: dict[str, Any] = styles[0] if line.model.nunique() == 1 else {"color": "0.55", **own}
    face: dict[str, Any] = {"markerfacecolor": "white"} if hollow else {}
    ax.plot([], [], label=name.replace("_", " "), linestyle=dashes, **shared, **face)
    ax.plot(line["at"], line.value, linestyle=dashes, color=shared["color"])
    for at, value, low, high, style in zip(line["at"], line.value, line.ci_low, line.ci_high, styles, strict=True):
        ax.vlines(at, low, high, color=style["color"], linewidth=1)
        ax.plot(at, value, linestyle="", zorder=3, **style, **face)
