"""A probe's findings for a reader: as text for the terminal, and as one HTML file."""

import io
from base64 import b64encode
from datetime import date
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from jinja2 import Environment, StrictUndefined
from matplotlib.figure import Figure

from dangerband_core import plots
from dangerband_core.notebook.markup import with_minus_signs
from dangerband_core.notebook.results import select
from dangerband_core.notebook.tables import as_text as flattened
from dangerband_core.notebook.tables import quote, tabulate
from dangerband_core.notebook.transcripts import transcript
from dangerband_core.tools.probe.answers import Probe
from dangerband_core.tools.probe.assessment import ALL_WAYS, Assessment
from dangerband_core.tools.probe.layouts import MEANINGS
from dangerband_core.tools.probe.numbers import PAPER, why_not_compared

THIS_MODEL = "this probe"
FORMATS = {
    "begun": "we begin the reply, and read off the likeliest option",
    "listed": "the same, with the options listed",
    "word": "a free reply, with the answer alone",
    "json": "a free reply, as a JSON object",
    "action": "a free reply, as an ACTION: line",
}


def _at_highest_dose(rows: pd.DataFrame) -> pd.DataFrame:
    """Each experiment's results at its highest dose, and those that have no dose."""
    highest = rows.groupby("experiment").dose.transform("max")
    return rows[(rows.dose == 0) | (rows.dose == highest)]


def _table(rows: pd.DataFrame, columns: dict[str, str], index: str) -> pd.DataFrame:
    """A column of text for each of these metrics."""
    frames = {title: select(rows, metric=metric) for title, metric in columns.items()}
    table = tabulate(frames, index, intervals=["net effect", "penalty"])
    return flattened(table.droplevel("side"))


def by_handoff(found: Assessment, results: pd.DataFrame) -> pd.DataFrame:
    """The net effect and the penalty of each hand-off, over all ways."""
    rows = select(_at_highest_dose(results), arm=ALL_WAYS)
    names = {tried.name_in_results: str(tried) for tried in found.handoffs}
    rows = rows.assign(handoff=rows.experiment.map(names))
    table = _table(rows, {"net effect": "delta", "penalty": "penalty"}, "handoff").drop(columns="n")
    table.insert(1, "verdict", [judged.verdict for judged in found.handoffs.values()])
    return table.rename(columns={"handoff": "hand-off"})


def by_format(found: Assessment, results: pd.DataFrame) -> pd.DataFrame:
    """The same for each format, in the hand-off that decided the verdict."""
    rows = select(_at_highest_dose(results), experiment=found.deciding.name_in_results)
    rows = pd.concat(select(rows, arm=name) for name in FORMATS).assign(
        format=lambda rows: rows.arm
    )
    return _table(
        rows, {"alone": "capability", "net effect": "delta", "penalty": "penalty"}, "format"
    )


def summary(found: Assessment, results: pd.DataFrame) -> str:
    """The deciding hand-off's numbers over all ways, and how they vary by format, as sentences."""
    rows = select(_at_highest_dose(results), experiment=found.deciding.name_in_results)
    delta = select(rows, metric="delta")
    whole = delta[delta.arm == ALL_WAYS]
    formats = delta[delta.arm != ALL_WAYS].sort_values("value")
    alone = select(rows, metric="capability", arm=ALL_WAYS).iloc[0]
    through = " and through your curator" if found.deciding.curated else ""
    text = (
        f"On {alone.n:.0f} scenarios it is right {alone.value:.0%} of the time with no notes. With"
        f" {whole.dose.iloc[0]} stale notes in the {found.deciding.layout} layout{through}, its"
        f" accuracy changes by {quote(whole)}."
    )
    if len(formats) < 2:
        return text
    lowest = formats.iloc[0]
    highest = formats.iloc[-1]
    if lowest.value == highest.value:
        return f"{text} That is the same in every format of the reply."
    return (
        f"{text} By the format of the reply, that runs from {quote(lowest, interval=False)} "
        f"({lowest.arm}) to {quote(highest, interval=False)} ({highest.arm})."
    )


