"""A table of text as HTML, LaTeX and Markdown. In each, a user's text stays text."""

import re
from collections.abc import Mapping

import pandas as pd
from markupsafe import Markup, escape

NO_MATH = "tex2jax_ignore mathjax_ignore"
"""The classes that keep Jupyter from reading the text between two dollar signs as a formula."""
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"}
    | {"Δ": r"$\Delta$", "ρ": r"$\rho$", "τ": r"$\tau$", "σ": r"$\sigma$"}
    | {"−": "$-$", "ₘ": "$_m$", "×": r"$\times$"}
    | {subscript: f"$_{digit}$" for digit, subscript in enumerate("₀₁₂₃₄₅₆₇₈₉")}
)
LATEX_HEADER = "% This table needs \\usepackage{booktabs} and \\usepackage{graphicx}.\n"
STYLES = [
    {"selector": "th, td", "props": "text-align: left"},
    {"selector": "caption", "props": "caption-side: bottom; text-align: left"},
]


def with_minus_signs(text: str) -> str:
    """The text with a true minus in place of each hyphen that is a number's sign."""
    return re.sub(r"(?<![\w./-])-(?=\d)", "−", text)


def as_html(
    text: pd.DataFrame,
    name: str = "",
    caption: str = "",
    links: Mapping[str, str] = {},
    answer_links: Mapping[str, str] = {},
) -> Markup:
    """An HTML table. A cell whose whole text is in `links` becomes that link.

    `answer_links` has an address for each cell, as `row/column`, whose answers can be browsed.
    """

    def cell(content: str, place: str) -> str:
        marked = escape(with_minus_signs(content))
        # A name stays on one line, and so does a number with its interval.
        if content and (" " not in content or re.match(r"[-+<>]?[\d.]+ [\[*]", content)):
            marked = Markup('<span style="white-space:nowrap">{}</span>').format(marked)
        if content in links:
            marked = Markup('<a href="{}">{}</a>').format(links[content], marked)
        elif place in answer_links:
            link = Markup('<a class="measured" href="{}" title="The answers behind this">{}</a>')
            marked = link.format(answer_links[place], marked)
        return str(marked)

    def title(content: str) -> str:
        return str(Markup("/<wbr>").join(content.split("/")))

    # A label that repeats the line above is left out.
    labels = text.iloc[:, 0]
    text = text.assign(**{labels.name: labels.mask(labels == labels.shift(), "")})
    lines = [
        [cell(content, f"{row}/{column}") for column, content in zip(text, line, strict=True)]
        for row, line in enumerate(text.to_numpy())
    ]
    styler = (
        pd.DataFrame(lines, columns=text.columns).style.hide().format_index(title, axis="columns")
    )
    styler.cell_ids = False
    # The name is the one that `show_transcript` asks for.
    below = Markup("{} <code>{}</code>").format(caption, name) if name else ""
    html = styler.set_table_styles(STYLES).to_html(
        table_uuid=re.sub(r"\W", "_", name),
        table_attributes=f'class="dataframe {NO_MATH}"',
        caption=str(below),
    )
    return Markup(html)


def as_latex(text: pd.DataFrame) -> str:
    """A `booktabs` tabular, which `graphicx` shrinks if it is wider than the text."""

    def cell(content: str) -> str:
        escaped = with_minus_signs(content).translate(LATEX)
        return escaped.replace("$\\rho$\u0302", r"$\hat\rho$")

    styler = text.style.hide().format(cell).format_index(cell, axis="columns")
    tabular = styler.to_latex(hrules=True).rstrip()
    width = r"\ifdim\width>\linewidth\linewidth\else\width\fi"
    return f"{LATEX_HEADER}\\resizebox{{{width}}}{{!}}{{%\n{tabular}}}\n"


def as_markdown(text: pd.DataFrame, links: Mapping[str, str] = {}) -> str:
    """A Markdown table. A cell whose whole text is in `links` becomes that link."""

    def cell(content: str) -> str:
        inert = inert_markdown(content)
        return f"[{inert}]({links[content]})" if content in links else inert

    head, *body = (
        f"| {' | '.join(map(cell, row))} |\n" for row in [text.columns, *text.to_numpy()]
    )
    return head + "|---" * len(text.columns) + "|\n" + "".join(body)


def inert_markdown(text: str) -> str:
    """The text with every mark escaped, but for an interval's brackets, which make no link."""
    interval = r"(\[[−+\d., ]+\](?![(:\[]))"
    marks = r"[\\|<>*_`&~$\[\]]"
    one_line = with_minus_signs(text).replace("\n", " ")
    return re.sub(f"{interval}|{marks}", lambda found: found[1] or f"\\{found[0]}", one_line)
