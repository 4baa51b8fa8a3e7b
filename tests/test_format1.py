"""What was stored in format 1 still opens. test_notebooks.py compares the numbers that it gave."""

import re
import shutil
from pathlib import Path

from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

HERE = Path(__file__).with_name("format1")


def test_what_was_stored_is_still_there_to_the_byte():
    """So the tests that open the shipped answers and scenarios open those of format 1."""
    for line in (HERE / "stored.txt").read_text().splitlines():
        digest, size, name = line.split()
        assert sha256((SHIPPED / name).read_bytes()[: int(size)]).startswith(digest), name


def test_a_probe_folder_opens_whole_and_resumes_with_nothing_to_ask(dangerband, tmp_path):
    folder = shutil.copytree(HERE / "probe", tmp_path / "probe")
    probe = "probe", "--model", "HuggingFaceTB/SmolLM2-360M-Instruct", "--layout", "paper", "--out", folder
    assert "closed decoding" in (out := dangerband(*probe)) and "Verdict: danger" in out
    out = dangerband("verify", "--study", folder / "study.yaml", "--data", folder)
    assert re.findall(r"([\d,]+) (?:of those )?answers", out) == ["1,760", "1,760"]
