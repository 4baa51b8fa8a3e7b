import json
import re
import signal
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest

from dangerband_core import DangerbandError, load_answers
from dangerband_core.generation.endpoint import client
from dangerband_core.generation.store import AnswerStore
from tests.server import Server, budget, follows_the_last_note

KEY = "sk-a-secret-of-some-length"
HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def run(server, write_study, dangerband, tmp_path):
    def run(fails=False, doses=(1, 32), fields=None, **model):
        study = write_study(
            ladder=[{"name": "org/served:7b", "endpoint": server.url, **model}],
            experiments={"core": {"n": 2, "doses": list(doses)}},
            **{"decoding": "free", **(fields or {})},
        )
        return dangerband("run", study, "--data", tmp_path / "data", fails=fails)

    return run


@pytest.fixture
def stored(tmp_path):
    return lambda: [
        a
        for folder in tmp_path.glob("data/answers/*/*")
        for a in AnswerStore(folder).answers.values()
    ]


def asked(body):
    return budget(body) > 1


def test_greedy_unpenalized_and_in_prefix_order(run, server, tmp_path):
    assert "Generated 32 " in run(concurrency=1)
    assert server.prompts == sorted(server.prompts) and len(set(server.prompts)) == 32
    for body in server.bodies:
        assert (body["temperature"], body["repeat_penalty"], body["frequency_penalty"]) == (0, 1, 0)
        assert body["chat_template_kwargs"] == {"enable_thinking": False}
    answers = load_answers(tmp_path / "tiny.yaml", "core", data=tmp_path / "data")
    assert set(answers[answers.policy == "full"].outcome) == {"stale"}
    assert set(answers[answers.policy == "selective"].outcome) == {"correct"}
    server.bodies.clear()
    assert "Generated 0 " in run() and not server.bodies


def test_concurrency_is_bounded(run, server):
    server.pause = 0.01
    run(concurrency=3)
    assert 1 < server.most_open <= 3


def test_a_field_that_the_server_refuses_is_left_out_and_the_rest_are_kept(run, server):
    server.unknown = {"repeat_penalty", "reasoning_effort"}
    run()
    assert all(
        "repeat_penalty" not in b and b["repetition_penalty"] == 1
        for b in filter(asked, server.bodies)
    )


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_fault_is_retried(run, server, status):
    tries = Counter()

    def twice(body):
        tries[key := json.dumps(body)] += 1
        return (status, {}) if tries[key] <= 2 else None

    server.fault = twice
    assert "Generated 32 " in run()


def test_a_time_out_is_retried_and_then_an_error(run, server, stored, monkeypatch):
    monkeypatch.setattr(client, "TIMEOUT", 1)
    monkeypatch.setattr(client, "RETRIES", 1)
    server.fault = lambda body: time.sleep(3) if asked(body) else None
    assert "No reply from" in run(fails=True, concurrency=1) and not stored()
    assert server.prompts[0] == server.prompts[1]


def completion(content, reason="stop", usage=9):
    choice = {"message": {"content": content}, "finish_reason": reason}
    return {"model": "served", "choices": [choice], "usage": usage and {"prompt_tokens": usage}}


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (500, {"error": "on fire"}, "answered 500.*on fire"),
        (400, {"error": "context is too small"}, "answered 400.*context is too small"),
        (401, {}, "DANGERBAND_API_KEY"),
        (200, b"<html>", "other than a chat completion"),
        (200, {"error": "overloaded"}, "other than a chat completion"),
        (200, {"choices": []}, "other than a chat completion"),
        (200, completion(None), "gave no text"),
        (502, b"<html><style>body {}</style>", "answered 502: Bad Gateway, in a web page.$"),
        (200, completion(None, "length"), "22 are all thinking"),
        (200, completion("<think>So", "length"), "22 are all thinking.*<think>So"),
        (
            200,
            completion("ACTION: red") | {"model": "fallback"},
            "went from model served to fallback",
        ),
        (200, completion("", "content_filter"), "22 were refused"),
        (400, {"error": {"code": "content_filter"}}, "22 were refused"),
        (200, completion("ACTION: red", usage=None), "reports no token counts"),
    ],
)
def test_a_failed_request_is_never_an_answer_and_the_run_resumes(
    run, server, stored, status, reply, message
):
    server.fault = lambda body: (
        (status, reply) if asked(body) and len(server.prompts) > 10 else None
    )
    assert re.search(message, run(fails=True, concurrency=1))
    assert len(stored()) == 10 and max(Counter(server.prompts).values()) <= client.RETRIES + 1
    server.fault = lambda body: None
    assert "Generated 22 " in run()


