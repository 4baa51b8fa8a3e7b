"""The replication report."""

import json
import re
import shutil
import tomllib

import pandas as pd
import pytest
import typst
import yaml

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


def test_the_committed_report_is_current():
    committed = (SHIPPED / REPORT).read_bytes()
    current = as_pdf(SHIPPED) == committed  # or pytest would print both
    assert current, "Run: dangerband report"


def test_it_has_the_version_and_the_date_of_the_release():
    citation = yaml.safe_load((SHIPPED / "CITATION.cff").read_text())
    version = tomllib.loads((SHIPPED / "pyproject.toml").read_text())["project"]["version"]
    day = citation["date-released"]
    assert citation["version"] == version
    assert f'version = "{version}"' in SOURCE
    assert f"datetime(year: {day.year}, month: {day.month}, day: {day.day})" in SOURCE


def test_its_appendix_has_every_verdict_of_an_experiment_but_the_exploratory_ones():
    figures = SHIPPED / "figures/confirm"
    asides = "start_here", "benchmark", "paper_audit", "your_model", "statistics", "exercises"
    files = [path for path in figures.glob("*/verdicts.csv") if path.parent.name not in asides]
    stated = pd.concat(map(pd.read_csv, files))
    planned = stated[~stated.claim.str.contains("exploratory")]
    listed = pd.read_csv(figures / "start_here/preregistered.csv")
    assert sorted(listed.claim + listed.verdict) == sorted(planned.claim + planned.verdict)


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
    edit(copy / "figures/confirm/break_and_rescue/misses_by_model.csv", "all,0.", "all,1.")
    assert as_pdf(copy) != (SHIPPED / REPORT).read_bytes()
    edit(copy / "figures/confirm/start_here/every_test.csv", "inconclusive", "supported")
    with pytest.raises(
        DangerbandError, match=r"revise the text, since “.* has a band” is now supported"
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
