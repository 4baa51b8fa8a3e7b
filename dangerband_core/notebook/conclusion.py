"""What a notebook found. Each paragraph says what it is, so that `reproduce` can repeat it in the opening."""

import math
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from markupsafe import Markup

from dangerband_core.notebook import outputs
from dangerband_core.results import csv_text
from dangerband_core.statistics.premises import Verdict
from dangerband_core.statistics.verdicts import Finding
from dangerband_core.tables import with_minus_signs


def sum_up(*sentences: str) -> None:
    """Like `say`, for sentences that answer the notebook's question."""
    if text := " ".join(filter(None, sentences)):
        outputs.paragraph(text, summary=text)


def state(verdicts: Mapping[str, Verdict | Finding], cautions: list[str], study: str, folder: Path) -> None:
    judged = {claim: v if isinstance(v, Verdict) else Verdict(v) for claim, v in verdicts.items()}
    lines = [(claim, *finding, premise) for claim, (finding, premise) in judged.items()]
    table = pd.DataFrame(lines, columns=["claim", *Finding._fields, "premise"])
    outputs.save(folder / "verdicts.csv", csv_text(table, "%.2f"))
    for text in cautions:
        marked = Markup("<em>Caution.</em> {}").format(with_minus_signs(text))
        outputs.paragraph(f"Caution. {text}", marked, caution=text)
    for claim, verdict, n, detectable, premise in lines:
        power = "" if math.isnan(detectable) else f"; smallest detectable effect {detectable:.2f}"
        rest = (f" (n = {n}{power})." if n else ".") + f" Premise. {premise}" * bool(premise)
        marked = Markup("{}: <strong>{}</strong>{}").format(claim, verdict, rest)
        stated = {"study": study, "claim": claim, "verdict": verdict}
        outputs.paragraph(f"{claim}: **{verdict}**{rest}", marked, verdict=stated)
