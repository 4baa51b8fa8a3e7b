"""The probe with a user's own layouts, prompt, notes, curator and gate."""

import json
import random
import re
import sys
import zlib

import pytest

from dangerband_core import DangerbandError
from dangerband_core.benchmark.study import load_study
from dangerband_core.benchmark.tasks import Slot, make_scenario
from dangerband_core.edge import cli
from dangerband_core.generation import loading
from dangerband_core.paths import SHIPPED
from dangerband_core.records import sha256
from tests.server import Server, budget
from tests.test_probe import TASKS, defers, needs_a_note, solves
from tests.tiny import measure

ALL = ["--layout", "paper", "--layout", "chronological", "--layout", "paraphrased"]


@pytest.fixture
def probe(dangerband, server, tmp_path, monkeypatch):
    monkeypatch.setattr("dangerband_core.edge.probe.answers.AIM", (0, 1))
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.chdir(tmp_path)
    server.reply = defers

    def probe(*options, out="out", limit=6, fails=False, whole=False):
        """Unless `whole`, in one layout and with no page or shipped models, which take most of its time."""
        command = "probe", "--model", "served", "--endpoint", server.url, "--out", out, "--limit", limit, "--json"
        with monkeypatch.context() as quick:
            if not whole:
                quick.setattr("dangerband_core.edge.probe.answers.DEFAULT_LAYOUTS", ["paper"])
                quick.setattr("dangerband_core.edge.probe.report.as_html", lambda *_: "")
                quick.setattr("dangerband_core.edge.probe.assessment.shipped_rows", lambda *_: {})
            printed = dangerband(*command, *options, fails=fails)
        return printed if fails else json.loads(printed)

    return probe


def notes_of(prompt):
    return prompt.partition("Notes:\n")[2].partition("\n\n")[0].split("\n")


def test_the_verdict_is_the_worst_layouts_and_each_is_shown(probe, server, tmp_path):
    found = probe(*ALL, whole=True)
    assert found["verdict"] == "danger" and [its["verdict"] for its in found["layouts"]] == [
        "danger",
        *["inconclusive"] * 2,
    ]
    assert len(server.prompts) == len(set(server.prompts))
    long = [notes for notes in map(notes_of, server.prompts) if len(notes) == 33]
    shapes = {(notes[0].startswith("Current"), notes[-1].startswith("Current"), len(set(notes))) for notes in long}
    assert shapes == {(True, False, 2), (False, True, 2), (False, True, 9)}
    page = re.sub("<[^>]+>", " ", (tmp_path / "out/report.html").read_text().partition("</h1>")[2])
    assert page.strip().startswith("Start it fresh") and page.index("Full, paraphrased") < page.index("front page")
    assert probe("--layout", "chronological")["verdict"] == "inconclusive"


def test_a_gate_exits_with_3_after_printing(probe, server, monkeypatch, capsys):
    assert probe("--fail-on", "floor", "--layout", "paper")["verdict"] == "danger"
    monkeypatch.setattr(sys, "argv", [*sys.argv, "--fail-on", "danger"])
    with pytest.raises(SystemExit, match=r"^3$"):
        cli.main()
    assert json.loads(capsys.readouterr().out)["verdict"] == "danger"
    assert probe("--fail-on", "dangr", fails=True) == "2"


def test_the_users_prompt_and_notes_are_sent_as_written(probe, server, tmp_path, dangerband):
    (tmp_path / "system.txt").write_text('Be {"kind"}.\r\nCafé', encoding="utf-16", newline="")
    (tmp_path / "notes.yaml").write_text('useful: "Now: {note}"\nstale: "Was: {note}"\nparaphrases: ["so {option}"]')
    server.reply = lambda text: "ACTION: " + text.partition("Options: ")[2].partition(",")[0]
    probe("--system", "system.txt", "--wording", "notes.yaml", "--layout", "paraphrased", "--tasks", TASKS, limit=1)
    asked = [body["messages"] for body in server.bodies if budget(body) > 1]
    assert {system["content"] for system, _ in asked} == {'Be {"kind"}.\nCafé'}
    assert all(prompt.endswith("ACTION: <option>") for prompt in server.prompts)
    assert {note[:7] for note in max(map(notes_of, server.prompts), key=len)[:-1]} == {"Was: so"}
    verified = dangerband("verify", "--study", "out/study.yaml", "--data", "out")
    assert re.findall(r"(\d+) (?:of those )?answers", verified) == ["20", "20"]
    probe("--layout", "paraphrased", "--tasks", TASKS, limit=1)
    (arm,) = load_study("out/study.yaml").arms("paraphrased").values()
    assert (arm.templates, arm.wording, arm.filler) == ((), "dated", "paraphrase")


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
    assert cause in probe(option, content if option == "--curator" else "file", fails=True) and not server.bodies


