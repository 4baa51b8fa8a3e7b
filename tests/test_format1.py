"""What was stored in format 1 still opens. test_notebooks.py compares the numbers that it gave."""

import re
import shutil
from pathlib import Path

import pytest

from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

HERE = Path(__file__).with_name("format1")


def test_what_was_stored_is_still_there_to_the_byte():
    """So the tests that open the shipped answers and scenarios open those of format 1."""
    for line in (HERE / "stored.txt").read_text().splitlines():
        digest, size, name = line.split()
        assert sha256((SHIPPED / name).read_bytes()[: int(size)]).startswith(digest), name


@pytest.mark.parametrize("made_by", ["format1", "released"])
def test_an_earlier_probes_folder_opens_whole_and_takes_a_new_probe(dangerband, tmp_path, made_by):
    """`released` is commit da8a002."""
    folder = shutil.copytree(HERE.with_name(made_by) / "probe", tmp_path / "probe")
    stored = sum(path.read_text().count("\n") for path in folder.glob("answers/*/*/*.jsonl"))

    def check(study):
        study = "--study", study, "--data", folder
        counts = re.findall(r"([\d,]+) (?:of those )?answers", dangerband("verify", *study))
        assert counts == [f"{stored:,}"] * 2
        assert '"outcome": "stale"' in dangerband("export", "--experiment", "core", *study)

    check(folder / "study.yaml")
    assert "danger" in dangerband("compare", folder, folder)
    dangerband("probe", "--model", "HuggingFaceTB/SmolLM2-360M-Instruct", "--out", folder)
    check(*folder.glob("study-*.yaml"))
