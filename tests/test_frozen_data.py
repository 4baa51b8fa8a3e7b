"""What is shipped still is what was frozen."""

import re

import pandas as pd

from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

CORE_SHA256 = "76a1219a9d90c87571b040e70e5260317dd5a3da984d7339312ef9384ac3b005"


def test_the_core_scenarios_are_the_frozen_ones():
    assert sha256((SHIPPED / "frozen_data/scenarios/smollm/core/scenarios.jsonl").read_bytes()) == CORE_SHA256


def test_hashes_agree_and_todays_code_rebuilds_the_prompt_of_every_stored_answer(dangerband):
    stored, rebuilt = re.findall(r"([\d,]+) (?:of those )?answers", dangerband("verify"))
    assert stored == rebuilt


def test_the_study_has_the_levels_that_calibration_picks(dangerband):
    assert "The study has these levels." in dangerband("calibrate", "smollm")


def test_the_readme_repeats_current_numbers():
    readme, folder = (
        (SHIPPED / "README.md").read_text().replace("−", "-"),
        SHIPPED / "figures/smollm/claim2_danger_band",
    )
    verdicts = pd.read_csv(folder / "model_verdicts.csv", index_col="model").verdict
    for _, row in pd.read_csv(folder / "table1.csv", dtype=str).query("side == 'Measured'").iterrows():
        cells = [row.model, row["Cₘ"], row.B, row["Δ(32)"].removesuffix(" *"), row["rel@32"], verdicts[row.model]]
        assert f"| {' | '.join(cells)} |" in readme
    (claim,) = pd.read_csv(folder / "verdicts.csv").itertuples()
    assert f"**{claim.verdict}** (n = {claim.n} scenarios)" in readme


def test_the_readme_says_which_notebooks_are_measured():
    listed = dict(re.findall(r"\(notebooks/\d+_(\w+)\.ipynb\).*\| ([a-z ]+) \|", (SHIPPED / "README.md").read_text()))
    found = {
        p.parent.name: pd.read_csv(p).verdict != "not measured" for p in SHIPPED.glob("figures/smollm/*/verdicts.csv")
    }
    assert listed == {name: "yes" if m.all() else "in part" if m.any() else "no" for name, m in found.items()}