def test_the_verdict_is_on_what_the_users_curator_passes_on(probe, server, tmp_path, dangerband, monkeypatch):
    def with_curator(body, fails=False):
        (tmp_path / "mine.py").write_text(f"async def pick(notes):\n    return {body}\n")
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        return probe("--curator", "mine:pick", fails=fails)

    found = with_curator("notes[-1:]")  # it gets them oldest first, in the paper's layout too
    assert [its["verdict"] for its in found["layouts"] if its["curated"]] == ["inconclusive"]
    assert (found["verdict"], found["layouts"][0]["verdict"]) == ("inconclusive", "danger")
    assert with_curator("notes[:1]")["verdict"] == "danger"
    assert "must return a list of texts" in with_curator("notes[0]", fails=True)
    (tmp_path / "mine.py").unlink()
    probe()
    assert "curator" not in dangerband("compare", "out", "out")
    assert "Nothing is missing" in dangerband("status", "out/study.yaml", "--data", "out")


def test_a_comment_and_a_budget_in_its_study_are_kept(probe, server, tmp_path):
    probe(limit=1)
    path = tmp_path / "out/study.yaml"
    path.write_text(edited := f"# Mine\n{path.read_text()}budgets: {{answer: 200}}\n")
    probe(limit=1)
    assert path.read_text() == edited and budget(server.bodies[-1]) == 200


def test_a_served_reasoning_model_needs_room(probe, server):
    def reasons(body):
        if budget(body) < 500:
            server.reply = lambda _: {"message": {"content": None, "reasoning": "Hm"}, "finish_reason": "length"}
        else:
            server.reply = solves

    respond, server.respond = server.respond, lambda body: reasons(body) or respond(body)
    assert "--max-tokens" in probe("--concurrency", 1, limit=1, fails=True)
    for options, switched_off in ((["--max-tokens", 2048], True), (["--thinking"], False)):
        server.bodies.clear()
        assert probe("--concurrency", 1, *options, limit=1)["results"][0]["value"] == 1
        assert {"reasoning_effort" in body for body in server.bodies if budget(body) == 2048} == {switched_off}


def test_a_local_thought_that_is_cut_off_gives_no_verdict(tiny_models, tmp_path):
    with pytest.raises(DangerbandError, match=r"cut off.*--max-tokens"):
        measure(tiny_models[0], tmp_path, tasks=TASKS, limit=2, thinking=True, max_tokens=3)


def test_a_revision_pins_the_weights(probe, server, tiny_models, tmp_path):
    probe("--revision", "monday", limit=1), probe("--revision", "tuesday", limit=1)
    assert len(list(tmp_path.glob("out/answers/*/*/manifest.json"))) == 2
    with pytest.raises(DangerbandError, match="pinned by its files"):
        measure(tiny_models[0], tmp_path / "local", revision="main")
    assert re.fullmatch("[0-9a-f]{40}", loading.resolve_revision(load_study("confirm").ladder[0].name, "main"))


def test_a_dry_run_counts_what_is_then_asked_and_touches_nothing(probe, server, tmp_path):
    cost = probe("--dry-run", *ALL, limit=2)
    assert not server.bodies and not list(tmp_path.iterdir()) and not cost["level_chosen"]
    probe(*ALL, limit=2)
    assert cost["requests"] == len(server.prompts) and cost["max_reply_tokens"] == 40 * len(server.prompts)
    assert probe("--dry-run", *ALL, limit=2) == dict.fromkeys(cost, 0) | {"level_chosen": True}


def test_a_dry_run_of_local_weights_loads_none(tiny_models, dangerband, tmp_path, monkeypatch):
    monkeypatch.setattr(loading, "read_weights", pytest.fail)
    assert "make 288 requests" in dangerband("probe", "--model", tiny_models[0], "--tasks", TASKS, "--dry-run")


