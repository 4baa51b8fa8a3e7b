"""What the first release stored still opens, and gives the numbers that it published."""

import re
from pathlib import Path

import pandas as pd

from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

HERE = Path(__file__).with_name("first_release")


def test_every_published_number_keeps_its_keys_and_value():
    """test_notebooks.py holds these files to what the notebooks compute."""
    for name, then in pd.read_csv(HERE / "results.csv", dtype=str, keep_default_na=False).groupby("notebook"):
        now = pd.read_csv(SHIPPED / "figures/smollm" / name / "results.csv", dtype=str, keep_default_na=False)
        assert then.drop(columns="notebook").merge(now, "left").source.notna().all(), name


def test_what_it_stored_is_still_there_to_the_byte():
    """So the tests that open the shipped answers and scenarios open the first release's."""
    for line in (HERE / "stored.txt").read_text().splitlines():
        digest, size, name = line.split()
        assert sha256((SHIPPED / name).read_bytes()[: int(size)]).startswith(digest), name


def test_its_probe_folder_opens_whole(dangerband):
    folder = SHIPPED / "frozen_data" / "probe"
    out = dangerband("verify", "--study", folder / "study.yaml", "--data", folder)
    assert re.findall(r"([\d,]+) (?:of those )?answers", out) == ["1,760", "1,760"]
