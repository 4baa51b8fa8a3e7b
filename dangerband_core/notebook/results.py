"""The paper's numbers, in the shape of results, and results as they are saved."""

import json
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.estimates import COLUMNS, KEYS, NUMBERS, significant

SIGNED = r"benefit|penalty|delta|lift|slope|spearman|\w+_(?:drop|change|contrast)"
"""The paper's metrics that are differences."""


def read_reported() -> pd.DataFrame:
    """The paper's numbers. Each is also kept as printed, in a column named `printed_` and its own name."""
    table = pd.read_csv(paths.root() / "params" / "reported.csv", dtype=str, keep_default_na=False)
    for column in NUMBERS:
        table[f"printed_{column}"] = table[column]
        table[column] = pd.to_numeric(table[column])
    # Bold type is used in some of the paper's tables only. The same number is starred wherever it stands.
    harm = (table.significant == "true") | (table.metric.isin(["delta", "lift"]) & (table.ci_high < 0))
    table.loc[harm.groupby([table[key] for key in KEYS]).transform("any"), "significant"] = "true"
    # An empty value means that Δ never crosses zero.
    return table.assign(value=table.value.fillna(np.inf), dose=pd.to_numeric(table.dose).fillna(0).astype(int))


def reported(*sources: str, **where: Any) -> pd.DataFrame:
    """What the paper prints in these places, such as "Table 1", each number once."""
    rows = read_reported()
    for field, names in {"source": sources, "metric": np.ravel(where.get("metric", ()))}.items():
        for name in sorted(set(names) - set(rows[field])):
            raise DangerbandError(f"The paper has no {field} {str(name)!r}. It has {', '.join(rows[field].unique())}.")
    rows = best_printed(select(rows, source=sources or list(rows.source), **where))
    return rows.assign(side="Reported", n=pd.to_numeric(rows.n), signed=rows.metric.str.match(SIGNED))


def select(rows: pd.DataFrame, **where: Any) -> pd.DataFrame:
    """The rows whose fields have the given value, or one of the given list."""
    for field, wanted in where.items():
        rows = rows[rows[field].isin(wanted if isinstance(wanted, list | tuple) else [wanted])]
    return rows


def best_printed(rows: pd.DataFrame) -> pd.DataFrame:
    """Where the paper prints a number twice, the one with an interval, and then the longer."""
    detail = rows.ci_low.notna() * 10 + rows.printed_value.str.len()
    chosen = detail.groupby([rows[key] for key in KEYS], sort=False).idxmax()
    return rows.loc[chosen.to_numpy()]


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    # Adding zero turns -0.0 into 0.0, so that rounding noise cannot change the text.
    return table.assign(**{name: column.round(9).round(4) + 0.0 for name, column in table.select_dtypes(float).items()})


def _to_save(rows: pd.DataFrame) -> pd.DataFrame:
    table = rounded(rows[COLUMNS].astype(dict.fromkeys(NUMBERS, float)))
    # The paper's own file also marks a lift that is significantly negative.
    table["significant"] = table.significant.mask(table.metric == "lift", significant(rows))
    counts = {name: pd.to_numeric(table[name]).replace(0, np.nan).astype("Int64") for name in ("dose", "n")}
    return table.assign(value=table.value.replace(np.inf, np.nan), **counts)


def as_records(rows: pd.DataFrame) -> Any:
    return json.loads(_to_save(rows).to_json(orient="records"))


def as_csv(rows: pd.DataFrame) -> str:
    return csv_text(_to_save(rows), "%.6g")


def read_table(path: Path) -> pd.DataFrame:
    """A saved table's cells as they were shown, without the apostrophes of `csv_text`."""
    shown = partial(re.sub, r"^'(?=\s*[=+@-])", "")
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(shown).rename(columns=shown)


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe. Signed numbers and intervals do not."""

    def inert(cell: Any) -> Any:
        formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        return f"'{cell}" if formula and not re.fullmatch(r"[-+\d.,*\[\] ]+", cell) else cell

    texts = {name: column.map(inert) for name, column in table.items() if not pd.api.types.is_numeric_dtype(column)}
    table = table.assign(**texts).rename(columns=inert)
    return str(table.to_csv(index=False, float_format=float_format, lineterminator="\n"))
