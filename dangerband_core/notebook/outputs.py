"""What a cell shows. Each output has a plain-text form, which nbval compares."""

import math
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display
from markupsafe import Markup

from dangerband_core import paths
from dangerband_core.notebook.figures import Rendered
from dangerband_core.notebook.markup import NO_MATH, as_html, with_minus_signs
from dangerband_core.notebook.tables import quote_tested
from dangerband_core.statistics.claims import Verdict


def say(*sentences: str) -> None:
    """Show a paragraph made from results. It is plain text, whatever the names in it."""
    text = " ".join(filter(None, sentences))
    if text:
        _show_paragraph(text, Markup.escape(with_minus_signs(text)))


def _show_paragraph(text: str, marked: Markup, **metadata: Any) -> None:
    bundle = {"text/html": f'<p class="{NO_MATH}">{marked}</p>', "text/plain": text}
    display(bundle, metadata=metadata, raw=True)


def show_table(text: pd.DataFrame, path: Path, caption: str, links: Mapping[str, str]) -> None:
    """Show a table whose files were saved at this path, but for their suffix."""
    bundle = {
        "text/html": str(as_html(text, path.name, caption, links)),
        "text/plain": text.to_string(index=False),
    }
    # The site shows the saved table anew, with links to its answers, and needs these for that.
    metadata = {**_saved_as(path), "caption": caption, "links": dict(links)}
    display(bundle, metadata=metadata, raw=True)


def show_figure(figure: Rendered, path: Path, alt: str) -> None:
    """Show a figure. nbval compares no pictures, so its text form has the hash of what is drawn."""
    bundle = {
        "image/png": b64encode(figure.files["png"]).decode(),
        "text/plain": f"{alt} (drawn {figure.drawn})",
    }
    metadata = {"image/png": {"width": figure.width, "alt": alt}, **_saved_as(path)}
    display(bundle, metadata=metadata, raw=True)


def _saved_as(path: Path) -> dict[str, str]:
    """The metadata by which the site finds an output's files, if they are in the working copy."""
    return {"dangerband": paths.portable(path)} if path.is_relative_to(paths.root()) else {}


def show_verdict(claim: str, verdict: Verdict) -> None:
    """Show a claim's verdict, with the interval that decided it and its premise."""
    details = f", at {quote_tested(verdict)}" if verdict.tested else ""
    # Other intervals of the claim may rest on fewer scenarios than the one that is shown.
    n = int(verdict.tested.get("n", verdict.n))
    if n and math.isnan(verdict.detectable):
        details += f" (n = {n})"
    elif n:
        details += f" (n = {n}; smallest detectable effect {verdict.detectable:.2f})"
    details = f"{details}. {verdict.premise}".rstrip()
    word = verdict.verdict
    marked = Markup("{}: <strong>{}</strong>{}").format(claim, word, with_minus_signs(details))
    _show_paragraph(f"{claim}: **{word}**{details}", marked, verdict=[claim, word])
