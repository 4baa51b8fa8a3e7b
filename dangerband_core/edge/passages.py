"""Prose that `reproduce` keeps current: the README's tables, and the answer with which a notebook opens."""

import re
from pathlib import Path
from typing import Any

from dangerband_core.notebook.tables import inert_markdown

PASSAGE = re.compile(r"<!-- (figures/\S+) -->\n(.*?)<!-- end -->", re.DOTALL)
ANSWER = re.compile(r"(?<=<!-- answer -->\n).*?(?=<!-- end -->)", re.DOTALL)


def with_current_results(page: Path) -> str:
    """A page's text, with each generated passage replaced by the file that its opening comment names."""

    def current(passage: re.Match[str]) -> str:
        source = page.parent / passage[1]
        return f"<!-- {passage[1]} -->\n{source.read_text('utf-8')}<!-- end -->" if source.exists() else passage[0]

    return PASSAGE.sub(current, page.read_text("utf-8", "surrogateescape"))


def opening_answer(notebook: Any) -> str:
    """What a notebook's outputs conclude. It names their study, since a reader may go on to run another."""
    marks = [output.get("metadata", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    summary, stated, cautions = ([m[kind] for m in marks if kind in m] for kind in ("summary", "verdict", "caution"))
    if not stated:
        return ""
    paragraphs = [
        " ".join([f"**The answer**, from study {inert_markdown(stated[0]['study'])}.", *map(inert_markdown, summary)]),
        "\n".join(f"- {inert_markdown(found['claim'])}: **{found['verdict']}**" for found in stated),
        *(f"*Caution.* {inert_markdown(text)}" for text in cautions),
    ]
    return "".join(f"{paragraph}\n\n" for paragraph in paragraphs)


def state_answer(notebook: Any) -> None:
    answer = opening_answer(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = ANSWER.sub(lambda _: answer, cell.source)
