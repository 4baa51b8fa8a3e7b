"""What a cell shows and saves. Each output has a plain-text form, which nbval compares."""

import io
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
from PIL import Image

from dangerband_core import paths
from dangerband_core.records import canonical, sha256
from dangerband_core.results import csv_text
from dangerband_core.storage import files
from dangerband_core.tables import NO_MATH, as_html, as_latex, with_minus_signs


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


def show_table(text: pd.DataFrame, folder: Path, name: str, links: Mapping[str, str]) -> None:
    save(folder / f"{name}.csv", csv_text(text))
    save(folder / f"{name}.tex", as_latex(text))
    # The caption is the name that `show_transcript` asks for.
    shown = {"text/html": str(as_html(text, name, links)), "text/plain": text.to_string(index=False)}
    display(shown, metadata=_saved_as(folder / name), raw=True)


def show_figure(figure: Figure, folder: Path, name: str, alt: str) -> None:
    """nbval does not compare pictures, so a hash of what is drawn stands in the text form."""
    plt.close(figure)
    # No dates or versions, so that the same numbers give the same bytes.
    for kind, metadata in {"pdf": ("CreationDate", "Creator", "Producer"), "png": ("Software",)}.items():
        figure.savefig(
            file := io.BytesIO(), format=kind, dpi=300, bbox_inches="tight", metadata=dict.fromkeys(metadata)
        )
        save(folder / f"{name}.{kind}", file.getvalue())
    with Image.open(file) as image:
        image.convert("RGB").reduce(2).save(inline := io.BytesIO(), "png")
    text = f"{alt} (drawn {sha256(canonical(drawn(figure)))[:12]})"
    display(
        {"image/png": b64encode(inline.getvalue()).decode(), "text/plain": text},
        metadata={"image/png": {"width": image.width // 3, "alt": alt}, **_saved_as(folder / name)},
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
