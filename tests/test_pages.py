"""What a reader sees: the site, the README's generated tables, and the transcripts behind cells."""

import json
import re

import pandas as pd
import pytest

from dangerband_core import DangerbandError, show_transcript
from dangerband_core.commands.reproduce import with_current_results
from dangerband_core.notebook import outputs
from dangerband_core.notebook.results import csv_text
from dangerband_core.paths import SHIPPED
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study
from tests.recount import check_cells, load_each_table_once

FIGURES = SHIPPED / "figures" / "smollm"


def test_the_site_is_whole_linked_and_offline(dangerband, tmp_path):
    dangerband("site", "--out", tmp_path)
    pages = {path.name: path.read_text() for path in tmp_path.glob("*.html")}
    assert {f"{path.stem}.html" for path in SHIPPED.glob("notebooks/*.ipynb")} < set(pages)
    for name, text in pages.items():
        assert not re.search(r'<script|<link|src="http|url\(', text), name
        for file, anchor in re.findall(r'(?:href|src)="(?!https:|data:)([^"#]*)#?([^"]*)"', text):
            assert (tmp_path / (file or name)).is_file(), (name, file)
            assert not anchor or f'id="{anchor}"' in pages[file or name], (name, file, anchor)
    assert "<mfrac>" in pages["18_statistics.html"] and "\\sigma" not in pages["18_statistics.html"]


def test_the_readmes_tables_are_current():
    readme = (SHIPPED / "README.md").read_text()
    assert with_current_results(SHIPPED / "README.md") == readme
    for name in ("ladder", "scoreboard"):
        assert (FIGURES / "start_here" / f"{name}.md").read_text() in readme


def test_the_scoreboard_has_the_verdict_of_every_claim_and_control():
    lines, board = pd.read_csv(SHIPPED / "params/scoreboard.csv"), pd.read_csv(FIGURES / "start_here/scoreboard.csv")
    asides = {"start_here", "benchmark", "paper_audit", "statistics", "your_model"}
    verdicts = pd.concat(pd.read_csv(p) for p in FIGURES.glob("*/verdicts.csv") if p.parent.name not in asides)
    verdicts = verdicts[~verdicts.claim.str.match("Stale-reliance falls with capability on (?!synthetic)")]
    assert dict(zip(lines.claim, board.verdict, strict=True)) == dict(
        zip(verdicts.claim, verdicts.verdict, strict=True)
    )
    assert lines.groupby("name").short.count().ge(1).all()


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
        (("table0", 5, "B"), "No table 'table0'. There are: table1; "),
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


def test_every_table_with_answers_leads_to_some_and_they_give_its_numbers(capsys, monkeypatch):
    load_each_table_once(monkeypatch)
    shown = 0
    for path in FIGURES.glob("*/cells.json"):
        for table, rows in json.loads(path.read_text())["tables"].items():
            for row, column in [(i, column) for i, line in enumerate(rows) for column in line][-1:]:
                show_transcript(path.parent.name, table, row, column)
                assert " answers: " in capsys.readouterr().out
                shown += 1
    assert shown > 20
    show_transcript("curators", "accuracy_by_layout", "SmolLM3-3B keep_last", "paraphrase/start")
    assert re.findall(r"=== (.+?)\. Outcomes", capsys.readouterr().out) == [
        "SmolLM3-3B, keep_last/paraphrase/start, full@32"
    ]
    show_transcript("curators", "handoffs", "full SmolLM3-3B", "accuracy")
    assert len(re.findall(r"=== SmolLM3-3B, none/", capsys.readouterr().out)) == 6
    assert check_cells(Archive(load_study("smollm"), SHIPPED / "frozen_data"), FIGURES) > 30


def test_text_stays_text_in_every_format(tmp_path, monkeypatch):
    shown = []
    monkeypatch.setattr(outputs, "display", lambda bundle, raw: shown.append(bundle["text/html"]))
    outputs.show_table(pd.DataFrame({"<i>": ["=1+cmd", r"<b>\input{x} 5%", "-0.2 [-0.3, +0.1] *"]}), tmp_path / "t", {})
    outputs.say("<b>")
    assert not re.search("<[ib]>", "".join(shown))
    assert r"\textbackslash{}input\{x\} 5\%" in (tmp_path / "t.tex").read_text()
    assert list(pd.read_csv(tmp_path / "t.csv").iloc[::2, 0]) == ["'=1+cmd", "-0.2 [-0.3, +0.1] *"]
    assert csv_text(pd.DataFrame({"@x": ["+A1"], "y": [-1]})) == "'@x,y\n'+A1,-1\n"
