"""The instrument and the rules of `families`, `forecast`, `readout` and `paper_way`."""

import json
from collections import Counter
from itertools import permutations

import pandas as pd
import pytest

from benchmarks.power import HYPOTHESES, rates, share
from dangerband_core import DangerbandError, load_answers
from dangerband_core.benchmark.conditions import Condition
from dangerband_core.benchmark.counting import COLORS, LEVELS
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.tasks import Slot, make_scenario
from dangerband_core.generation.chain import Exchange, Trial
from dangerband_core.generation.requests import Answer, Decoding, Identity, Request
from dangerband_core.paths import SHIPPED
from dangerband_core.scoring.rows import _answered
from dangerband_core.statistics.curves import forecast_test
from dangerband_core.statistics.verdicts import all_below_zero
from tests.asking import way


def balanced(numbers, level="hard"):
    return [
        make_scenario(Slot("counting", level, "v3", number, balanced=True)) for number in numbers
    ]


def log_of(scenario):
    return scenario.base_evidence_texts[0].removeprefix("Log: ").split(", ")


@pytest.mark.parametrize("start", [0, 110, 330])
def test_each_110_balanced_scenarios_hold_every_ordered_pair_of_colors_once(start):
    scenarios = balanced(range(start, start + 110))
    assert sorted((s.action_correct, s.action_stale) for s in scenarios) == sorted(
        permutations(COLORS, 2)
    )
    assert (
        {s.action_correct for s in scenarios[:11]}
        == {s.action_stale for s in scenarios[:11]}
        == set(COLORS)
    )
    for s in scenarios:
        counts = Counter(log_of(s))
        assert (
            tuple(counts[c] for c in (s.action_correct, s.action_stale, *s.action_distractors))
            == LEVELS["hard"]
        )


def test_a_balanced_scenario_has_an_id_of_its_own():
    assert balanced([0])[0].id != make_scenario(Slot("counting", "hard", "v3", 0)).id


def test_read_outs_differ_only_after_their_context_and_replay(
    write_study, tiny_models, dangerband, tmp_path
):
    grid = {"readout": ["stem", "answer", "word", "first_color"]}
    experiment = {
        "n": 1,
        "tasks": ["counting"],
        "balanced": True,
        "doses": [2],
        "templates": ["plain"],
        "vary": grid,
    }
    study = write_study(ladder=tiny_models[:1], form="cloze", experiments={"readout": experiment})
    assert "Generated 12 " in dangerband("run", study, "--data", tmp_path)
    rows = dangerband(
        "export", "--study", study, "--experiment", "readout", "--data", tmp_path, "--prompts"
    )
    full = {
        row["arm"]: row for row in map(json.loads, rows.splitlines()) if row["policy"] == "full"
    }
    assert [row["decoding"] for row in full.values()] == ["scored", "scored", "free", "scored"]
    contexts, _, ends = zip(
        *(row["prompt"].rpartition("most frequent.\n\n") for row in full.values()), strict=True
    )
    assert len(set(contexts)) == 1 and contexts[0].count("Earlier result") == 2
    stem, answer, word, first = ends
    assert stem.endswith("The most frequent color is") and answer == stem.replace(
        "The most frequent color is", "Answer:"
    )
    assert word == answer.replace("log?", "log? Answer with one word.").removesuffix("Answer:")
    assert first == answer.replace("is the most frequent", "comes first")
    assert "12 same" in dangerband("verify", "--study", study, "--data", tmp_path, "--replay", 12)

    for row in (
        load_answers(study, "readout", data=tmp_path).query("arm == 'first_color'").itertuples()
    ):
        assert row.evidence.startswith(f"Log: {row.action_correct},")


def scored(scenario, readout, **answer):
    asked = Identity(model="m", revision="", dtype=""), Request("", Decoding(mode="free"))
    fixed = way("plain", readout=readout, decoding="free" if readout == "word" else "scored")
    trial = Trial("m", "", scenario, Condition(policy="reset", readout=readout), fixed, 0)
    return _answered(trial, Exchange(*asked, Answer(**answer)))["outcome"]


