"""The paper's numbers, in the shape of results."""

from typing import Any

import numpy as np
import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook.results import select
from dangerband_core.statistics.groups import KEYS, NUMBERS

SIGNED_METRICS = (
    "accuracy_drop",
    "benefit",
    "delta",
    "delta_ci_high_min",
    "delta_contrast",
    "delta_min",
    "lift",
    "lift_max",
    "lift_min",
    "penalty",
    "reliance_change",
    "slope",
    "spearman",
)
"""The paper's metrics that it prints with a sign."""
BOLD_METRICS = ("delta", "lift")
"""Those that it sets in bold where they are significantly negative, in some of its tables."""


def read_reported() -> pd.DataFrame:
    """Every number in `params/reported.csv`.

    Each is also kept as printed, as in `printed_value`.
    """
    table = pd.read_csv(paths.root() / "params" / "reported.csv", dtype=str, keep_default_na=False)
    for column in NUMBERS:
        table[f"printed_{column}"] = table[column]
        table[column] = pd.to_numeric(table[column])
    # A number that is a harm in one table gets its star wherever it stands.
    is_harm = (table.significant == "true") | (
        table.metric.isin(BOLD_METRICS) & (table.ci_high < 0)
    )
    table.loc[is_harm.groupby([table[key] for key in KEYS]).transform("any"), "significant"] = (
        "true"
    )
    return table.assign(
        value=table.value.fillna(np.inf),  # an empty value means that Δ never crosses zero
        dose=pd.to_numeric(table.dose).fillna(0).astype(int),
    )


def reported(*sources: str, **where: Any) -> pd.DataFrame:
    """What the paper prints in these places, such as "Table 1", each number once."""
    rows = read_reported()
    for field, names in {"source": sources, "metric": np.ravel(where.get("metric", ()))}.items():
        unknown = sorted(set(names) - set(rows[field]))
        if unknown:
            known = ", ".join(rows[field].unique())
            raise DangerbandError(f"The paper has no {field} {str(unknown[0])!r}. It has {known}.")
    rows = _best_printed(select(rows, source=sources or list(rows.source), **where))
    signed = rows.metric.isin(SIGNED_METRICS)
    return rows.assign(side="Reported", n=pd.to_numeric(rows.n), signed=signed)


def _best_printed(rows: pd.DataFrame) -> pd.DataFrame:
    """Each number once. Of two printings, that with an interval wins, and then the longer."""
    detail = rows.assign(has_interval=rows.ci_low.notna(), length=rows.printed_value.str.len())
    best = detail.sort_values(["has_interval", "length"], ascending=False, kind="stable")
    in_order = rows[KEYS].drop_duplicates().merge(best.drop_duplicates(KEYS).reset_index())
    return rows.loc[in_order["index"]]
