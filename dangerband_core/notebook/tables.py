"""Results laid out for reading, and a table as HTML, LaTeX and Markdown."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from dangerband_core.errors import DangerbandError
from dangerband_core.statistics.estimates import KEYS
from dangerband_core.statistics.provenance import Behind

FEWEST_FOR_A_STAR = 10
"""On fewer scenarios a percentile interval misses far more often than one time in twenty."""
NO_MATH = "tex2jax_ignore mathjax_ignore"
"""Keeps Jupyter from reading the text between two dollar signs as a formula."""
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}
    | {"Δ": r"$\Delta$", "ρ": r"$\rho$", "τ": r"$\tau$", "σ": r"$\sigma$", "−": "$-$", "ₘ": "$_m$", "×": r"$\times$"}
    | {subscript: f"$_{digit}$" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)


@dataclass(frozen=True)
class Cell:
    text: str
    answers: Behind | None = None

    def __str__(self) -> str:
        return self.text


def quote(row: Any, interval: bool = True, digits: int = 2) -> str:
    """A row of results, or a frame of just one, as text: `-0.23 [-0.29, -0.17]`."""
    if isinstance(row, pd.DataFrame):
        if len(row) > 1:
            raise DangerbandError(f"These are {len(row)} results. Select the one to quote.")
        return quote(row.iloc[0], interval, digits) if len(row) else "not measured"
    value, low, high = (_number(row, field, digits) for field in ("value", "ci_low", "ci_high"))
    return f"{value} [{low}, {high}]" if interval and low else value


def _number(row: Any, field: str, digits: int) -> str:
    value, signed = getattr(row, field), bool(getattr(row, "signed", 0) == 1)
    if not math.isfinite(value):
        return "" if math.isnan(value) else "none"
    if isinstance(printed := getattr(row, f"printed_{field}", None), str) and printed:
        return printed if printed.startswith("-") or not signed else f"+{printed}"
    return f"{round(value, 9) + 0.0:{'+' * signed}{f'.{digits}f' if abs(value) < 1e5 else '.0e'}}"


def as_cell(row: Any, interval: bool, digits: int = 2) -> Cell:
    star = row.significant == "true" and not (row.source == "measured" and row.n < FEWEST_FOR_A_STAR)
    answers = getattr(row, "answers", None)
    return Cell(quote(row, interval, digits) + " *" * star, answers if isinstance(answers, Behind) else None)


def tabulate(
    columns: Mapping[str, pd.DataFrame],
    index: str | Sequence[str] = "model",
    beside: pd.DataFrame | None = None,
    intervals: bool | Collection[str] = False,
    digits: int | Mapping[str, int] = 2,
) -> pd.DataFrame:
    """A table with a column for each frame of results, and a line for each value of `index`.

    The numbers of `beside` that have the same keys stand above ours. `intervals` names the columns that show theirs.
    """
    index = [index] if isinstance(index, str) else list(index)
    lines: dict[str, dict[tuple[Any, ...], dict[str, Cell]]] = {"Reported": {}, "Measured": {}}
    sizes: dict[tuple[Any, ...], set[int]] = {}
    for title, rows in columns.items():
        shown = intervals if isinstance(intervals, bool) else title in intervals
        places = digits if isinstance(digits, int) else digits.get(title, 2)
        for row in pd.concat([_matching(beside, rows, index), rows]).itertuples():
            key = tuple(getattr(row, field) for field in index)
            if title in (line := lines[row.side].setdefault(key, {})):
                raise DangerbandError(f"The column {title} has two values for {key}. Select one, or add to `index`.")
            line[title] = as_cell(row, shown, places)
            sizes.setdefault((row.side, *key), set()).update([int(row.n)] if row.n > 0 else [])
    records = [
        [side, *key, *(line.get(title, "") for title in columns), ", ".join(map(str, sorted(sizes[side, *key])))]
        for side, its in lines.items()
        for key, line in its.items()
    ]
    table = pd.DataFrame(records, columns=["side", *index, *columns, "n"], dtype=object)
    return table.set_index(["side", *index])


def _matching(paper: pd.DataFrame | None, rows: pd.DataFrame, index: list[str]) -> pd.DataFrame:
    if paper is None or rows.empty:
        return rows[:0]
    # Where the paper has one data set, its numbers are the ones to compare with, whatever ours is called.
    on = [key for key in KEYS if key not in index and (key != "dataset" or paper.dataset.nunique() > 1)]
    return paper.merge(rows[on].drop_duplicates())


def readable_label(name: str) -> str:
    """`stale_minus_neutral` as "stale − neutral"."""
    return re.sub(r"(?:^|_)minus_", " − ", name).replace("_", " ").strip()


def as_text(table: pd.DataFrame) -> pd.DataFrame:
    """Flat, with every cell as it is to be read."""

    def text(value: Any) -> str:
        if pd.api.types.is_bool(value):
            return "yes" if value else "no"
        if pd.isna(value):
            return ""
        return f"{round(value, 9) + 0.0:.2f}" if isinstance(value, float) else str(value)

    flat = table.reset_index(drop=not any(table.index.names)).rename(columns=str).rename_axis(columns=None)
    if flat.empty:
        return pd.DataFrame([["not measured"] + [""] * (flat.shape[1] - 1)], columns=list(flat.columns) or [""])
    flat = flat.astype(object).map(text)
    return flat.assign(**{name: flat[name].map(readable_label) for name in ("arm", "experiment") if name in flat})


def with_minus_signs(text: str) -> str:
    return re.sub(r"(?<![\w./-])-(?=\d)", "−", text)


def as_html(text: pd.DataFrame, name: str = "", caption: str = "", links: Mapping[str, str] = {}) -> Markup:
    def cell(content: str) -> str:
        marked = escape(with_minus_signs(content))
        # A name stays on one line, and so does a number with its interval.
        if " " not in content or re.match(r"[-+<>]?[\d.]+ [\[*]", content):
            marked = Markup('<span style="white-space:nowrap">{}</span>').format(marked) if content else marked
        return str(Markup('<a href="{}">{}</a>').format(links[content], marked) if content in links else marked)

    # A label that repeats the line above is left out.
    first = text.iloc[:, 0]
    styler = text.assign(**{first.name: first.mask(first == first.shift(), "")}).style.hide().format(cell)
    styler.cell_ids = False
    styler.format_index(lambda title: str(Markup("/<wbr>").join(title.split("/"))), axis="columns")
    styler.set_table_styles(
        [
            {"selector": "th, td", "props": "text-align: left"},
            {"selector": "caption", "props": "caption-side: bottom; text-align: left"},
        ]
    )
    attributes = f'class="dataframe {NO_MATH}"'
    # The name is the one that `show_transcript` asks for.
    below = Markup("{} <code>{}</code>").format(caption, name) if name else ""
    return Markup(styler.to_html(table_uuid=re.sub(r"\W", "_", name), table_attributes=attributes, caption=str(below)))


def as_latex(text: pd.DataFrame) -> str:
    """A `booktabs` tabular, which `graphicx` shrinks if it is wider than the text."""

    def cell(content: str) -> str:
        return content.translate(LATEX).replace("$\\rho$\u0302", r"$\hat\rho$")

    tabular = text.style.hide().format(cell).format_index(cell, axis="columns").to_latex(hrules=True)
    return f"\\resizebox{{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}}{{!}}{{%\n{tabular.rstrip()}}}\n"


def inert_markdown(text: str) -> str:
    # An interval's brackets are no link, and read better as they are.
    marks = r"(\[[−+\d., ]+\](?![(:\[]))|[\\|<>*_`&~$\[\]]"
    return re.sub(marks, lambda mark: mark[1] or f"\\{mark[0]}", with_minus_signs(text))


def as_markdown(text: pd.DataFrame, links: Mapping[str, str] = {}) -> str:
    def cell(content: str) -> str:
        return f"[{inert_markdown(content)}]({links[content]})" if content in links else inert_markdown(content)

    head, *body = (f"| {' | '.join(map(cell, line))} |\n" for line in [text.columns, *text.to_numpy()])
    return head + "|---" * len(text.columns) + "|\n" + "".join(body)