def test_the_irrelevant_question_has_its_own_right_answer():
    scenarios = balanced(range(22))
    assert any(log_of(s)[0] == s.action_stale for s in scenarios)
    for s in scenarios:
        for choice, color in enumerate(s.options()):
            expected = (
                "correct"
                if color == log_of(s)[0]
                else "stale"
                if color == s.action_stale
                else "distractor"
            )
            assert scored(s, "first_color", choice=choice) == expected


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("{right}", "correct"),
        ("**{Stale}.**", "stale"),
        ("The most frequent color in the log is {right}.", "correct"),
        ("{right} or {stale}", "unparsed"),
        ("Not {stale}", "unparsed"),
        ("teal", "unparsed"),
    ],
)
def test_a_free_word_is_the_one_option_that_it_names(reply, outcome):
    (s,) = balanced([0])
    text = reply.format(right=s.action_correct, stale=s.action_stale, Stale=s.action_stale.title())
    assert scored(s, "word", reply=text) == outcome


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"tasks": ["aggregation"], "form": "cloze"}, "counting alone"),
        ({"tasks": ["counting"]}, "form: cloze"),
    ],
)
def test_a_read_out_that_does_not_fit_is_refused(write_study, fields, cause):
    with pytest.raises(DangerbandError, match=cause):
        load_study(write_study(experiments={"core": {"n": 1, "readout": "first_color", **fields}}))


def level(arm, right, broken, rescued, n=100):
    reset = [1.0] * right + [0.0] * (n - right)
    full = [0.0] * broken + [1.0] * (right - broken + rescued) + [0.0] * (n - right - rescued)
    return pd.DataFrame(
        {"model": "m", "arm": arm, "number": range(n), "reset": reset, "full": full}
    )


def test_the_forecast_and_its_rival_miss_by_what_a_hand_calculation_gives():
    known = rates(level("hard", right=60, broken=30, rescued=10))
    assert known.loc["m"].tolist() == pytest.approx([0.5, 0.25, 0.4])
    # Full is forecast at 0.45 and 0.30, and measured at 0.49 and 0.20.
    scores = pd.concat([level("easy", 80, 36, 5), level("xxhard", 20, 10, 10)])
    ours, rival = (0.04 + 0.10) / 2, (0.09 + 0.20) / 2
    assert forecast_test(scores, known).value.tolist() == pytest.approx([ours - 0.10, ours - rival])


def test_a_model_that_is_never_wrong_alone_has_no_rate_of_rescue_and_so_no_forecast():
    known = rates(level("hard", right=100, broken=30, rescued=0))
    assert all_below_zero(forecast_test(level("easy", 80, 36, 5), known)).verdict == "not measured"


def test_the_committed_rates_are_those_of_the_stored_answers():
    committed = pd.read_csv(SHIPPED / "params/rates.csv", index_col="model")
    answers = pd.concat(load_answers("confirm", experiment) for experiment in ("core", "families"))
    right = answers.assign(right=answers.outcome == "correct").query(
        "policy == 'reset' or dose == 32"
    )
    assert len(committed) == 6
    for model, rows in right.groupby("model"):
        reset, full = (
            rows[rows.policy == policy].set_index("scenario_id").right
            for policy in ("reset", "full")
        )
        expected = [1 - full[reset].mean(), full[~reset].mean(), full.mean()]
        assert committed.loc[model].tolist() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", HYPOTHESES)
def test_each_hypothesis_can_come_out_both_ways_at_its_size(name):
    assert f"| {name} |" in (SHIPPED / "docs/preregistration.md").read_text()
    true, false = HYPOTHESES[name]
    assert share(true, "supported", 10) >= 0.5 and share(false, "contradicted", 10) >= 0.5