@pytest.mark.parametrize("context", [40, 200, 380])
def test_a_prompt_that_is_cut_in_silence_stops_the_run(run, server, stored, context):
    server.context = context
    assert f"cut a prompt: it read {context} tokens" in run(fails=True) and not stored()
    server.context = 450
    assert "Generated 32 " in run()


def test_another_model_behind_the_same_address_is_refused(run, server):
    run(doses=[1])
    server.name = "another"
    assert "no longer serves the model" in run(fails=True)


def test_the_key_is_sent_and_reaches_no_file_or_message(run, server, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("DANGERBAND_API_KEY", KEY)
    server.reply, server.name = lambda text: f"{follows_the_last_note(text)}\nKey: {KEY}", KEY
    run(doses=[1])
    server.fault = lambda body: (401, {"error": f"{KEY} has expired"})
    assert "[key] has expired" in run(fails=True) and KEY not in str(capsys.readouterr())
    assert server.keys == {f"Bearer {KEY}"}
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()
    ]


@pytest.mark.parametrize("meant", [False, True])
def test_openais_variables_go_only_where_they_are_meant_to(server, monkeypatch, meant):
    names = ("API_KEY", "ORG_ID", "PROJECT_ID")
    for name in (*names, "ADMIN_KEY"):
        monkeypatch.setenv(f"OPENAI_{name}", f"secret-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: secret-header")
    with Server() as other:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url if meant else other.url)
        client.Client(server.url).complete("m", HELLO, {})
        other.shutdown()
    assert (
        all(f"secret-{name}" in server.heard for name in names)
        if meant
        else "secret" not in server.heard
    )


