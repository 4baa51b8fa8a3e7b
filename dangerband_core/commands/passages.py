"""Prose that `reproduce` keeps current: the README's tables, and the answer with which a notebook opens."""

import re
from pathlib import Path
from typing import Any

from dangerband_core.tables import inert_markdown

PASSAGE = re.compile(r"<!-- (figures/\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
ANSWER = re.compile(r"(?<=<!-- answer -->\n).*?(?=<!-- end -->)", re.DOTALL)


def with_current_results(page: Path) -> str:
    """A page's text, with each generated passage replaced by the file that its opening comment names."""

    def current(passage: re.Match[str]) -> str:
        source = page.parent / passage[1]
        return f"<!-- {passage[1]} -->\n{source.read_text('utf-8')}<!-- end -->" if source.exists() else passage[0]

    return PASSAGE.sub(current, page.read_text("utf-8"))


def opening_answer(notebook: Any) -> str:
    """The verdicts among a notebook's outputs. It names their study, since a reader may go on to run another."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    stated = [found for output in outputs if (found := output.get("metadata", {}).get("verdict"))]
    if not stated:
        return ""
    lines = "".join(f"- {inert_markdown(found['claim'])}: **{found['verdict']}**\n" for found in stated)
    return f"**The answer**, from study {inert_markdown(stated[0]['study'])}:\n\n{lines}\n"


def state_answer(notebook: Any) -> None:
    answer = opening_answer(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = ANSWER.sub(lambda _: answer, cell.source)
