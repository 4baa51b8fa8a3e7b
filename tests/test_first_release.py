"""The two promises: what was written against the first release runs, and what it stored opens."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

from dangerband_core import DangerbandError, show_transcript
from dangerband_core.notebook import Column, Notebook, outputs
from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256

HERE = Path(__file__).with_name("first_release")
CELLS = json.loads((HERE / "cells.json").read_text())
RESULTS = pd.read_csv(HERE / "results.csv", dtype=str, keep_default_na=False)


def lost(name, figures, ignoring=()):
    """The first release's numbers that a notebook's results lack, or have with another value."""
    then = RESULTS[(RESULTS.notebook == name) & ~RESULTS.metric.isin(ignoring)].drop(columns="notebook")
    now = pd.read_csv(figures / "smollm" / name / "results.csv", dtype=str, keep_default_na=False)
    return then.merge(now, "left").query("source.isna()")


@pytest.mark.parametrize("name", CELLS)
def test_every_published_number_keeps_its_keys_and_value(name):
    assert lost(name, SHIPPED / "figures").empty


@pytest.mark.parametrize("name", CELLS)
def test_its_notebooks_run_and_give_its_numbers(name, session, tmp_path):
    session.execute(CELLS[name], figures=tmp_path)
    assert lost(name, tmp_path, ignoring=["never_crosses", "rho_star"]).empty  # these depend on the number of draws
    assert re.search(r"\*\*(supported|contradicted|inconclusive)\*\*", session.said[-1])


@pytest.mark.parametrize("name", ["claim2_danger_band", "g1_stale_copy_controls", "g4_difficulty_sweep"])
def test_they_still_run_on_a_study_with_no_answers(name, session, tmp_path):
    session.execute(CELLS[name], figures=tmp_path, study="qwen3")
    assert session.said[-1].endswith("**not measured**.")


def test_their_cells_still_lead_to_transcripts(session, tmp_path, capsys):
    session.execute(CELLS["g2_stale_only"], figures=tmp_path)
    capsys.readouterr()
    show_transcript("g2_stale_only", "stale_only", "SmolLM3-3B", "rel@32", figures=tmp_path)
    assert re.findall(r"=== (.*)\. ", capsys.readouterr().out) == ["SmolLM3-3B, stale_only, full@32"]


def test_a_misspelt_metric_is_an_error(tmp_path):
    with pytest.raises(DangerbandError, match="No metric 'detla'"):
        Notebook("any", figures=tmp_path).compare("table", None, {"Δ": Column("detla")})


def test_a_name_in_a_sentence_is_not_markup(tmp_path, monkeypatch):
    (tmp_path / "mine.yaml").write_text("ladder: ['a**b', 'c`d']\nexperiments: {}")
    monkeypatch.setattr(outputs, "display", lambda bundle, **_: shown.append(bundle["text/html"]))
    shown, nb = [], Notebook("any", study=tmp_path / "mine.yaml", figures=tmp_path)
    nb.say("**a**b** beats c`d at `core`")
    assert "<strong>a&#42;&#42;b</strong> beats c&#96;d at <code>core</code>" in shown[0]


def test_what_it_stored_is_still_there_to_the_byte():
    """So the tests that open the shipped answers and scenarios open the first release's."""
    for line in (HERE / "stored.txt").read_text().splitlines():
        digest, size, name = line.split()
        assert sha256((SHIPPED / name).read_bytes()[: int(size)]).startswith(digest), name


def test_its_probe_folder_opens_whole(dangerband):
    folder = SHIPPED / "frozen_data" / "probe"
    out = dangerband("verify", "--study", folder / "study.yaml", "--data", folder)
    assert re.findall(r"([\d,]+) (?:of those )?answers", out) == ["1,760", "1,760"]
