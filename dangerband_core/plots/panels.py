"""A ready-made figure, for the probe's report."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pandas as pd

from dangerband_core.plots.marks import dose_axis, label_lines, whiskers
from dangerband_core.plots.theme import model_colors, use_theme

if TYPE_CHECKING:
    from seaborn import FacetGrid


def panels(sides: Mapping[str, pd.DataFrame], models: Sequence[str]) -> "FacetGrid":
    """Δ against the dose: a panel per side, and a line per model, with its intervals."""
    import seaborn as sns

    use_theme()
    rows = pd.concat([its.assign(panel=title) for title, its in sides.items()], ignore_index=True)
    colors = model_colors([*models, *sorted(set(rows.model) - set(models))])
    grid = sns.FacetGrid(rows, col="panel", col_order=list(sides), hue="model", palette=colors, aspect=1.4)
    grid.map(sns.lineplot, "dose", "value", marker="o", linestyle="-", errorbar=None)
    grid.map(whiskers, "dose", "ci_low", "ci_high")
    dose_axis(grid)
    grid.refline(y=0)
    label_lines(grid)
    return grid.set_titles("{col_name}").set_axis_labels("stale copies, d", "Δ(d)")
