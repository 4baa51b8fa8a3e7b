"""A finding is written by hand, so every number in it is held to a cell of a table."""

import re
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dangerband_core.notebook import Run
from dangerband_core.paths import SHIPPED
from dangerband_core.tools.binding import BOUND, faults_in
from dangerband_core.tools.findings import FINDING, check_notebook, check_page, is_finding
from dangerband_core.tools.working_copy import lay_out


def shows(text, **metadata):
    return new_code_cell(
        outputs=[new_output("display_data", {"text/plain": text}, metadata=metadata)]
    )


def finding(text):
    return new_markdown_cell(text, metadata={"tags": ["finding"]})


def faults(notebook):
    return list(check_notebook(notebook, Path("mine.ipynb")))


TABLE = 'side,model,Δ,stale\nMeasured,a,"-0.22 [-0.27, -0.17] *",41%\nMeasured,b,+0.16,3%\n'


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ('[−0.22 [−0.27, −0.17]](t.csv "Measured · a → Δ") at 32 copies of SmolLM2-1.7B', None),
        ('[16](t.csv "Measured · b → Δ") to [22 points](t.csv "Measured · a → Δ")', None),
        ('[41%](t.csv "Measured · a → stale") and `0.40`', None),
        ('[0.22](t.csv "Measured · a → Δ")', "is -0.22"),
        ('[+22 points](t.csv "Measured · a → Δ")', "is -0.22"),
        ('[−0.22 [−0.27, −0.10]](t.csv "Measured · a → Δ")', "is -0.22"),
        ('[−0.22](t.csv "Measured · b → Δ")', "is +0.16"),
        ('[−0.22](t.csv "Measured → Δ")', "2 rows"),
        ('[−0.22](t.csv "Measured · a → P")', "no such column"),
        ('[−0.22](u.csv "Measured · a → Δ")', "no such table"),
        ("It is −0.22.", "−0.22, and does not link"),
        ("It is [41%](t.csv).", "41%, and does not link"),
        ("It loses 22 points", "22 points, and does not link"),
    ],
)
def test_a_number_must_be_that_of_the_cell_that_it_names(tmp_path, text, fault):
    (tmp_path / "t.csv").write_text(TABLE)
    (tmp_path / "page.md").write_text(f"<!-- finding -->\n{text}\n<!-- end -->")
    found = list(check_page(tmp_path / "page.md"))
    assert [fault in message for message in found] == ([True] if fault else [])


def real_findings():
    for path in sorted(SHIPPED.glob("notebooks/*.ipynb")):
        cells = nbformat.read(path, as_version=4).cells
        yield from ((cell.source, path.parent) for cell in cells if is_finding(cell))
    for path in [SHIPPED / "README.md", *SHIPPED.glob("docs/*.md")]:
        yield from ((text, path.parent) for text in FINDING.findall(path.read_text()))


def test_every_swap_lost_sign_and_changed_digit_in_the_real_findings_fails():
    tried = 0
    for text, folder in real_findings():
        assert not list(faults_in(text, folder))
        links = list(BOUND.finditer(text))
        for link, neighbor in zip(links, links[1:] + links[:1], strict=True):
            said = link["said"]
            last = re.match(r"[^ %]+", said).end() - 1
            changes = {
                said.replace("−", "", 1),
                f"{said[:last]}{(int(said[last]) + 1) % 10}{said[last + 1 :]}",
            }
            # Two spellings of one value, such as 0.85 and 85%, are no swap.
            if re.sub(r"\D", "", neighbor["said"].split()[0]).lstrip("0") != re.sub(
                r"\D", "", said.split()[0]
            ).lstrip("0"):
                changes.add(neighbor["said"])
            for changed in changes - {said}:
                assert list(faults_in(link[0].replace(said, changed, 1), folder)), (
                    link[0],
                    changed,
                )
                tried += 1
    assert tried > 500


def test_a_verdict_that_changes_fails_until_the_findings_are_revised():
    notebook = new_notebook(
        cells=[finding("It holds."), shows("", verdict=["A band", "supported"])]
    )
    assert not faults(notebook)
    notebook.cells[1] = shows("", verdict=["A band", "contradicted"])
    assert "from supported to contradicted" in faults(notebook)[0] and faults(notebook)
    notebook.cells[0].source = "It does not hold."
    assert not faults(notebook)


def test_a_wrong_number_fails_reproduce(dangerband, tmp_path):
    lay_out(tmp_path, {})
    path = tmp_path / "notebooks/11_g7_position.ipynb"
    path.write_text(path.read_text().replace("is worth [41 points]", "is worth [77 points]"))
    assert "the finding says 77 points" in dangerband(
        "reproduce", "g7_position", "--into", tmp_path, fails=True
    )


@pytest.mark.parametrize(("parameters", "said"), [({}, 0), ({"n": 5}, 1), ({"study": "smollm"}, 1)])
def test_another_run_says_first_that_the_text_is_not_about_it(session, tmp_path, parameters, said):
    Run("g7_position", figures=tmp_path, **parameters)
    assert ["describe the published run" in line for line in session.said] == [True] * said
