"""A probe's findings as tables, a figure, and one HTML file that holds them all."""

import io
from base64 import b64encode

import matplotlib.pyplot as plt
import pandas as pd

from dangerband_core.notebook.released import Column, layout
from dangerband_core.notebook.transcripts import transcript
from dangerband_core.pages import render
from dangerband_core.plots.panels import panels
from dangerband_core.probe.answers import DOSES, Probe
from dangerband_core.probe.assessment import ADVICE, Assessment
from dangerband_core.results import select

THIS_MODEL = "this probe"
SUMMARY = {"Cₘ": Column("capability", ci=True), "B": Column("benefit", ci=True)}
BY_DOSE = {
    "P(d)": Column("penalty", ci=True),
    "Δ(d)": Column("delta", ci=True),
    "Δ(d), all doses at once": Column("delta_simultaneous", ci=True),
    "stale-reliance": Column("reliance", ci=True),
}
BESIDE = SUMMARY | {
    f"P({DOSES[-1]})": Column("penalty", DOSES[-1]),
    f"Δ({DOSES[-1]})": Column("delta", DOSES[-1], ci=True),
}


def tables(found: Assessment) -> dict[str, pd.DataFrame]:
    pooled = select(found.results, arm="")
    return {"summary": layout(pooled, ["model"], SUMMARY), "by_dose": layout(pooled, ["dose"], BY_DOSE)}


def comparison(found: Assessment) -> dict[str, pd.DataFrame]:
    """Per task and level, the probed model's rows and those of the shipped models that can stand beside them."""
    sides = {}
    for name, shipped in found.beside.items():
        own = select(found.results, dataset=name.partition("/")[0]).assign(model=THIS_MODEL)
        sides[name] = pd.concat([shipped, own], ignore_index=True)
    return sides or {"your tasks": found.results.assign(model=THIS_MODEL)}


def not_compared(probe: Probe, found: Assessment) -> list[str]:
    decoding = probe.archive.study.decoding
    if not found.beside:
        return ["No shipped model has answered your tasks, so none is shown beside this one."]
    return [
        f"No shipped model has answered {name} in {decoding} decoding, so none is shown beside this one there."
        for name, rows in found.beside.items()
        if rows.empty
    ]


def _in_ascii(text: str) -> str:
    """Redirected output is often in an encoding that lacks the paper's symbols."""
    return text.translate({ord("ₘ"): "_m", ord("Δ"): "Delta", ord("−"): "-"})


def as_text(probe: Probe, found: Assessment) -> str:
    study = probe.archive.study
    lines = [f"{study.rungs[0]} on {', '.join(study.arms('core')[''].tasks)}, {study.decoding} decoding, 95% intervals"]
    plain = [table.rename(columns=_in_ascii).map(_in_ascii) for table in tables(found).values()]
    lines += [table.to_string(index=False) for table in plain]
    lines += [
        f"Verdict: {found.verdict}. {' '.join(found.remarks)}",
        f"Hand-off: {found.handoff}. {ADVICE[found.handoff]}",
    ]
    return "\n\n".join(lines)


def as_html(probe: Probe, found: Assessment, shipped_models: list[str]) -> str:
    study, sides = probe.archive.study, comparison(found)
    deltas = {name: select(rows, metric="delta") for name, rows in sides.items()}
    grid = panels(deltas, [*shipped_models, THIS_MODEL], x="dose", xlabel="stale copies, d", ylabel="Δ(d)")
    plt.close(figure := grid.tight_layout().figure)
    figure.savefig(png := io.BytesIO(), format="png", dpi=200, bbox_inches="tight", metadata={"Software": None})
    at_top = probe.answers[probe.answers.dose == DOSES[-1]]
    example = pd.concat([at_top[at_top.outcome == "stale"], at_top]).iloc[0]
    return render(
        "report.html",
        title=f"Is {study.rungs[0]} in the danger band?",
        study=study,
        identity=example.exchanges[-1].identity,
        tasks=study.arms("core")[""].tasks,
        found=found,
        advice=ADVICE[found.handoff],
        tables=tables(found),
        tried=probe.tried.assign(
            capability=probe.tried.capability.map("{:.2f}".format),
            chosen=probe.tried.chosen.map({True: "yes", False: ""}),
        ),
        beside={name: layout(sides[name], ["model"], BESIDE) for name, rows in found.beside.items() if len(rows)},
        not_compared=not_compared(probe, found),
        figure=b64encode(png.getvalue()).decode(),
        figure_width=round(figure.get_figwidth() * 100),
        transcript=transcript(example.exchanges),
        outcome=example.outcome,
    )
