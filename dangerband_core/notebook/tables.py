"""Rows of results laid out as a table for reading, and that table as LaTeX."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dangerband_core.notebook.results import select

SIGNED = (
    "benefit",
    "penalty",
    "delta",
    "lift",
    "slope",
    "spearman",
    "accuracy_drop",
    "reliance_change",
    "reliance_contrast",
    "regret",
)


class Column:
    """Which rows fill a column: a metric, perhaps at a dose, and any other fields that must match."""

    def __init__(
        self, metric: str, dose: int | None = None, *, ci: bool = False, digits: int = 2, **where: Any
    ) -> None:
        self.ci, self.digits = ci, digits
        self.where = {"metric": metric, **({} if dose is None else {"dose": dose}), **where}

    def cell(self, row: pd.Series) -> str:
        value, low, high = (self._number(row, field) for field in ("value", "ci_low", "ci_high"))
        text = f"{value} [{low}, {high}]" if self.ci and low else value
        return f"{text} *" if row.significant == "true" else text

    def _number(self, row: pd.Series, field: str) -> str:
        value, signed = row[field], row.metric.startswith(SIGNED)
        if math.isnan(value):
            return ""
        if math.isinf(value):
            return "none"
        if printed := row.get(f"printed_{field}"):
            return str(printed if printed.startswith("-") or not signed else f"+{printed}")
        if row.metric.startswith(("rho_star", "n_", "tokens")):
            return f"{value:.0f}"
        if row.metric.startswith("rho_hat"):
            return f"{value:.1f}" if 0.1 <= value < 1000 else "<0.1" if value < 0.1 else ">1000"
        return f"{round(value, 9) + 0.0:{'+' * signed}.{self.digits}f}"


Lines = dict[tuple[Any, ...], dict[str, pd.Series]]
"""The row of results behind each cell, by the labels of its line and the title of its column."""


def arrange(rows: pd.DataFrame, index: Sequence[str], columns: Mapping[str, Column]) -> Lines:
    """There is a line for each combination of the `index` fields, in order of appearance."""
    lines: Lines = {}
    for title, column in columns.items():
        for _, row in select(rows, **column.where).iterrows():
            key = tuple(row[field] for field in index)
            if title in lines.setdefault(key, {}):
                raise ValueError(f"Column {title} has two values for {key}: say which is meant.")
            lines[key][title] = row
    return lines


def layout(rows: pd.DataFrame, index: Sequence[str], columns: Mapping[str, Column]) -> pd.DataFrame:
    return as_text(arrange(rows, index, columns), index, columns)


def as_text(lines: Lines, index: Sequence[str], columns: Mapping[str, Column]) -> pd.DataFrame:
    records = [
        {
            **dict(zip(index, key, strict=True)),
            **{title: columns[title].cell(row) for title, row in line.items()},
            "n": ", ".join(map(str, sorted({int(row.n) for row in line.values() if pd.notna(row.n) and row.n}))),
        }
        for key, line in lines.items()
    ]
    return pd.DataFrame(records, columns=[*index, *columns, "n"], dtype=object).fillna("")


LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}
    | {"Δ": r"$\Delta$", "ρ": r"$\rho$", "τ": r"$\tau$", "−": "$-$", "ₘ": "$_m$"}
)


def as_markdown(table: pd.DataFrame, links: Mapping[str, str] = {}) -> str:
    def line(cells: Sequence[Any]) -> str:
        texts = [re.sub(r"([|<\\])", r"\\\1", with_minus_signs(str(cell))) for cell in cells]
        return f"| {' | '.join(f'[{text}]({links[text]})' if text in links else text for text in texts)} |\n"

    return line(list(table.columns)) + "|---" * len(table.columns) + "|\n" + "".join(map(line, table.to_numpy()))


def with_minus_signs(text: str) -> str:
    return re.sub(r"(?<![\w./-])-(?=\d)", "−", text)


def as_latex(table: pd.DataFrame) -> str:
    """A `booktabs` tabular."""

    def line(cells: Sequence[Any]) -> str:
        texts = (str(cell).translate(LATEX).replace("$\\rho$\u0302", r"$\hat\rho$") for cell in cells)
        return " & ".join(texts) + r" \\"

    body = [line(row) for row in table.itertuples(index=False)]
    head = [rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}", r"\toprule", line(list(table.columns)), r"\midrule"]
    return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])
