"""What a reader sees: the README's generated tables, and the transcripts behind cells."""

import csv
import html
import re
from functools import partial

import nbformat
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from dangerband_core import DangerbandError, load_answers
from dangerband_core import show_transcript as of_any_study
from dangerband_core.benchmark.study import load_study
from dangerband_core.edge.passages import with_current_results
from dangerband_core.generation.archive import Archive
from dangerband_core.notebook import Run, outputs
from dangerband_core.notebook.results import csv_text
from dangerband_core.notebook.tables import as_markdown
from dangerband_core.paths import SHIPPED
from tests.execute import NOTEBOOKS
from tests.recount import check_results, check_scoreboard

FIGURES = SHIPPED / "figures"
show_transcript = partial(of_any_study, study="smollm")
each_study = pytest.mark.parametrize("study", ["smollm", "confirm"])


def test_the_readmes_tables_are_current():
    readme = (SHIPPED / "README.md").read_text()
    assert with_current_results(SHIPPED / "README.md") == readme
    for name in ("ladder", "claims", "additions", "every_caution"):
        assert (FIGURES / "confirm/start_here" / f"{name}.md").read_text() in readme


def test_both_front_pages_open_with_the_same_three_sentences_and_those_with_what_was_measured():
    readme, tour = (SHIPPED / "README.md").read_text(), nbformat.read(NOTEBOOKS["start_here"], 4).cells[0].source
    replicates, new, advice = sentences = re.findall(r"^- \*\*.*\?\*\* .*", tour, re.MULTILINE)
    assert "\n".join(sentences) + "\n\n![" in readme.replace("](notebooks/", "](")

    def points_lost(experiment, by):
        answers = load_answers("confirm", experiment)
        accuracy = (
            (answers.outcome == "correct").groupby([answers[column] for column in ("policy", "dose", *by)]).mean()
        )
        return (100 * (accuracy["reset", 0] - accuracy["full", 32])).round().astype(int)

    *weaker, strongest = points_lost("core", ["model"])
    assert f"three of our four models {min(weaker)} to {max(weaker)} points" in replicates and abs(strongest) <= 1
    assert pd.read_csv(FIGURES / "confirm/start_here/verdicts.csv").verdict.item() == "inconclusive"
    lost = points_lost("wording", ["model", "arm"])["SmolLM3-3B"]
    assert lost["dated"] == 0 and f"and {lost['bare']} points" in new
    curated = pd.read_csv(FIGURES / "confirm/claim3_curation/results.csv")
    gains = (
        100 * curated.query("experiment == 'claim3' and arm == 'selective' and metric == 'lift' and model.isna()").value
    )
    assert f"[{gains.min():.0f} to {gains.max():.0f} points]" in advice


@pytest.mark.parametrize(
    ("study", "expected"),
    [
        ("smollm", ["failed", "none needed", "held", "held for some"]),
        ("confirm", ["held for some", "none needed", "held", "held"]),
    ],
)
def test_the_scoreboard_has_every_verdict_and_its_premise(study, expected):
    check_scoreboard(FIGURES / study)
    premises = pd.read_csv(FIGURES / study / "start_here/claims.csv", index_col="notebook").premise
    assert list(premises[["Claim 2", "Claim 3", "G1", "G2"]]) == expected


def test_a_claim_of_no_harm_is_shown_by_its_worst_number():
    shown = pd.read_csv(SHIPPED / "figures/smollm/start_here/claims.csv", index_col="notebook").measured
    for line, experiment, models in [("G3", "g3", "Smol"), ("G4", "g4", "SmolLM3")]:
        answers = load_answers("smollm", experiment)
        answers = answers[answers.model.str.startswith(models) & (answers.policy != "selective")]
        accuracy = (answers.outcome == "correct").groupby([answers.dose, answers.arm, answers.model]).mean()
        assert float(shown[line].split()[0]) == pytest.approx((accuracy[32] - accuracy[0]).min(), abs=0.0051)


def test_a_cell_leads_to_the_prompts_of_its_model_policies_and_dose(capsys):
    show_transcript("02_claim2_danger_band.ipynb", "table1", "SmolLM2-360M", "Δ(16)", scenario=3, rotation=1)
    out = capsys.readouterr().out
    assert "aggregation-med-v1-003" in out and "16 times in all" in out
    assert re.findall(r"=== (.*)\. ", out) == ["SmolLM2-360M, reset", "SmolLM2-360M, full@16"]
    show_transcript("claim2_danger_band", "per_primitive", "counting SmolLM3-3B", "Cₘ")
    assert re.findall(r"=== (.*)\. |: (counting)-", capsys.readouterr().out) == [
        ("", "counting"),
        ("SmolLM3-3B, reset", ""),
    ]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (("table0", 5, "B"), "No table 'table0'. There are: .*table1; "),
        (("table1", 5, "b"), "No column 'b'"),
        (("table1", "Qwen3-4B", "B"), "No stored answer is behind this cell"),
        (("table1", "Measured", "B"), "4 rows of table1 match"),
        (("table1", 99, "B"), "No row 99"),
        (("table1", ("Measured", "SmolLM3-3B"), "B"), "Labels go in one string"),
    ],
)
def test_a_cell_that_has_no_transcript_says_why(cell, message):
    with pytest.raises(DangerbandError, match=message):
        show_transcript("claim2_danger_band", *cell)


