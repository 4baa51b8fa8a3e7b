"""A finding is written by hand, so every number in it is held to the outputs."""

from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from dangerband_core.notebook import Run
from dangerband_core.tools.findings import check_notebook, check_page
from dangerband_core.tools.working_copy import lay_out


def shows(text, **metadata):
    return new_code_cell(
        outputs=[new_output("display_data", {"text/plain": text}, metadata=metadata)]
    )


def finding(text):
    return new_markdown_cell(text, metadata={"tags": ["finding"]})


def faults(notebook):
    return list(check_notebook(notebook, Path("mine.ipynb")))


@pytest.mark.parametrize(
    ("text", "wrong"),
    [
        (
            (
                "SmolLM2-1.7B loses 0.22, or 22 points: −0.22 [−0.27, −0.17] at 32 copies, as in"
                " Table 1."
            ),
            None,
        ),
        ("It is stale 41% of the time.", None),
        ("It is −0.23.", "-0.23"),
        ("It is +0.22.", "+0.22"),
        ("It is −0.22 [−0.27, −0.10].", "-0.22 [-0.27, -0.10]"),
        ("It is stale 42% of the time.", "42%"),
        ("It loses 17 to 27 points.", None),
        ("It loses 32 to 41 points.", "32 points"),  # and not the dose
        ("At 64 copies.", "64"),
        ("It scores 0.81.", "0.81"),  # under another heading
    ],
)
def test_a_number_must_stand_in_the_outputs_above_it(text, wrong):
    cells = [
        shows("0.81, dose 32"),
        new_markdown_cell("## Next"),
        shows("-0.22 [-0.27, -0.17] 0.41 -0.10"),
        finding(text),
    ]
    expected = [f"mine.ipynb, cell 4: the finding says {wrong}, which its outputs do not show."]
    assert faults(new_notebook(cells=cells)) == expected * bool(wrong)


def test_a_verdict_that_changes_fails_until_the_findings_are_revised():
    notebook = new_notebook(
        cells=[finding("It holds."), shows("", verdict=["A band", "supported"])]
    )
    assert not faults(notebook)
    notebook.cells[1] = shows("", verdict=["A band", "contradicted"])
    assert "from supported to contradicted" in faults(notebook)[0] and faults(notebook)
    notebook.cells[0].source = "It does not hold."
    assert not faults(notebook)


def test_a_page_answers_to_the_notebook_that_it_links_to(tmp_path):
    nbformat.write(new_notebook(cells=[shows("0.16")]), tmp_path / "a.ipynb")
    (page := tmp_path / "README.md").write_text(
        "<!-- finding -->\n[It](a.ipynb) gains 16 points, or 0.17.\n<!-- end -->"
    )
    assert ["0.17" in fault for fault in check_page(page)] == [True]


def test_a_wrong_number_fails_reproduce(dangerband, tmp_path):
    lay_out(tmp_path, {})
    path = tmp_path / "notebooks/11_g7_position.ipynb"
    path.write_text(path.read_text().replace("is worth 0.41", "is worth 0.77"))
    assert "the finding says 0.77" in dangerband(
        "reproduce", "g7_position", "--into", tmp_path, fails=True
    )


@pytest.mark.parametrize(("parameters", "said"), [({}, 0), ({"n": 5}, 1), ({"study": "smollm"}, 1)])
def test_another_run_says_first_that_the_text_is_not_about_it(session, tmp_path, parameters, said):
    Run("g7_position", figures=tmp_path, **parameters)
    assert ["describe the published run" in line for line in session.said] == [True] * said
