"""Results as they are saved."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.groups import COLUMNS, KEYS, NUMBERS, no_results


def select(rows: pd.DataFrame, **where: Any) -> pd.DataFrame:
    """The rows whose fields have the given value, or one of the given list."""
    for field, wanted in where.items():
        rows = rows[rows[field].isin(wanted if isinstance(wanted, list | tuple) else [wanted])]
    return rows


def rounded(table: pd.DataFrame) -> pd.DataFrame:
    """A table whose numbers have four decimals, and no noise that could change their text."""
    # Adding zero turns -0.0 into 0.0.
    numbers = table.select_dtypes(float).items()
    return table.assign(**{name: column.round(9).round(4) + 0.0 for name, column in numbers})


def _own_keys(rows: pd.DataFrame) -> list[str]:
    """The columns beyond the usual keys by which any of these results were split."""
    splits = rows["by"].dropna() if "by" in rows else []
    return [name for name in dict.fromkeys(name for by in splits for name in by) if name in rows]


def gathered(*results: pd.DataFrame) -> pd.DataFrame:
    """All these results, each once. Two that differ must differ in a key."""
    rows = pd.concat([no_results(), *results], ignore_index=True)
    keys = [*KEYS, *_own_keys(rows)]
    rows = rows.loc[rounded(rows[[*keys, "value"]]).drop_duplicates().index]
    clashing = rows.loc[rows.duplicated(keys), keys]
    if len(clashing):
        named = ", ".join(map(str, clashing.iloc[0]))
        raise DangerbandError(f"Two different results have the same keys: {named}.")
    return rows


def _to_save(rows: pd.DataFrame) -> pd.DataFrame:
    table = rounded(rows[[*COLUMNS, *_own_keys(rows)]].astype(dict.fromkeys(NUMBERS, float)))
    counts = {
        name: pd.to_numeric(table[name]).replace(0, np.nan).astype("Int64")
        for name in ("dose", "n")
    }
    return table.assign(value=table.value.replace(np.inf, np.nan), **counts)


def as_records(rows: pd.DataFrame) -> Any:
    """Results as a list of dicts, for JSON."""
    return json.loads(_to_save(rows).to_json(orient="records"))


def as_csv(rows: pd.DataFrame) -> str:
    """Results as the text of a `results.csv`."""
    return csv_text(_to_save(rows), "%.6g")


def csv_text(table: pd.DataFrame, float_format: str | None = None) -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: Any) -> Any:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@"))
        if is_formula and not re.fullmatch(r"[-+\d.,*\[\] ]+", cell):  # a signed number is none
            return f"'{cell}"
        return cell

    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    table = table.assign(**{name: table[name].map(inert) for name in texts}).rename(columns=inert)
    return str(table.to_csv(index=False, float_format=float_format, lineterminator="\n"))


def read_table(path: Path) -> pd.DataFrame:
    """A saved table's cells as they were shown, without the apostrophes of `csv_text`."""

    def shown(cell: str) -> str:
        return re.sub(r"^'(?=\s*[=+@-])", "", cell)

    return pd.read_csv(path, dtype=str, keep_default_na=False).map(shown).rename(columns=shown)