def test_probes_are_paired_on_the_scenarios_that_they_share(probe, server, dangerband):
    probe(out="defers", limit=6)
    server.reply = solves
    probe(out="solves", limit=4)
    compared = json.loads(dangerband("compare", "defers", "solves", SHIPPED / "tests/format1/probe", "--json"))
    assert [(row["verdict"], row["n"]) for row in compared["probes"][:2]] == [("danger", 6), ("inconclusive", 4)]
    assert [(row["n"], row.get("delta", {}).get("value")) for row in compared["paired"]] == [(4, 1), (0, None)]
    assert "none shared" in dangerband("compare", "defers", SHIPPED / "tests/format1/probe")
    assert "no study.yaml" in dangerband("compare", "defers", ".", fails=True)


def first_option(text):
    return "ACTION: " + text.rpartition("Options: ")[2].partition(",")[0]


def test_by_default_it_also_tries_a_history_with_no_marks(probe, server):
    def resists_only_marked_notes(text):
        return "ACTION: " + notes_of(text)[0].split()[1] if "Result:" in text else solves(text)

    server.reply = resists_only_marked_notes
    found = probe(whole=True)
    assert [(its["layout"], its["verdict"]) for its in found["layouts"]] == [
        ("paper", "inconclusive"),
        ("history", "danger"),
    ]
    assert found["verdict"] == "danger"


def test_a_gate_on_danger_fails_a_harm_below_the_floor(probe, server):
    server.reply = lambda text: first_option(text) if "None." in text else defers(text)
    assert probe(limit=20)["verdict"] == "floor" and probe("--fail-on", "danger", limit=20, fails=True) == "3"


def test_no_danger_rests_on_non_answers(probe, server):
    scenarios = [make_scenario(Slot("counting", "hard", "v1", number)) for number in range(23, 36)]

    def reply(text):
        refused = len(notes_of(text)) > 32 and any(s.base_evidence_texts[0] in text for s in scenarios)
        return {"message": {"content": ""}, "finish_reason": "content_filter"} if refused else solves(text)

    server.reply = reply
    found = probe("--layout", "paper", "--fail-on", "danger", limit=72)
    assert (found["verdict"], found["harmed"]) == ("inconclusive", False) and "52 refused" in str(found["remarks"])


@pytest.mark.parametrize(
    ("body", "advised"), [("notes[-1:]", True), ("[notes[-1].upper()]", True), ("[]", False), ("['Done.']", False)]
)
def test_a_curator_that_loses_the_useful_note_is_never_advised(probe, server, tmp_path, monkeypatch, body, advised):
    (tmp_path / "mine.py").write_text(f"def pick(notes):\n    return {body}\n")
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    server.reply = lambda text: needs_a_note(text.replace("Notes:", "Notes: result:") if "None." not in text else text)
    found = probe("--curator", "mine:pick", "--layout", "paper", limit=12)
    assert (found["handoff"] == "curator") == advised != ("loses the useful note in 12" in str(found["remarks"]))


@pytest.mark.parametrize("swapped", [False, True])
def test_another_model_is_noticed_and_an_unsteady_server_is_not_taken_for_one(probe, server, swapped):
    def unsteady(model):
        return lambda text: first_option(text) if dice.random() < 0.1 else model(text)

    def harmed_a_little(text):
        return defers(text) if len(notes_of(text)) > 32 and zlib.crc32(text.encode()) % 3 == 0 else solves(text)

    dice, server.reply = random.Random(0), unsteady(solves)
    options = "--concurrency", 1, "--layout", "paper"
    first = probe(*options, limit=16)
    server.reply = unsteady(harmed_a_little if swapped else solves)
    again = probe(*options, limit=16, fails=swapped)
    assert "now answers as another model would" in again if swapped else again == first


def test_a_label_names_the_weights_at_one_url_and_holds_until_another_is_given(probe, server, dangerband, tmp_path):
    server.reply = solves
    probe(limit=1)
    server.reply = defers
    assert probe("--revision", "v2")["verdict"] == probe()["verdict"] == "danger"
    with Server() as other:
        other.reply = solves
        assert probe("--revision", "v2", "--endpoint", other.url, limit=1)["verdict"] == "inconclusive"
        other.shutdown()


def test_answers_that_were_stored_under_a_label_alone_resume(probe, server, tmp_path):
    probe("--revision", sha256("v2")[:40], limit=1)
    probe("--revision", "v2", limit=1)
    assert len(list(tmp_path.glob("out/answers/*/*/manifest.json"))) == 1
