"""What a cell shows and saves. Each output has a plain-text form, which nbval compares."""

import io
import math
from base64 import b64encode
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import display
from markupsafe import Markup
from matplotlib.figure import Figure

from dangerband_core import files, paths
from dangerband_core.notebook.results import csv_text
from dangerband_core.notebook.scoreboard import tested
from dangerband_core.notebook.tables import NO_MATH, as_html, as_latex, with_minus_signs
from dangerband_core.records import canonical, sha256
from dangerband_core.statistics.premises import Verdict
from dangerband_core.statistics.verdicts import Finding


def save(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    files.replace(path, content.encode() if isinstance(content, str) else content)


def say(*sentences: str) -> None:
    """A paragraph made from results. It is plain text, whatever the names in it."""
    if text := " ".join(filter(None, sentences)):
        paragraph(text)


def paragraph(text: str, marked: Markup | None = None, **metadata: Any) -> None:
    marked = marked or Markup.escape(with_minus_signs(text))
    display({"text/html": f'<p class="{NO_MATH}">{marked}</p>', "text/plain": text}, metadata=metadata, raw=True)


def show_table(text: pd.DataFrame, folder: Path, name: str, caption: str, links: Mapping[str, str]) -> None:
    save(folder / f"{name}.csv", csv_text(text))
    save(folder / f"{name}.tex", as_latex(text))
    shown = {"text/html": str(as_html(text, name, caption, links)), "text/plain": text.to_string(index=False)}
    display(shown, metadata=_saved_as(folder / name), raw=True)


def show_figure(figure: Figure, folder: Path, name: str, alt: str) -> None:
    """nbval does not compare pictures, so a hash of what is drawn stands in the text form."""
    plt.close(figure)
    figure.set_layout_engine(None)  # or each format would first lay it out again
    box = figure.get_tightbbox().padded(0.1)
    # No dates or versions, so that the same numbers give the same bytes.
    for kind, metadata in {"pdf": ("CreationDate", "Creator", "Producer"), "png": ("Software",)}.items():
        figure.savefig(file := io.BytesIO(), format=kind, dpi=200, bbox_inches=box, metadata=dict.fromkeys(metadata))
        save(folder / f"{name}.{kind}", file.getvalue())
    text = f"{alt} (drawn {sha256(canonical(drawn(figure)))[:12]})"
    display(
        {"image/png": b64encode(file.getvalue()).decode(), "text/plain": text},
        metadata={"image/png": {"width": round(box.width * 100), "alt": alt}, **_saved_as(folder / name)},
        raw=True,
    )


def _saved_as(path: Path) -> dict[str, str]:
    """By this the site finds an output's files, if they are in the working copy."""
    return {"dangerband": paths.portable(path)} if path.is_relative_to(paths.root()) else {}


def drawn(figure: Figure) -> list[dict[str, Any]]:
    """For each panel, its words and the coordinates of its lines, points and intervals."""

    def points(xy: Any) -> Any:
        return (np.asarray(xy, dtype=float).round(9).round(4) + 0.0).tolist()

    def marks(collection: Any) -> Any:
        segments = getattr(collection, "get_segments", None)
        return [points(segment) for segment in segments()] if segments else points(collection.get_offsets())

    return [
        {
            "words": [ax.get_title(), ax.get_xlabel(), ax.get_ylabel(), *(text.get_text() for text in ax.texts)],
            "lines": [points(line.get_xydata()) for line in ax.lines],
            "marks": [marks(collection) for collection in ax.collections],
        }
        for ax in figure.axes
    ]


def state(verdicts: Mapping[str, Verdict], folder: Path) -> None:
    lines = [(claim, *finding[:3], premise) for claim, (finding, premise) in verdicts.items()]
    table = pd.DataFrame(lines, columns=["claim", *Finding._fields[:3], "premise"])
    save(folder / "verdicts.csv", csv_text(table, "%.2f"))
    for claim, ((verdict, n, detectable, row), premise) in verdicts.items():
        power = "" if math.isnan(detectable) else f"; smallest detectable effect {detectable:.2f}"
        rest = f", at {tested(row)}" * bool(row) + (f" (n = {n}{power})." if n else ".") + f" {premise}" * bool(premise)
        marked = Markup("{}: <strong>{}</strong>{}").format(claim, verdict, with_minus_signs(rest))
        paragraph(f"{claim}: **{verdict}**{rest}", marked, verdict=[claim, verdict])
