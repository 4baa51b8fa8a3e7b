"""Scores, results and the premises of a verdict, on answers small enough to count by hand."""

import numpy as np
import pandas as pd
import pytest

from dangerband_core import DangerbandError, load_answers
from dangerband_core import notebook as nb
from dangerband_core.notebook.outputs import show_verdict
from dangerband_core.statistics import premises
from dangerband_core.statistics.claims import Verdict
from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.statistics.provenance import FIELDS

BOOT = Bootstrap(draws=500)
SUPPORTED = Verdict("supported", 100, 0.1)


def answers(n=100, **right):
    """For each model, how many scenarios it gets right under Reset, Selective, Full in arm a, and
    Full in arm b.
    """
    rows = [
        (
            "e",
            arm,
            model,
            "counting",
            f"s{i:03d}",
            policy,
            dose,
            "correct" if i < count else "stale",
            tuple("wxyz"),
        )
        for model, (reset, selective, *fulls) in right.items()
        for arm, full in zip("ab", fulls, strict=True)
        for policy, dose, count in (
            ("reset", 0, reset),
            ("selective", 0, selective),
            ("full", 8, full),
        )
        for i in range(n)
    ]
    columns = [
        "experiment",
        "arm",
        "model",
        "dataset",
        "scenario_id",
        "policy",
        "dose",
        "outcome",
        "options",
    ]
    return pd.DataFrame(rows, columns=columns).assign(template="plain")


ANSWERS = answers(
    guesser=(28, 60, 20, 30), poor=(37, 80, 10, 30), deaf=(60, 60, 60, 60), able=(70, 95, 40, 90)
)
SCORES = nb.per_scenario(ANSWERS)
PLAIN = SCORES[SCORES.arm == "a"]


def test_a_result_has_its_keys_and_exactly_its_answers():
    row = BOOT.mean("delta", PLAIN, "full - reset", by="model").set_index("model").loc["able"]
    assert (row.value, row.dose, row.dataset, row.n, row.significant) == (
        -0.3,
        8,
        "synthetic",
        100,
        "true",
    )
    behind = row.answers.select(ANSWERS)
    assert behind.equals(ANSWERS.query("model == 'able' and arm == 'a' and policy != 'selective'"))


def test_a_difference_is_paired_and_rests_on_both_sides():
    gap = nb.difference(SCORES[SCORES.model == "able"], arm=("b", "a"))
    (row,) = BOOT.mean("delta_contrast", gap, "full", by="arm").itertuples()
    assert (row.arm, row.value) == ("b_minus_a", 0.5)
    assert row.answers.select(ANSWERS).equals(ANSWERS.query("model == 'able' and policy == 'full'"))


def test_a_misspelling_is_an_error():
    with pytest.raises(NameError, match="rest"):
        BOOT.mean("delta", PLAIN, "full - rest")
    with pytest.raises(DangerbandError, match="no metric 'detla'"):
        nb.reported("Table 1", metric="detla")


def test_a_contrast_that_cannot_be_made_is_an_error():
    with pytest.raises(DangerbandError, match=r"no arm 'strat'. They have 'a', 'b'"):
        nb.difference(SCORES, arm=("a", "strat"))
    apart = SCORES.assign(scenario_id=SCORES.scenario_id + SCORES.arm)
    with pytest.raises(DangerbandError, match="share no scenario"):
        nb.difference(apart, arm=("a", "b"))


def test_a_column_of_ones_own_leads_to_every_answer_that_it_could_be_made_of():
    able = PLAIN[PLAIN.model == "able"].eval("gain = selective - reset")
    behind = BOOT.mean("gain", able, "gain").answers.item()
    assert {key[3] for key in behind.scenarios} >= {"selective", "reset"} and not behind.weights


@pytest.mark.parametrize(
    "expression", ["full - reset", "-(reset - full)", "stale", "(selective + full) / 2"]
)
def test_a_sum_of_shares_knows_its_arithmetic(expression):
    for scores in (PLAIN, nb.difference(SCORES, arm=("b", "a"))):
        (row,) = BOOT.mean("any", scores, expression).itertuples()
        shares = (
            pd.get_dummies(ANSWERS.outcome).groupby([ANSWERS[field] for field in FIELDS]).mean()
        )
        terms = [
            weight * shares.loc[key, outcome]
            for (key, outcome), weight in row.answers.weights.items()
        ]
        assert sum(terms) == pytest.approx(row.value)
    assert not BOOT.mean("any", PLAIN, "full * reset").answers.item().weights