def test_with_no_study_it_is_confirm_and_says_so(capsys, dangerband):
    of_any_study("g5_extreme_dose", "results", 0, "value")
    assert capsys.readouterr().out.startswith("Study confirm. Scenario 0 of this cell's 80: counting-hard-v2-000")
    assert dangerband("export", "--experiment", "g5").startswith('{"study": "confirm"')
    assert Run("mine").study.name == "confirm"


def test_a_scenario_can_be_named_by_its_id(capsys):
    show_transcript("claim2_danger_band", "table1", "SmolLM2-360M", "B", scenario="counting-hard-v1-002")
    assert "Scenario 77 of this cell's 150" in capsys.readouterr().out
    with pytest.raises(DangerbandError, match="No scenario counting: this cell has scenarios 0 to 149"):
        show_transcript("claim2_danger_band", "table1", "SmolLM2-360M", "B", scenario="counting")


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        (
            ("curators", "accuracy_by_layout", "SmolLM3-3B keep_last", "paraphrase/start"),
            ["SmolLM3-3B, keep_last/paraphrase/start, full@32"],
        ),
        (
            ("g1_stale_copy_controls", "contrasts", "stale_minus_neutral", "difference in accuracy"),
            ["SmolLM2-360M, stale, full@32", "SmolLM2-360M, neutral, full@32"],
        ),
        (
            ("start_here", "scoreboard", "G2", "measured"),
            [f"SmolLM3-3B, stale_only, {p}" for p in ("reset", "full@32")],
        ),
        (("start_here", "claims", "G5", "measured"), ["SmolLM3-3B, reset", "SmolLM3-3B, full@128"]),
        (("benchmark", "one_scenario", "selective", "rotation 2"), ["SmolLM2-1.7B, selective"]),
        (("your_model", "by_dose", "8", "stale-reliance"), ["SmolLM2-360M, full@8"]),
    ],
)
def test_a_cell_leads_to_its_own_answers_and_no_others(capsys, cell, shown):
    show_transcript(*cell)
    assert re.findall(r"=== (.+?)\. Outcomes", capsys.readouterr().out) == shown


@each_study
def test_the_answers_behind_each_result_give_its_number(study):
    assert check_results(Archive(load_study(study), SHIPPED / "frozen_data"), FIGURES / study) > 1000


@each_study
def test_tables_can_be_read(study):
    for path in FIGURES.glob(f"{study}/*/*.tex"):
        head, *rows = csv.reader(path.with_suffix(".csv").read_text().splitlines())
        assert len(rows) <= 36 or path.stem in ("scoreboard", "every_caution"), path  # those are for reference
        assert len({title.strip() for title in head}) == len(head), path
        few = (row for row in rows if head[-1] == "n" and row[0] == "Measured" and re.fullmatch(r"\d", row[-1]))
        assert "*" not in str(list(few)), path
    assert "floor" not in (FIGURES / study / "claim2_danger_band/model_verdicts.csv").read_text().splitlines()[-1]


def test_text_stays_text_in_every_format(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(outputs, "display", lambda bundle, **_: shown.append(bundle["text/html"]))
    table = pd.DataFrame({"<i>": ["=1+cmd", r"<b>\input{x} 5%", "-0.2 [-0.3, +0.1] *"]})
    outputs.show_table(table, tmp_path, "t", {})
    outputs.say("<b> **x** `y`")
    assert not re.search("<[ib]>", "".join(shown)) and "**x** `y`" in shown[-1]
    assert r"\textbackslash{}input\{x\} 5\%" in (tmp_path / "t.tex").read_text()
    assert list(pd.read_csv(tmp_path / "t.csv").iloc[::2, 0]) == ["'=1+cmd", "-0.2 [-0.3, +0.1] *"]
    assert csv_text(pd.DataFrame({"@x": ["+A1"], "y": [-1]})) == "'@x,y\n'+A1,-1\n"
    names = ["*m*", "[x](y)", "[1](y)", "[1, 2] [3]", "`a`", "_b_", "<i>", "a|b"]
    page = MarkdownIt().enable("table").render(as_markdown(pd.DataFrame({"model": names})))
    assert [html.unescape(cell) for cell in re.findall("<td>(.*)</td>", page)] == names