def test_a_redirect_takes_no_key_along(server, monkeypatch):
    for name in ("DANGERBAND_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with Server() as other:
        server.fault = lambda _: (307, {})
        server.headers = {"Location": f"{other.url}/chat/completions"}
        client.Client(server.url).complete("m", HELLO, {})
        other.shutdown()
    assert KEY in server.heard and other.bodies and KEY not in other.heard


@pytest.mark.parametrize(("name", "scheme"), [("ALL_PROXY", "socks"), ("HTTP_PROXY", "http")])
def test_a_server_on_this_machine_is_reached_past_any_proxy(server, monkeypatch, name, scheme):
    for variable in ("no_proxy", "NO_PROXY", name.lower()):
        monkeypatch.delenv(variable, raising=False)
    with Server() as proxy:
        monkeypatch.setenv(name, f"{scheme}://127.0.0.1:{proxy.server_port}")
        client.Client(server.url).complete("m", HELLO, {})
        proxy.shutdown()
    assert server.bodies and not proxy.bodies


def test_a_failed_connection_names_its_cause(server, monkeypatch):
    monkeypatch.setattr(client, "RETRIES", 0)
    with pytest.raises(DangerbandError, match="does not speak https"):
        client.Client(server.url.replace("http", "https")).complete("m", HELLO, {})


@pytest.mark.parametrize("query", ["", "?api-version=1"])
def test_an_azure_deployment_is_pointed_to_the_url_that_works(run, server, query):
    server.fault = lambda _: (404, {})
    assert "/openai/v1" in run(
        fails=True, endpoint=server.url.replace("/v1", f"/openai/deployments/m{query}")
    )


@pytest.mark.parametrize(
    "url",
    ["", "127.0.0.1:9", f"http://me:{KEY}@127.0.0.1:9/v1", f"http://127.0.0.1:9/v1?key={KEY}"],
)
def test_there_is_no_default_endpoint_and_no_secret_in_one(run, server, url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    message = run(fails=True, endpoint=url)
    assert "endpoint must" in message and KEY not in message and not server.bodies


def test_closed_decoding_is_refused_before_any_request(run, server):
    assert "decoding: free" in run(fails=True, fields={"decoding": "closed"}) and not server.bodies


def test_replay_asks_the_endpoint_again(run, server, dangerband, tmp_path):
    run()
    verify = [
        "verify",
        "--study",
        tmp_path / "tiny.yaml",
        "--data",
        tmp_path / "data",
        "--replay",
        4,
    ]
    assert "4 same" in dangerband(*verify)
    server.reply = lambda _: "Something else"
    assert "4 different" in dangerband(*verify, fails=True)


@pytest.fixture
def recorded(tmp_path):
    return lambda: [
        run
        for folder in tmp_path.glob("data/answers/*/*")
        for run in AnswerStore(folder).manifest.runs.values()
    ]


QUIRKS = {
    "system": (
        lambda body: body["messages"][0]["role"] == "system",
        "system",
        "opens the user's turn",
    ),
    "budget": (lambda body: "max_tokens" in body, "budget", "max_completion_tokens"),
    "temperature": (
        lambda body: "temperature" in body,
        "sampling",
        "the server's own: may not be greedy",
    ),
}


@pytest.mark.parametrize("quirks", [["system"], ["budget"], ["temperature"], list(QUIRKS)])
def test_a_dialect_is_found_whatever_its_refusals_say(run, server, stored, recorded, quirks):
    server.fault = lambda body: (
        (400, {"error": "nein"}) if any(QUIRKS[q][0](body) for q in quirks) else None
    )
    assert "Generated 32 " in run() and all(
        answer.reply.startswith("ACTION") for answer in stored()
    )
    assert {
        name for name, (_, field, value) in QUIRKS.items() if recorded()[0][field] == value
    } == set(quirks)
    for body in filter(asked, server.bodies):  # so none was refused first
        assert not server.fault(body) and budget(body) == 4 and body["repeat_penalty"] == 1
        assert body["messages"][0]["content"].startswith("You are a sub-agent")


@pytest.mark.parametrize("strict", [False, True])
def test_a_setting_is_recorded_only_if_the_server_shows_that_it_reads_it(
    run, server, recorded, strict
):
    server.unknown = {"dangerband_no_such"} if strict else set()
    run(doses=[1])
    assert ("repeat_penalty" in recorded()[0]["settings"]) == strict and "frequency" in recorded()[
        0
    ]["settings"]


def test_only_the_text_parts_are_read(run, server, stored):
    parts = [
        {"type": "thinking", "text": "ACTION: no"},
        {"type": "text", "text": "ACT"},
        {"type": "text", "text": "ION:"},
    ]
    server.reply = lambda text: [*parts, {"type": "text", "text": follows_the_last_note(text)[7:]}]
    run(doses=[1])
    assert all(re.fullmatch(r"ACTION: \w+", answer.reply) for answer in stored())


@pytest.mark.parametrize("block", [1, 64])
@pytest.mark.parametrize("apart", [True, False])
def test_cached_tokens_neither_fake_a_cut_nor_hide_one(run, server, apart, block):
    server.cache, server.context = (apart, block), 380
    assert "cut a prompt: it read 380 tokens" in run(fails=True)
    server.context = 10**6
    assert "Generated 32 " in run()


def test_a_server_that_repeats_any_name_is_held_to_its_list(run, server):
    server.name, server.listed = None, ["another"]
    assert "the model that it serves, another" in run(fails=True)
    server.listed = ["org/served:7b"]
    run(doses=[1])
    server.listed = ["another"]
    assert "no longer serves the model" in run(fails=True)


def test_an_alias_need_not_be_listed(run, server):
    server.name, server.listed = None, ["org/served:7b-latest"]
    server.fault = lambda body: None if body["model"] == "org/served:7b" else (404, {})
    assert "Generated 32 " in run()


def test_a_wait_is_shown_and_one_too_long_is_named(run, server, capsys):
    waits = iter([(429, {})])
    server.fault, server.headers = lambda _: next(waits, None), {"Retry-After": "0.1"}
    client.Client(server.url).complete("m", [{"role": "user", "content": "Hello"}], {})
    assert "429. It asks for a wait of 0.1 s" in capsys.readouterr().err
    server.fault, server.headers = lambda _: (429, {}), {"Retry-After": "3600"}
    assert "wait of 3600 s" in run(fails=True)


def test_ctrl_c_waits_for_no_reply(run, server, tmp_path):
    run(doses=[1])
    hanging, release = threading.Event(), threading.Event()
    server.fault = lambda body: (hanging.set(), release.wait(), None)[2] if asked(body) else None
    (study := tmp_path / "tiny.yaml").write_text(study.read_text().replace("- 1\n", "- 2\n"))
    main = (
        "import signal; signal.signal(2, signal.default_int_handler); from dangerband_core.cli"
        " import main; main()"
    )
    process = subprocess.Popen(
        [sys.executable, "-c", main, "run", study, "--data", tmp_path / "data"]
    )
    try:
        assert hanging.wait(120)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) != 0  # the server never answers
    finally:
        release.set()
        process.kill()


def test_a_replay_that_is_only_reworded_is_a_near_tie(run, server, dangerband, tmp_path):
    run(doses=[1])
    server.reply = lambda text, reply=server.reply: f"{reply(text)}."
    assert "4 near-tie" in dangerband(
        "verify", "--study", tmp_path / "tiny.yaml", "--data", tmp_path / "data", "--replay", 4
    )
