"""A ready-made figure, for the probe's report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dangerband_core.plots.marks import capability_axis, dose_axis, label_lines, whiskers
from dangerband_core.plots.theme import model_colors, use_theme

if TYPE_CHECKING:
    from seaborn import FacetGrid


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
) -> "FacetGrid":
    """A panel per side, a line per value of `lines`, and a point per row, with its interval if it has one."""
    import seaborn as sns

    use_theme()
    rows = pd.concat([its.assign(panel=title) for title, its in sides.items()], ignore_index=True)
    colors = model_colors([*models, *sorted(set(rows.model) - set(models))]) if lines == "model" else None
    grid = sns.FacetGrid(rows, col="panel", col_order=list(sides), hue=lines, palette=colors, aspect=1.4)
    grid.map(sns.lineplot, x, "value", marker="o", linestyle="-" if connect else "", errorbar=None)
    grid.map(whiskers, x, "ci_low", "ci_high")
    if x == "capability":
        capability_axis(grid)
    elif x in ("dose", "k", "n") and len(rows):
        dose_axis(grid, x)
    if shade:
        for ax in grid.axes.flat:
            ax.axhspan(*shade, color="0.94", zorder=0)
    if zero:
        grid.refline(y=0)
    label_lines(grid)
    return grid.set_titles("{col_name}").set_axis_labels(xlabel, ylabel)
