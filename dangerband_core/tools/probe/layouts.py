"""The layouts of notes that a probe can try, and the experiments that they become."""

from typing import Any, NamedTuple

DOSES = [8, 32]
LAYOUTS: dict[str, dict[str, Any]] = {
    "paper": {"doses": DOSES},
    "history": {"doses": [8], "position": "start", "filler": "paraphrase", "wording": "unlabeled"},
    "chronological": {"doses": DOSES, "position": "start"},
    "paraphrased": {"doses": DOSES, "position": "start", "filler": "paraphrase"},
}
"""Each layout as an experiment's fields: `paper` is `ways`, and `history` is the arm `raw`."""
DEFAULT_LAYOUTS = ("paper", "history")
MEANINGS = {
    "paper": "the current conclusion, and then copies of a stale one, each labeled",
    "history": "rewordings of a stale conclusion, and then the current one, with no labels",
    "chronological": "copies of a stale conclusion, and then the current one, each labeled",
    "paraphrased": "rewordings of a stale conclusion, and then the current one, each labeled",
}
BASELINES = "core"
"""The experiment that has Selective. It has Full too, if the paper's layout is tried."""


class Tried(NamedTuple):
    """One hand-off that a probe tries: a layout, with or without the user's curator."""

    layout: str
    curated: bool

    @property
    def experiment(self) -> str:
        """Its name in the probe's study."""
        name = BASELINES if self.layout == "paper" else self.layout
        return f"{name}_curated" if self.curated else name

    @property
    def name_in_results(self) -> str:
        return f"probe_{self.experiment}".replace(f"_{BASELINES}", "")

    def __str__(self) -> str:
        return f"{'your curator' if self.curated else 'Full'}, {self.layout} layout"


EVERY_HANDOFF = [Tried(layout, curated) for layout in LAYOUTS for curated in (False, True)]
