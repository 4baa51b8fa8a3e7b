"""What is shipped still is what was frozen."""

import re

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
