"""Results laid out for reading: a number as text, and a table of such numbers."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import pandas as pd

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.claims import Verdict
from dangerband_core.statistics.groups import KEYS, NUMBERS, names_in
from dangerband_core.statistics.provenance import AnswerSet

FEWEST_FOR_A_STAR = 10
"""On fewer scenarios a percentile interval misses far more often than one time in twenty."""


@dataclass(frozen=True)
class Cell:
    """A table's cell that knows the answers behind it."""

    text: str
    answers: AnswerSet | None = None

    def __str__(self) -> str:
        return self.text


def quote(row: Any, interval: bool = True, digits: int = 2) -> str:
    """A row of results, or a frame of just one, as text: `-0.23 [-0.29, -0.17]`."""
    if isinstance(row, pd.DataFrame):
        if len(row) > 1:
            raise DangerbandError(f"These are {len(row)} results. Select the one to quote.")
        return quote(row.iloc[0], interval, digits) if len(row) else "not measured"
    value, low, high = (_number(row, field, digits) for field in NUMBERS)
    return f"{value} [{low}, {high}]" if interval and low else value


def quote_tested(verdict: Verdict) -> str:
    """The interval that decided a verdict, as text, or nothing if none did."""
    return quote(SimpleNamespace(**{"signed": True, **verdict.tested})) if verdict.tested else ""


def _number(row: Any, field: str, digits: int) -> str:
    """One of a result's numbers, as text: `none` for infinity, and nothing for NaN.

    The paper's own numbers keep the digits that it prints.
    """
    value = getattr(row, field)
    sign = "+" if getattr(row, "signed", False) == 1 else ""  # it is NaN in a row that lacks it
    if not math.isfinite(value):
        return "" if math.isnan(value) else "none"
    printed = getattr(row, f"printed_{field}", None)
    if isinstance(printed, str) and printed:
        return printed if printed.startswith("-") else sign + printed
    precision = f".{digits}f" if abs(value) < 1e5 else ".0e"
    return f"{_without_noise(value):{sign}{precision}}"


def _without_noise(value: float) -> float:
    """A number without what the order of summing leaves in it, and with no sign on zero."""
    return round(value, 9) + 0.0


def _cell(row: Any, interval: bool, digits: int) -> Cell:
    text = quote(row, interval, digits)
    is_too_few = row.source == "measured" and row.n < FEWEST_FOR_A_STAR
    if row.significant == "true" and not is_too_few:
        text += " *"
    answers = getattr(row, "answers", None)
    return Cell(text, answers if isinstance(answers, AnswerSet) else None)


def tabulate(
    columns: Mapping[str, pd.DataFrame],
    index: str | Sequence[str] = "model",
    beside: pd.DataFrame | None = None,
    intervals: bool | Collection[str] = False,
    digits: int | Mapping[str, int] = 2,
) -> pd.DataFrame:
    """A table with a column for each frame of results, and a line for each value of `index`.

    The numbers of `beside` that have the same keys stand above ours. `intervals` names the columns
    that show theirs.
    """
    index = names_in(index)
    lines: dict[tuple[Any, ...], dict[str, Cell]] = {}
    sizes: dict[tuple[Any, ...], set[int]] = {}
    for title, rows in columns.items():
        with_interval = intervals if isinstance(intervals, bool) else title in intervals
        places = digits if isinstance(digits, int) else digits.get(title, 2)
        for row in pd.concat([_matching(beside, rows, index), rows]).itertuples():
            key = (row.side, *(getattr(row, field) for field in index))
            line = lines.setdefault(key, {})
            if title in line:
                raise DangerbandError(
                    f"The column {title} has two values for {key[1:]}. Select one, or add to"
                    " `index`."
                )
            line[title] = _cell(row, with_interval, places)
            sizes.setdefault(key, set()).update([int(row.n)] if row.n > 0 else [])
    reported_first = sorted(lines, key=lambda key: key[0] != "Reported")
    records = [
        [
            *key,
            *(lines[key].get(title, "") for title in columns),
            ", ".join(map(str, sorted(sizes[key]))),
        ]
        for key in reported_first
    ]
    table = pd.DataFrame(records, columns=["side", *index, *columns, "n"], dtype=object)
    return table.set_index(["side", *index])


def _matching(paper: pd.DataFrame | None, rows: pd.DataFrame, index: list[str]) -> pd.DataFrame:
    """The paper's numbers that are of the same kind as these results."""
    if paper is None or rows.empty:
        return rows[:0]
    on = [key for key in KEYS if key not in index]
    # Where the paper has one data set, ours is compared with it, whatever ours is called.
    if "dataset" in on and paper.dataset.nunique() < 2:
        on.remove("dataset")
    return paper.merge(rows[on].drop_duplicates())


def readable_label(name: str) -> str:
    """An arm's name for a reader: `stale_minus_neutral` becomes "stale − neutral"."""
    return re.sub(r"(?:^|_)minus_", " − ", name).replace("_", " ").strip()


def as_frame(table: Any) -> pd.DataFrame:
    """Whatever pandas returned, as a frame with one line of titles."""
    frame = pd.DataFrame(
        getattr(table, "data", table) if hasattr(table, "set_table_styles") else table
    )
    if isinstance(table, pd.Series) and (table.name is None or table.name in table.index.names):
        frame.columns = ["value"]
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([", ".join(map(str, titles)) for titles in frame.columns], axis=1)
    # Labels with no name, such as those of `describe`, are kept. Mere positions are not.
    if not any(frame.index.names) and len(frame) and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis([" " * level for level in range(1, frame.index.nlevels + 1)])
    return frame


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """A flat table, with every cell as it is to be read."""

    def text(value: Any) -> str:
        if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return ""
        return f"{_without_noise(value):.2f}" if isinstance(value, float) else str(value)

    flat = table.reset_index(drop=not any(table.index.names))
    flat = flat.rename(columns=str).rename_axis(columns=None)
    if flat.empty:
        titles = list(flat.columns) or [""]
        return pd.DataFrame([["not measured", *[""] * (len(titles) - 1)]], columns=titles)
    flat = flat.astype(object).map(text)
    names = [name for name in ("arm", "experiment") if name in flat]
    return flat.assign(**{name: flat[name].map(readable_label) for name in names})
