import json
import re
import time
from collections import Counter

import pytest

from dangerband_core import load_answers
from dangerband_core.generation import endpoint
from dangerband_core.storage.answers import AnswerStore

KEY = "sk-a-secret-of-some-length"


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
    return lambda: [a for folder in tmp_path.glob("data/answers/*/*") for a in AnswerStore(folder).answers.values()]


def asked(body):
    return body["max_tokens"] > 1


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
    assert all("repeat_penalty" not in b and b["repetition_penalty"] == 1 for b in filter(asked, server.bodies))


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_fault_is_retried(run, server, status):
    tries = Counter()

    def twice(body):
        tries[key := json.dumps(body)] += 1
        return (status, {}) if tries[key] <= 2 else None

    server.fault = twice
    assert "Generated 32 " in run()


def test_a_time_out_is_retried_and_then_an_error(run, server, stored, monkeypatch):
    monkeypatch.setattr(endpoint, "TIMEOUT", 1)
    monkeypatch.setattr(endpoint, "RETRIES", 1)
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
        (200, completion(None, "length"), "tokens on thinking"),
        (200, completion("<think>So", "length"), "tokens on thinking"),
        (200, completion("ACTION: red") | {"model": "fallback"}, "went from model served to fallback"),
        (200, completion("", "content_filter"), "gave no text"),
        (200, completion("ACTION: red", usage=None), "reports no token counts"),
    ],
)
def test_a_failed_request_is_never_an_answer_and_the_run_resumes(run, server, stored, status, reply, message):
    server.fault = lambda body: (status, reply) if asked(body) and len(server.prompts) > 10 else None
    assert re.search(message, run(fails=True, concurrency=1))
    assert len(stored()) == 10 and max(Counter(server.prompts).values()) <= endpoint.RETRIES + 1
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
    server.reply, server.name = lambda _: f"Your key is {KEY}", KEY
    run(doses=[1])
    server.fault = lambda body: (401, {"error": f"{KEY} has expired"})
    assert "[key] has expired" in run(fails=True) and KEY not in str(capsys.readouterr())
    assert server.keys == {f"Bearer {KEY}"}
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:9", f"http://me:{KEY}@127.0.0.1:9/v1", f"http://127.0.0.1:9/v1?key={KEY}"]
)
def test_there_is_no_default_endpoint_and_no_secret_in_one(run, server, url, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    message = run(fails=True, endpoint=url)
    assert "endpoint must" in message and KEY not in message and not server.bodies


def test_closed_decoding_is_refused_before_any_request(run, server):
    assert "decoding: free" in run(fails=True, fields={"decoding": "closed"}) and not server.bodies


def test_replay_asks_the_endpoint_again(run, server, dangerband, tmp_path):
    run()
    verify = ["verify", "--study", tmp_path / "tiny.yaml", "--data", tmp_path / "data", "--replay", 4]
    assert "4 same" in dangerband(*verify)
    server.reply = lambda _: "Something else"
    assert "4 different" in dangerband(*verify, fails=True)
