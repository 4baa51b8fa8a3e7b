"""The replication report."""

import json
import re
import shutil

import pytest
import typst

from dangerband_core import DangerbandError
from dangerband_core.paths import REPORT, SHIPPED
from dangerband_core.tools.report import as_pdf
from dangerband_core.tools.working_copy import lay_out

SOURCE = (SHIPPED / "docs/report.typ").read_text()


@pytest.fixture
def copy(tmp_path):
    for part in ("docs", "figures/confirm"):
        shutil.copytree(SHIPPED / part, tmp_path / part)
    return tmp_path


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


def words(root):
    "The cells that the report takes, as Typst evaluates them."
    (root / "docs/probe.typ").write_text(
        '#import "report_parts.typ": *\n'
        '#metadata((num("t", "x", "a"), num("t", "x", "b"), ci("t", "x", "a").body.text)) <found>'
    )
    return json.loads(
        typst.query(root / "docs/probe.typ", "<found>", field="value", one=True, root=root)
    )


def test_the_committed_report_is_current_and_has_six_to_eight_pages():
    committed = (SHIPPED / REPORT).read_bytes()
    current = as_pdf(SHIPPED) == committed  # or pytest would print both
    assert current, "Run: dangerband report"
    assert 6 <= len(re.findall(rb"/Type ?/Page\b", committed)) <= 8


def test_no_result_is_typed_into_it():
    prose = re.sub(
        r'"[^"\n]*"|\d\.\d+(?:fr|cm)|arXiv:\S+|§\S+|width: \d+%|Granite 3\.3', "", SOURCE
    )
    # The gate, and the level.
    assert set(re.findall(r"\d+\.\d+\b|\d+%|\d+ points", prose)) == {"0.40", "0.90", "95%"}


def test_a_cell_is_shown_as_saved_with_minus_signs(copy):
    (copy / "figures/confirm/t.csv").write_text('row,x\na,"-0.2 [-0.3, +0.1] *"\nb,\'-1 or 2\n')
    assert words(copy) == ["−0.2", "−1", "−0.2 [−0.3, +0.1]"]


def test_a_changed_number_changes_it_and_a_changed_verdict_stops_it(copy):
    edit(copy / "figures/confirm/break_and_rescue/misses.csv", "G4,0.", "G4,1.")
    assert as_pdf(copy) != (SHIPPED / REPORT).read_bytes()
    edit(copy / "figures/confirm/start_here/every_test.csv", "inconclusive", "supported")
    with pytest.raises(
        DangerbandError, match=r"revise the text, since “Claim 2.* is now supported"
    ):
        as_pdf(copy)


def test_it_replaces_its_own_file_and_no_other(dangerband, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        dangerband("report")
    assert (tmp_path / REPORT).read_bytes() == (SHIPPED / REPORT).read_bytes()
    (tmp_path / REPORT).write_bytes(b"%PDF-1.7 my thesis")
    assert "did not write report.pdf" in dangerband("report", fails=True)
    assert (tmp_path / REPORT).read_bytes() == b"%PDF-1.7 my thesis"


@pytest.mark.parametrize(
    ("parameters", "cause"),
    [({}, "First run: dangerband reproduce"), ({"study": "smollm"}, "the published run")],
)
def test_a_working_copy_that_cannot_give_it_is_told_why(tmp_path, parameters, cause):
    lay_out(tmp_path, parameters)
    assert (tmp_path / REPORT).exists() == (not parameters)
    with pytest.raises(DangerbandError, match=cause):
        as_pdf(tmp_path)
