"""What a cell shows and saves. Each output has a plain-text form, which nbval compares."""

import html
import io
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from itertools import groupby
from pathlib import Path

import pandas as pd
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure
from PIL import Image

from dangerband_core.notebook.results import csv_text
from dangerband_core.notebook.tables import as_latex, with_minus_signs
from dangerband_core.records import sha256
from dangerband_core.storage import files
from dangerband_core.trials import Exchange

NO_MATH = "tex2jax_ignore mathjax_ignore"
"""Keeps Jupyter from reading the text between two dollar signs as a formula."""


def save(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, content.encode() if isinstance(content, str) else content)


def say(*sentences: str) -> None:
    """A generated paragraph. `**bold**` and `code` are marked up; all else stays text."""
    if text := " ".join(filter(None, sentences)):
        marked = re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", html.escape(with_minus_signs(text), quote=False))
        marked = re.sub(r"`(.+?)`", r"<code>\1</code>", marked)
        display({"text/html": f'<p class="{NO_MATH}">{marked}</p>', "text/plain": text}, raw=True)


def show_table(table: pd.DataFrame, stem: Path, links: Mapping[str, str]) -> None:
    save(stem.with_suffix(".csv"), csv_text(table))
    save(stem.with_suffix(".tex"), as_latex(table))
    # A label that repeats the line above is left out.
    shown = table.astype(str).map(with_minus_signs)
    shown.iloc[:, 0] = shown.iloc[:, 0].mask(shown.iloc[:, 0] == shown.iloc[:, 0].shift(), "")

    def cell(text: str) -> Markup:
        content = Markup('<a href="{}">{}</a>').format(links[text], text) if text in links else text
        # A name stays on one line, and so does a number with its interval.
        whole = " " not in text or re.match(r"[−+<>]?[\d.]+ [\[*]", text)
        return Markup('<td style="text-align:left{}">{}</td>').format(";white-space:nowrap" * bool(whole), content)

    # A heading may break after a slash, so that a wide table fits the page.
    titles = (Markup("/<wbr>").join(str(title).split("/")) for title in shown.columns)
    head = Markup().join(Markup('<th style="text-align:left">{}</th>').format(title) for title in titles)
    body = Markup().join(Markup("<tr>{}</tr>").format(Markup().join(map(cell, row))) for row in shown.to_numpy())
    # The caption is the name that `show_transcript` asks for.
    markup = Markup(
        '<table class="dataframe {}"><caption style="caption-side:bottom;text-align:left;opacity:0.6">{}</caption>'
        "<thead><tr>{}</tr></thead><tbody>{}</tbody></table>"
    ).format(NO_MATH, stem.name, head, body)
    display({"text/html": str(markup), "text/plain": shown.to_string(index=False)}, raw=True)


def show_figure(figure: Figure, numbers: str, stem: Path, alt: str) -> None:
    """nbval does not compare pictures, so the hash of the plotted numbers stands in the text form."""
    save(stem.with_suffix(".csv"), numbers)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")  # laid out once, and not again for each file
    # No dates or versions, so that the same numbers give the same bytes.
    figure.savefig(stem.with_suffix(".pdf"), metadata={"CreationDate": None, "Creator": None, "Producer": None})
    figure.savefig(stem.with_suffix(".png"), dpi=300, metadata={"Software": None})
    with Image.open(stem.with_suffix(".png")) as image:
        image.convert("RGB").reduce(2).save(inline := io.BytesIO(), "png")
    display(
        {"image/png": b64encode(inline.getvalue()).decode(), "text/plain": f"{alt} (numbers {sha256(numbers)[:12]})"},
        metadata={"image/png": {"width": round(figure.get_figwidth() * 100), "alt": alt}},
        raw=True,
    )


def transcript(exchanges: Sequence[Exchange]) -> str:
    """Prompts as they were tokenized, except that a run of equal lines is counted and not repeated."""
    parts = []
    for identity, request, answer in exchanges:
        lines = []
        for line, run in groupby(re.sub(r"\x1e(\w+)", r"\n[\1]", request.prompt).lstrip("\n").split("\n")):
            repeats = len(list(run))
            lines += [line] * repeats if repeats < 4 else [line, f"    [... {repeats} times in all]"]
        reply = answer.reply
        if reply is None and answer.choice is None:
            reply = "(parsed when it was generated, and not kept)"
        elif answer.choice is not None:
            options = request.decoding.options
            chances = ", ".join(f"{o} {p:.2f}" for o, p in zip(options, answer.probabilities, strict=True))
            reply = f"{options[answer.choice]}    (probabilities: {chances})"
        parts.append("\n".join([*lines, f">>> {Path(identity.model).name} answers: {reply}"]))
    return "\n\n".join(parts)
