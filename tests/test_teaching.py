"""The exercises' checks pass the printed solutions, and name the typical mistakes."""

import re

import nbformat
import pytest

from dangerband_core.exercises import CHECKS, diagnose
from tests.execute import NOTEBOOKS, cells_of

PROSE = "\n".join(cell.source for cell in nbformat.read(NOTEBOOKS["exercises"], as_version=4).cells)
SOLUTIONS = "import numpy as np\n" + "\n".join(
    re.findall(r"Solution</summary>\n\n```python\n(.*?)```", PROSE, re.DOTALL)
)


def solved(right="", wrong=""):
    assert right in SOLUTIONS
    exec(SOLUTIONS.replace(right, wrong), names := {})
    return names


@pytest.mark.parametrize("name", CHECKS)
def test_a_solution_passes_and_the_blank_does_not(name):
    assert diagnose(solved()[name]) == ""
    (blank,) = (cell for cell in cells_of("exercises") if f"check({name})" in cell)
    exec(blank, {"check": (checked := []).append})
    assert diagnose(*checked).startswith("not done yet")


@pytest.mark.parametrize(
    ("name", "right", "wrong", "explanation"),
    [
        ("accuracy", ".groupby(rows.scenario_id).mean()", "", "one number for each scenario"),
        ("accuracy", '== "correct"', '!= "stale"', "a distractor is wrong too"),
        ("accuracy", "(answers.model == model) & ", "", "this model"),
        ("accuracy", " & (answers.dose == dose)", "", "this dose"),
        ("accuracy", "scenario_id).mean()", "scenario_id).sum()", "their share"),
        ("net_effect", "(full - reset).mean()", "(reset - full).mean()", "sign is reversed"),
        ("net_effect", "(full - reset).mean()", "full - reset", "one number"),
        (
            "paired_interval",
            "rng.choice(full - reset,",
            "rng.choice(full, (5000, len(full))) - rng.choice(reset,",
            "apart",
        ),
        (
            "paired_interval",
            "rng.choice(full - reset, (5000, len(full)))",
            "rng.permutation(full - reset)[None]",
            "no width",
        ),
        ("paired_interval", "resamples.mean(axis=1)", "resamples", "spread of the scenarios"),
        ("paired_interval", "[2.5, 97.5]", "[5, 95]", "90%"),
        ("paired_interval", "choice(full - reset", "choice(reset - full", "sign is reversed"),
        (
            "unpaired_interval",
            "rng.choice(side,",
            "np.random.default_rng(0).choice(side,",
            "still paired",
        ),
        (
            "interval_over_doses",
            "by_dose.mean(axis=1), (5000, len(by_dose))",
            "by_dose.stack(), (999, by_dose.size)",
            "narrow",
        ),
        (
            "band",
            "[0 * by_model[model], by_model[weaker], ",
            "[by_model[weaker], ",
            "stays above zero",
        ),
        ("band", ", by_model[stronger]]", "]", "grows up the ladder"),
        ("band", "by_model[weaker], ", "", "fades up the ladder"),
        (
            "band",
            "paired_interval(by_model[model], other, rng)[1]",
            "(by_model[model] - other).mean()",
            "noise",
        ),
        ("accuracy", '== "correct"', '== "stale"', "share of stale"),
        ("net_effect", "(full - reset).mean()", "(full - reset).median()", "median"),
        ("net_effect", "(full - reset).mean()", "-(full - reset).abs().mean()", "keep the signs"),
        (
            "net_effect",
            "(full - reset).mean()",
            "full.mean()",
            "it gives [0.4], and should give [-0.4]",
        ),
        ("paired_interval", "[2.5, 97.5]", "[2.5, 95]", "upper limit"),
        (
            "unpaired_interval",
            "full_means - reset_means",
            "full_means - reset.mean()",
            "only one of the two",
        ),
        (
            "interval_over_doses",
            "mean(axis=1), (5000, len(by_dose))",
            "mean(), (5000, 6)",
            "should give",
        ),
        ("interval_over_doses", "by_dose.mean(axis=1)", "by_dose[32]", "should give"),
        ("band", "if all(paired_interval", "if all(unpaired_interval", "ignores the pairing"),
        ("band", "ladder[2:])", "ladder[2:3])", "only the second"),
        (
            "band",
            "other, rng)[1] < 0",
            "other, rng)[1] < 0 or other.any() and (by_model[model] - other).mean() < 0",
            "by their means",
        ),
        ("break_and_rescue", "1 - full[", "full[", "that are kept"),
        (
            "break_and_rescue",
            "1 - full[reset == 1].mean(), full[reset == 0]",
            "(full < reset).mean(), (full > reset)",
            "all scenarios",
        ),
        ("scenarios_needed", "(1.96 + 0.84)", "1.96", "half of the time"),
        ("scenarios_needed", " ** 2", "", "square it"),
    ],
)
def test_a_typical_mistake_is_explained(name, right, wrong, explanation):
    assert explanation in diagnose(solved(right, wrong)[name])


@pytest.mark.parametrize(
    ("right", "other"),
    [
        ("rows.scenario_id).mean()", "rows.scenario_id).mean().round(2)"),
        ("rng.choice(full - reset,", "rng.choice(full.values - reset.values,"),
        ("5000", "1000"),
        (
            "list(by_model.columns), []\n",
            "list(by_model.columns), []\n    by_model['zero'] = 0.0\n",
        ),
        ("    return (full - reset).mean()", "    full -= reset\n    return full.mean()"),
    ],
)
def test_another_right_answer_passes_and_the_later_solutions_work_with_it(right, other):
    mine = solved(right, other)
    assert [diagnose(mine[name]) for name in CHECKS] == [""] * len(CHECKS)


def test_the_solutions_give_the_projects_numbers_on_the_real_answers(session, tmp_path):
    real, mine = session.execute(cells_of("exercises"), figures=tmp_path, draws=5000), solved()
    full = mine["accuracy"](real["answers"], real["child"], real["top"])
    assert full.to_dict() == real["full"].to_dict()
    row = real["delta"].set_index("model").loc[real["child"]]
    assert mine["net_effect"](full, real["reset"]) == pytest.approx(row.value)
    assert mine["paired_interval"](full, real["reset"], real["rng"]) == pytest.approx(
        [row.ci_low, row.ci_high], abs=0.01
    )