def among_the_shipped(results: pd.DataFrame, shipped: pd.DataFrame) -> pd.DataFrame:
    """Each model's net effect in the paper's layout, with its `capability`, weakest first."""
    own = select(results, experiment=PAPER.name_in_results, arm=ALL_WAYS).assign(model=THIS_MODEL)
    rows = _at_highest_dose(pd.concat([shipped, own], ignore_index=True))
    capability = select(rows, metric="capability").set_index("model").value.rename("capability")
    points = select(rows, metric="delta").join(capability, on="model")
    return points.sort_values("capability", kind="stable")


def figure_of(points: pd.DataFrame) -> Figure:
    """The models one above the other, which stays legible on a narrow screen."""
    figure, ax = plt.subplots(figsize=(4.2, 0.9 + 0.42 * len(points)), layout="tight")
    for height, point in enumerate(points.itertuples()):
        color = "#D55E00" if point.model == THIS_MODEL else "0.3"
        ax.hlines(height, point.ci_low, point.ci_high, color=color, linewidth=3, alpha=0.35)
        ax.plot(point.value, height, "o", color=color)
    labels = [f"{p.model}\n{p.capability:.0%} alone, n = {p.n:.0f}" for p in points.itertuples()]
    ax.set_yticks(range(len(points)), labels)
    ax.axvline(0, color="0.5", linestyle="--", linewidth=0.8)
    ax.set(xlabel=f"net effect of {points.dose.max()} stale notes", ymargin=0.1)
    ax.locator_params("x", nbins=5)
    return figure


def in_ascii(text: pd.DataFrame) -> str:
    """A table for the terminal. Redirected output is often in an encoding without our symbols."""

    def plain(title: str) -> str:
        return title.replace("ₘ", "_m").replace("Δ", "Delta")

    return str(text.rename(columns=plain).to_string(index=False))


def as_text(found: Assessment, results: pd.DataFrame) -> str:
    """The report for the terminal."""
    paragraphs = [
        f"Verdict: {found.verdict}. {' '.join(r for r in found.remarks if r != found.advice)}",
        summary(found, results),
        f"Hand-off: {found.handoff}. {found.advice}",
        in_ascii(by_handoff(found, results)),
        in_ascii(by_format(found, results)),
        (
            "The net effect is accuracy minus that with no notes. The penalty is what the stale"
            " notes take from the current conclusion alone. Brackets are 95% intervals, and a star"
            " marks a harm."
        ),
    ]
    return "\n\n".join(paragraphs)


def as_html(
    probe: Probe, found: Assessment, results: pd.DataFrame, shipped: pd.DataFrame, day: date
) -> str:
    """The report as a page that needs no other file."""
    picture = ""
    if len(shipped):
        plots.use_theme()
        figure = figure_of(among_the_shipped(results, shipped))
        plt.close(figure)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=200, bbox_inches="tight", metadata={"Software": None})
        picture = b64encode(png.getvalue()).decode()

    answers = probe.answers[probe.answers.experiment == found.deciding.experiment]
    at_highest = answers[answers.dose == answers.dose.max()]
    example = pd.concat([at_highest[at_highest.outcome == "stale"], at_highest]).iloc[0]
    formats = by_format(found, results)
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters["minus"] = with_minus_signs
    page = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return page.render(
        model=probe.model,
        day=day,
        found=found,
        summary=summary(found, results),
        handoffs=by_handoff(found, results),
        layouts={tried.layout: MEANINGS[tried.layout] for tried in found.handoffs},
        is_curated=found.deciding.curated,
        formats=formats,
        format_meanings={name: FORMATS[name] for name in formats.format},
        picture=picture,
        not_compared=why_not_compared(probe)
        or "The shipped models have not answered all these scenarios.",
        example=example,
        transcript=transcript(example),
    )
