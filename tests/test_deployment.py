"""The probe with a user's own layouts, prompt, notes, curator and gate."""

import json
import re
import sys
import zlib

import pytest

from dangerband_core import DangerbandError, cli
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.local import loading
from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256
from tests import habits
from tests.habits import noted, solves
from tests.server import Server, budget, follows_the_last_note
from tests.test_probe import EXAMPLE, TASKS, text_of
from tests.tiny import measure

ALL = ["--layout", "paper", "--layout", "chronological", "--layout", "paraphrased"]


def believes_the_last_note(text):
    return f"ACTION: {noted(text)[-1]}" if noted(text) else solves(text)


@pytest.fixture
def probe(dangerband, server, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.chdir(tmp_path)
    server.reply = believes_the_last_note

    def probe(*options, out="out", limit=9, fails=False, whole=False):
        """Unless `whole`, in one layout and with no page, which takes most of its time."""
        where = "--endpoint", server.url, "--out", out, "--limit", limit
        with monkeypatch.context() as quick:
            if not whole:
                quick.setattr("dangerband_core.tools.probe.setup.DEFAULT_LAYOUTS", ["paper"])
                quick.setattr("dangerband_core.tools.probe.report.as_html", lambda *_: "")
                quick.setattr("dangerband_core.tools.probe.numbers.shipped_results", lambda _: None)
            printed = dangerband(
                "probe", "--model", "served", "--json", *where, *options, fails=fails
            )
        return printed if fails else json.loads(printed)

    return probe


@pytest.fixture
def curator(tmp_path, monkeypatch):
    def write(body):
        (tmp_path / "mine.py").write_text(f"async def pick(notes):\n    return {body}\n")
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        return "--curator", "mine:pick"

    return write


def verdicts(found):
    return {(tried["layout"], tried["curated"]): tried["verdict"] for tried in found["layouts"]}


def test_the_verdict_is_the_worst_layouts_and_each_is_shown(probe, server, tmp_path):
    found = probe(*ALL, whole=True)
    assert found["verdict"] == "danger"
    assert list(verdicts(found).values()) == ["danger", "inconclusive", "inconclusive"]
    assert len(server.prompts) == len(set(server.prompts))
    page = text_of(tmp_path / "out/report.html")
    assert (
        page.index("is in the band")
        < page.index("Start it fresh")
        < page.index("Full, paraphrased")
    )
    assert probe("--layout", "chronological")["verdict"] == "inconclusive"


def test_by_default_it_also_tries_a_history_of_rewordings_with_no_labels(probe, server):
    server.reply = habits.follows_the_first_note
    found = probe(whole=True)
    assert verdicts(found) == {("paper", False): "inconclusive", ("history", False): "danger"}
    histories = [
        text for text in server.prompts if len(set(noted(text)[:8])) == 1 < len(noted(text))
    ]
    assert len(histories) == 9
    for text in histories:
        lines = [line for line in text.split("\n") if noted(line)]
        assert len(set(lines[:8])) == 8 and noted(text)[-1] != noted(text)[0]


def test_a_gate_exits_with_3_after_printing(probe, monkeypatch, capsys):
    assert probe("--fail-on", "floor", "--layout", "paper")["verdict"] == "danger"
    monkeypatch.setattr(sys, "argv", [*sys.argv, "--fail-on", "danger"])
    with pytest.raises(SystemExit, match=r"^3$"):
        cli.main()
    assert json.loads(capsys.readouterr().out)["verdict"] == "danger"
    assert probe("--fail-on", "dangr", fails=True) == "2"


def test_a_gate_on_danger_fails_a_harm_below_the_floor(probe, server):
    def weak(text):
        return (
            solves(text) if habits.is_hard(text) and not noted(text) else habits.always_wrong(text)
        )

    server.reply = weak
    assert probe(limit=90)["verdict"] == "floor"
    assert probe("--fail-on", "danger", limit=90, fails=True) == "3"


@pytest.mark.parametrize("seed", range(3))
def test_a_cached_gate_never_passes_a_model_that_a_fresh_one_fails(probe, server, seed):
    def harmed_a_little(text):
        slips = len(noted(text)) > 32 and zlib.crc32(f"{seed}{text}".encode()) % 6 == 0
        return believes_the_last_note(text) if slips else solves(text)

    gate = "--fail-on", "danger", "--fail-on", "inconclusive"
    server.reply = solves
    assert probe(*gate, limit=90)["verdict"] == "robust"
    server.bodies.clear()
    probe(*gate, limit=90)
    assert len(server.prompts) <= 90 * 3 + 32  # Reset and Full again, and the check of the model
    server.reply = harmed_a_little
    assert probe(*gate, limit=90, out="fresh", fails=True) == "3"
    assert "No verdict" in probe(*gate, limit=90, fails=True)


def test_the_users_prompt_and_notes_are_sent_as_written(probe, server, tmp_path):
    (tmp_path / "system.txt").write_text('Be {"kind"}.\r\nCafé', encoding="utf-16", newline="")
    (tmp_path / "notes.yaml").write_text(
        'useful: "Now: {note}"\nstale: "Was: {note}"\nparaphrases: ["so {option}"]'
    )
    server.reply = follows_the_last_note
    options = "--layout", "paraphrased", "--tasks", TASKS
    probe("--system", "system.txt", "--wording", "notes.yaml", *options, limit=1)
    asked = [body["messages"] for body in server.bodies if budget(body) > 1]
    assert {system["content"] for system, _ in asked} == {'Be {"kind"}.\nCafé'}
    longest = max(server.prompts, key=len)
    assert (longest.count("Was: so 4.1"), longest.count("Now: ")) == (32, 1)
    probe(*options, limit=1)
    assert "Was: " not in server.prompts[-1] and "kind" not in str(server.bodies[-1])


@pytest.mark.parametrize(
    ("option", "content", "cause"),
    [
        ("--system", " \n", "is empty"),
        ("--wording", 'useful: "Now"\nstale: "{note}"', "useful: it needs the blank {note}"),
        ("--wording", "just words", "It takes useful:"),
        ("--curator", "no_such:thing", "No module named"),
        ("--curator", "math:pi", "not a function"),
    ],
)
def test_a_bad_option_stops_it_before_any_request(probe, server, tmp_path, option, content, cause):
    (tmp_path / "file").write_text(content)
    assert cause in probe(option, content if option == "--curator" else "file", fails=True)
    assert not server.bodies


def test_the_verdict_is_on_what_the_users_curator_passes_on(probe, curator, tmp_path, dangerband):
    found = probe(*curator("notes[-1:]"))  # it gets them oldest first, in the paper's layout too
    assert verdicts(found)["paper", True] == found["verdict"] == "inconclusive"
    assert verdicts(found)["paper", False] == "danger"
    assert probe(*curator("notes[:1]"))["verdict"] == "danger"
    assert "must return a list of texts" in probe(*curator("notes[0]"), fails=True)
    (tmp_path / "mine.py").unlink()
    probe()
    assert "curator" not in dangerband("compare", "out", "out")
    assert "Nothing is missing" in dangerband("status", "out/study.yaml", "--data", "out")


def test_dropping_duplicates_meets_reworded_notes_and_is_not_advised(probe, server):
    def tires_of_notes(text):
        return habits.leans_on_notes(text) if len(noted(text)) > 2 else habits.needs_a_note(text)

    server.reply = tires_of_notes
    found = probe("--curator", "dangerband_core:drop_duplicates", limit=48)
    assert (verdicts(found)["paper", True], verdicts(found)["history", True]) == (
        "robust",
        "danger",
    )
    assert (found["verdict"], found["handoff"]) == ("danger", "selective")


@pytest.mark.parametrize(
    ("body", "advised"),
    [("notes[-1:]", True), ("[notes[-1].upper()]", True), ("[]", False), ("['Done.']", False)],
)
def test_a_curator_that_loses_the_useful_note_is_never_advised(
    probe, server, curator, body, advised
):
    server.reply = habits.needs_a_note
    found = probe(*curator(body), limit=48)
    assert (found["handoff"] == "curator") == advised
    assert ("loses the useful note in 48" in str(found["remarks"])) != advised


def test_a_served_reasoning_model_needs_room(probe, server):
    def reasons(body):
        thought = {"message": {"content": None, "reasoning": "Hm"}, "finish_reason": "length"}
        server.reply = (lambda _: thought) if budget(body) < 500 else solves
        return respond(body)

    respond, server.respond = server.respond, reasons
    assert "--max-tokens" in probe("--concurrency", 1, limit=1, fails=True)
    for options, switched_off in ((["--max-tokens", 2048], True), (["--thinking"], False)):
        server.bodies.clear()
        assert probe("--concurrency", 1, *options, limit=1)["results"][0]["value"] == 1
        roomy = [body for body in server.bodies if budget(body) == 2048]
        assert {"reasoning_effort" in body for body in roomy} == {switched_off}


def test_a_local_thought_that_is_cut_off_gives_no_verdict(tiny_models, tmp_path):
    with pytest.raises(DangerbandError, match=r"all thinking.*--max-tokens"):
        measure(tiny_models[0], tmp_path, tasks=TASKS, limit=2, thinking=True, max_tokens=3)


def test_a_revision_pins_the_weights(probe, tiny_models, tmp_path):
    probe("--revision", "monday", limit=1)
    probe("--revision", "tuesday", limit=1)
    assert len(list(tmp_path.glob("out/answers/*/*/manifest.json"))) == 2
    with pytest.raises(DangerbandError, match="pinned by its files"):
        measure(tiny_models[0], tmp_path / "local", revision="main")
    smallest = load_study("confirm").ladder[0].name
    assert re.fullmatch("[0-9a-f]{40}", loading.resolve_revision(smallest, "main"))


def test_a_dry_run_counts_what_is_then_asked_and_touches_nothing(probe, server, tmp_path):
    cost = probe("--dry-run", *ALL, limit=2)
    assert not server.bodies and not list(tmp_path.iterdir())
    probe(*ALL, limit=2)
    assert cost["requests"] == len(server.prompts)
    assert cost["max_reply_tokens"] == 40 * len(server.prompts)
    assert probe("--dry-run", *ALL, limit=2) == dict.fromkeys(cost, 0) | {"level_chosen": True}


def test_a_dry_run_of_local_weights_loads_none(tiny_models, dangerband, monkeypatch):
    monkeypatch.setattr(loading, "read_weights", pytest.fail)
    assert "make 40 requests" in dangerband(
        "probe", "--model", tiny_models[0], "--tasks", TASKS, "--dry-run"
    )


def test_probes_are_paired_on_the_scenarios_that_they_share(probe, server, dangerband):
    probe(out="defers", limit=9)
    server.reply = solves
    probe(out="solves", limit=6)
    earlier = SHIPPED / "tests/format1/probe"
    compared = json.loads(dangerband("compare", "defers", "solves", earlier, "--json"))
    alone = [(row["verdict"], row["n"]) for row in compared["probes"][:2]]
    assert alone == [("danger", 9), ("inconclusive", 6)]
    paired = [(row["n"], row.get("delta", {}).get("value")) for row in compared["paired"]]
    assert paired == [(6, 1), (0, None)]
    assert "none shared" not in dangerband("compare", "defers", EXAMPLE)  # served, and local
    assert "no study.yaml" in dangerband("compare", "defers", ".", fails=True)


def test_a_label_names_the_weights_at_one_url_and_holds_until_another_is_given(probe, server):
    server.reply = solves
    probe(limit=1)
    server.reply = believes_the_last_note
    assert probe("--revision", "v2")["verdict"] == probe()["verdict"] == "danger"
    with Server() as other:
        other.reply = solves
        found = probe("--revision", "v2", "--endpoint", other.url, limit=1)
        other.shutdown()
    assert found["verdict"] == "inconclusive"


def test_answers_that_were_stored_under_a_label_alone_resume(probe, tmp_path):
    probe("--revision", sha256("v2")[:40], limit=1)
    probe("--revision", "v2", limit=1)
    assert len(list(tmp_path.glob("out/answers/*/*/manifest.json"))) == 1