def test_a_mean_over_models_that_answered_other_scenarios_claims_no_arithmetic():
    uneven = PLAIN[(PLAIN.model == "able") | (PLAIN.scenario_id < "s030")]
    (row,) = BOOT.mean("any", uneven, "full").itertuples()
    assert row.value == pytest.approx(uneven.groupby("scenario_id").full.mean().mean())
    assert row.value != pytest.approx(uneven.full.mean())
    assert row.answers.scenarios and not row.answers.weights


def test_a_verdict_is_shown_with_the_size_of_the_interval_that_it_quotes(capsys):
    scores = nb.per_scenario(answers(harmed=(90, 90, 20, 20), spared=(50, 50, 50, 50)))
    uneven = scores[(scores.model == "harmed") | (scores.scenario_id < "s030")]
    verdict = BOOT.judge("none harmful", uneven, "full - reset", by="model")
    assert (verdict.tested["model"], verdict.n) == ("harmed", 30)
    show_verdict("No model is harmed", verdict)
    assert "(n = 100;" in capsys.readouterr().out


def test_a_net_effect_prints_alike_under_any_name():
    def printed(metric, scores=PLAIN):
        return str(
            nb.tabulate({"": BOOT.mean(metric, scores, "full - reset", "model")})
            .loc["Measured", "able"]
            .iloc[0]
        )

    assert {printed(metric) for metric in ("delta", "net_effect", "n_right")} == {"-0.30 *"}
    assert (
        printed(
            "change", nb.per_scenario(ANSWERS, of=ANSWERS.outcome != "stale").query("arm == 'a'")
        )
        == "-0.30"
    )
    for name in ("delta", "capability", "n_right"):
        level, gain = (
            nb.quote(BOOT.mean(name, PLAIN, how), False) for how in ("reset", "selective - reset")
        )
        assert (level, gain) == ("0.49", "+0.25")


def test_a_fit_is_the_function_of_the_means():
    ratio = BOOT.fit("ratio", lambda a, b: a.able / b.able, PLAIN, "full", "reset", over="model")
    assert (
        ratio.value.item() == pytest.approx(4 / 7)
        and ratio.ci_low.item() < 4 / 7 < ratio.ci_high.item() < 1
    )


def test_groups_on_different_scenarios_share_the_error():
    able = PLAIN[PLAIN.model == "able"]
    twice = pd.concat([able, able.assign(arm="other", scenario_id=able.scenario_id + "x")])
    alone, shared = (
        BOOT.jointly(rows, "full - reset", by="arm").ci_high.iloc[0] for rows in (able, twice)
    )
    assert (
        alone
        == BOOT.jointly(twice, "full - reset", by="arm", within="arm").ci_high.iloc[0]
        < shared
    )


def test_who_is_above_chance_and_who_passes_the_gate():
    assert set(premises.above_chance(PLAIN, BOOT).met) == {"poor", "deaf", "able"}
    assert set(premises.in_gate(PLAIN, BOOT, small=[]).met) == {"deaf", "able"}
    assert premises.in_gate(PLAIN, BOOT, small=["deaf"]).met == ["able"]


@pytest.mark.parametrize(
    ("needed", "verdict"), [(3, "supported"), (4, "not testable"), (5, "not measured")]
)
def test_a_claim_whose_premise_fails_is_not_testable(needed, verdict):
    judged = premises.above_chance(PLAIN, BOOT, needed).judge(SUPPORTED)
    assert judged.verdict == verdict and ("(not guesser)" in judged.premise) == (needed < 5)


def test_premises_combine():
    both = premises.above_chance(PLAIN, BOOT) & premises.mostly(
        "Thought", pd.Series({"guesser": 1, "able": 0.49})
    )
    assert both.judge(SUPPORTED).verdict == "not testable" and both.keep(PLAIN).empty


def test_a_table_of_answers_has_the_truth_the_evidence_and_the_log_odds():
    row = load_answers("smollm", "g5").iloc[0]
    chance = dict(zip(row.options, row.probabilities, strict=True))
    assert (row.action_correct, row.action_stale) == ("travel", "fuel") and row.evidence.startswith(
        "sports: $65"
    )
    assert row.log_odds == pytest.approx(np.log(chance["travel"] / chance["fuel"]))
