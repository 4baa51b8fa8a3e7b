"""A probe's findings as tables, a figure, and one HTML file that holds them all."""

import io
from base64 import b64encode
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from jinja2 import Environment, StrictUndefined

from dangerband_core import plots
from dangerband_core.benchmark.arms import Arm
from dangerband_core.edge.probe.answers import DOSES, Probe
from dangerband_core.edge.probe.assessment import ADVICE, DEFAULT, Assessment, describe, in_results, is_plain
from dangerband_core.notebook.results import select
from dangerband_core.notebook.tables import as_text as flattened
from dangerband_core.notebook.tables import tabulate
from dangerband_core.notebook.transcripts import transcript
from dangerband_core.statistics.scores import per_scenario

THIS_MODEL, TOP = "this probe", DOSES[-1]
SUMMARY = {"Cₘ": "capability", "B": "benefit"}
BY_DOSE = {
    "P(d)": "penalty",
    "Δ(d)": "delta",
    "Δ(d), all doses at once": "delta_simultaneous",
    "stale-reliance": "reliance",
}
AT_THE_TOP = SUMMARY | {f"P({TOP})": "penalty", f"Δ({TOP})": "delta"}


def table(rows: pd.DataFrame, columns: dict[str, str], index: str | list[str]) -> pd.DataFrame:
    """A column for each of these metrics, as text."""
    frames = {title: select(rows, metric=metric) for title, metric in columns.items()}
    return flattened(tabulate(frames, index, intervals=True).droplevel("side"))


def tables(found: Assessment) -> dict[str, pd.DataFrame]:
    pooled, names = select(found.results, arm=""), {in_results(name): describe(name) for name in found.verdicts}
    pooled = pooled.assign(handoff=pooled.experiment.map(names))
    return {
        "summary": table(select(pooled, experiment=next(iter(names))), SUMMARY, "model"),
        "by_dose": table(pooled, BY_DOSE, "dose" if list(names) == ["probe"] else ["handoff", "dose"]),
    }


def handoffs(probe: Probe, found: Assessment) -> pd.DataFrame:
    """Every hand-off that was tried, at the highest dose."""
    scores = per_scenario(probe.answers).query("dose == @TOP")
    first = scores[scores.experiment == next(iter(found.verdicts))]
    ways = {"Reset: start fresh": (first, "reset"), "Selective: the current conclusion alone": (first, "selective")}
    ways |= {describe(name): (scores[scores.experiment == name], "full") for name in found.verdicts}

    def column(metric: str, minus: str = "", skip: int = 0) -> pd.DataFrame:
        rows = (DEFAULT.mean(metric, its, policy + minus).assign(handoff=way) for way, (its, policy) in ways.items())
        return pd.concat(rows)[skip:]

    columns = {"accuracy": column("accuracy"), "against starting fresh": column("delta", " - reset", skip=1)}
    laid_out = flattened(tabulate(columns, "handoff", intervals=True).droplevel("side"))
    return laid_out.assign(verdict=["", "", *found.verdicts.values()]).rename(columns={"handoff": "hand-off"})


def _asked(probe: Probe) -> Arm:
    return probe.archive.study.arms(probe.answers.experiment.iloc[0])[""]


def comparison(found: Assessment) -> dict[str, pd.DataFrame]:
    """Per task and level, the probed model's rows and those of the shipped models that can stand beside them."""
    own = select(found.results, experiment=in_results(next(iter(found.verdicts)))).assign(model=THIS_MODEL)
    sides = {
        name: pd.concat([shipped, select(own, dataset=name.partition("/")[0])], ignore_index=True)
        for name, shipped in found.beside.items()
    }
    return sides or {"your tasks": own}


def not_compared(probe: Probe, found: Assessment) -> list[str]:
    decoding = probe.archive.study.decoding
    if not found.beside:
        return ["No shipped model has answered your tasks, so none is shown beside this one."]
    if not is_plain(_asked(probe)):
        return ["The shipped models are shown only beside the paper layout, in their own prompt and with no thinking."]
    return [
        f"No shipped model has answered {name} in {decoding} decoding, so none is shown beside this one there."
        for name, rows in found.beside.items()
        if rows.empty
    ]


def in_ascii(text: pd.DataFrame) -> str:
    """Redirected output is often in an encoding that lacks the paper's symbols."""

    def plain(cell: str) -> str:
        return cell.replace("ₘ", "_m").replace("Δ", "Delta")

    return str(text.rename(columns=plain).to_string(index=False))


def as_text(probe: Probe, found: Assessment) -> str:
    study = probe.archive.study
    return "\n\n".join(
        [
            f"{study.rungs[0]} on {', '.join(_asked(probe).tasks)}, {study.decoding} decoding, 95% intervals",
            *map(in_ascii, [handoffs(probe, found), *tables(found).values()]),
            f"Verdict: {found.verdict}. {' '.join(found.remarks)}",
            f"Hand-off: {found.handoff}. {ADVICE[found.handoff]}",
        ]
    )


def as_html(probe: Probe, found: Assessment, shipped_models: list[str]) -> str:
    study, sides = probe.archive.study, comparison(found)
    import seaborn as sns  # late: it takes seconds, and a probe should first get to its model

    plots.use_theme()
    deltas = pd.concat(select(rows, metric="delta").assign(task=name) for name, rows in sides.items())
    colors = plots.model_colors([*shipped_models, *deltas.model]) | {THIS_MODEL: "black"}
    grid = plots.curves(sns.FacetGrid(deltas, col="task", hue="model", palette=colors, aspect=1.4))
    plt.close(figure := grid.tight_layout().figure)
    figure.savefig(png := io.BytesIO(), format="png", dpi=200, bbox_inches="tight", metadata={"Software": None})
    at_top = probe.answers[probe.answers.dose == TOP]
    example = pd.concat([at_top[at_top.outcome == "stale"], at_top]).iloc[0]
    compared = {name: select(sides[name], dose=[0, TOP]) for name, rows in found.beside.items() if len(rows)}
    page = Path(__file__).with_suffix(".html").read_text("utf-8")
    return (
        Environment(autoescape=True, undefined=StrictUndefined)
        .from_string(page)
        .render(
            title=f"Is {study.rungs[0]} in the danger band?",
            study=study,
            example=example,
            asked=_asked(probe),
            found=found,
            advice=ADVICE[found.handoff],
            top=TOP,
            handoffs=handoffs(probe, found),
            tables=tables(found),
            tried=flattened(probe.tried) if len(probe.tried) else probe.tried,
            beside={name: table(rows, AT_THE_TOP, "model") for name, rows in compared.items()},
            not_compared=not_compared(probe, found),
            figure=b64encode(png.getvalue()).decode(),
            figure_width=round(figure.get_figwidth() * 100),
            transcript=transcript(example),
        )
    )
