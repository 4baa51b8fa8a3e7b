"""Curators inside the real frameworks, and the experiment that measures those."""

import asyncio
import json
import re
import subprocess
import sys
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import get_args

import pytest
from agents import Agent, HandoffInputData, Runner, function_tool, handoff
from agents.testing import ScriptedModel, assistant_message, function_call
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain.agents import create_agent
from langchain.agents.middleware import PIIMiddleware, before_model
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage, ToolMessage
from langgraph_supervisor import create_supervisor

from dangerband_core import (
    DangerbandError,
    drop_duplicates,
    handoffs,
    keep_first,
    keep_last,
    pick_note,
)
from dangerband_core.benchmark.conditions import Route, Script, script
from dangerband_core.benchmark.study import load_study
from dangerband_core.generation.chain import received
from dangerband_core.generation.local import loading
from dangerband_core.generation.plan import answered, trials
from dangerband_core.generation.requests import Identity
from dangerband_core.generation.study_data import StudyData
from dangerband_core.handoffs.editing import OMITTED, curate_now
from dangerband_core.paths import SHIPPED
from dangerband_core.tools.recorder import NO_TRACING, agents_sdk, deliver, langgraph


def parent(conclusion):
    return Script(
        instructions="I", opening="E", stale=("S", "S"), update="U", conclusion=conclusion, task="W"
    )


def letters(contents):
    return "".join(
        "-" if text == OMITTED else text if len(text) == 1 else "T" for text in contents if text
    )


@pytest.mark.parametrize(
    ("route", "restated", "unstated"),
    [
        ("default", "IESSUCT", "IESSUT"),
        ("remove_all_tools", "IESSC", "IESS"),
        ("no_handoff_messages", "IESSU", "IESSU"),
        ("trim_last", "IUCT", "IUT"),
        ("task_alone", "IW", "IW"),
        ("curator", "IEUC", "IEU"),
        ("filter", "IE-SUCT", "IE-SUT"),
    ],
)
def test_what_each_route_delivers(route, restated, unstated):
    assert [letters(m.content for m in deliver(route, parent(c)).messages) for c in ("C", "")] == [
        restated,
        unstated,
    ]


async def summarize(notes):
    return [notes[-1].lower()]


async def ask(prompt):
    return "C"


@pytest.mark.parametrize(
    ("curator", "conclusion", "expected"),
    [
        (list, "C", "IESSUCT"),
        (keep_last, "C", "IE--UCT"),
        (keep_last, "", "IE-SUT"),
        (keep_first, "C", "IE-SU-T"),
        (drop_duplicates, "C", "IE-SUCT"),
        (lambda notes: [], "C", "IE--U-T"),
        (summarize, "C", "IE--UcT"),
        (partial(pick_note, ask=lambda prompt: "C"), "C", "IE--UCT"),
        (partial(pick_note, ask=ask), "C", "IE--UCT"),
    ],
)
def test_a_curator_gives_the_same_history_in_both_frameworks(curator, conclusion, expected):
    for heard in (
        asyncio.run(agents_sdk.delegate(parent(conclusion), handoffs.input_filter(curator))),
        langgraph.delegate(parent(conclusion), [handoffs.middleware(curator)]),
    ):
        assert letters(message.get("content") for message in heard) == expected


TEXTS = st.sampled_from(["Birch", "Cedar", "Bring keys."])
TURNS = st.lists(
    st.tuples(st.sampled_from(["user", "said", "blocks", "call", "result", "thought"]), TEXTS),
    max_size=12,
)
CURATORS = st.sampled_from(
    [list, drop_duplicates, keep_first, keep_last, summarize, lambda notes: []]
)


def in_langchain(kind, text):
    blocks = [
        {"type": "thinking", "thinking": text},
        {"type": "text", "text": text, "extras": {"signature": "s"}},
    ]
    call = {"name": "transfer_to_Porter", "args": {"to": text}, "id": "always the same"}
    return {
        "user": HumanMessage([{"type": "tool_result", "tool_use_id": "u", "content": text}]),
        "said": AIMessage(text, id="i", name="lead", additional_kwargs={"reasoning_content": text}),
        "blocks": AIMessage([*blocks, {"type": "tool_use", "id": "u", "name": "f", "input": {}}]),
        "call": AIMessage("", tool_calls=[call]),
        "result": ToolMessage(text, tool_call_id=call["id"]),
        "thought": AIMessage(blocks[:1]),
    }[kind]


def in_the_sdk(kind, text):
    return {
        "user": {"role": "user", "content": text},
        "said": {"role": "assistant", "content": text},
        "blocks": {
            **assistant_message(text).model_dump(),
            "id": "m",
            "provider_data": {"signature": "s"},
        },
        "call": {
            "type": "function_call",
            "call_id": "c",
            "name": "pay",
            "arguments": json.dumps(text),
        },
        "result": {"type": "function_call_output", "call_id": "c", "output": text},
        "thought": {
            "type": "reasoning",
            "id": "r",
            "summary": [{"type": "summary_text", "text": text}],
        },
    }[kind]


def through_langchain(items, curator):
    return [message.model_dump() for message in handoffs.message_filter(curator).invoke(items)]


def through_the_sdk(items, curator):
    return list(
        asyncio.run(
            handoffs.input_filter(curator)(HandoffInputData(tuple(items), (), ()))
        ).input_history
    )


@pytest.mark.parametrize(
    ("make", "through"), [(in_langchain, through_langchain), (in_the_sdk, through_the_sdk)]
)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(TURNS, CURATORS)
def test_a_filter_changes_nothing_but_assistants_texts(make, through, turns, curator):
    items = [make(*turn) for turn in turns]
    before = deepcopy([item if isinstance(item, dict) else item.model_dump() for item in items])
    assert through(items, list) == before
    notes, texts = [text for kind, text in turns if kind in ("said", "blocks")], []
    for (kind, text), given_, after in zip(
        turns, before, deepcopy(through(items, curator)), strict=True
    ):
        if kind in ("said", "blocks"):
            holder, field = (
                (after, "content")
                if kind == "said"
                else (next(b for b in after["content"] if "text" in b), "text")
            )
            texts.append(holder[field])
            holder[field] = text
        assert after == given_
    assert all(texts) and [text for text in texts if text != OMITTED] == curate_now(curator, notes)
    assert through(items, list) == before  # what it was given is as it was


def test_by_default_a_text_goes_only_if_it_is_said_again_later():
    said = ["Bring keys.", "Birch", "Cedar", "Birch", "Handing this over now."]
    kept = handoffs.message_filter().invoke([("assistant", text) for text in said])
    assert [message.text for message in kept] == [said[0], OMITTED, *said[2:]]


@pytest.mark.parametrize("order", [1, -1])
def test_what_other_middleware_redacts_or_removes_stays_so(order):
    @before_model
    def forget(state, runtime):
        return {"messages": [RemoveMessage(state["messages"][1].id)]}

    listener = langgraph._Scripted(responses=[AIMessage("Done.")])
    chain = [PIIMiddleware("email"), forget]
    agent = create_agent(listener, middleware=[*chain, handoffs.middleware(list)][::order])
    agent.invoke({"messages": [("user", "E"), ("assistant", "S"), ("user", "nobody@example.org")]})
    assert [message.text for message in listener.heard[0]] == ["E", "[REDACTED_EMAIL]"]


def calling(name, text="", **args):
    return AIMessage(text, tool_calls=[{"name": name, "args": args, "id": name}])


def test_a_workers_finding_outlives_the_supervisors_boilerplate_and_the_childs_own_steps():
    def transfer_to_savings():
        """An ordinary tool, whatever its name."""
        return "R"

    listener = langgraph._Scripted(
        responses=[calling("transfer_to_savings", "O"), AIMessage("Done.")]
    )
    finder = create_agent(langgraph._Scripted(responses=[AIMessage("F")]), name="finder")
    child = create_agent(
        listener, [transfer_to_savings], middleware=[handoffs.middleware(keep_last)], name="child"
    )
    steps = [calling("transfer_to_finder", "S"), calling("transfer_to_child"), AIMessage("Done.")]
    graph = create_supervisor([finder, child], model=langgraph._Scripted(responses=steps)).compile()
    assert set(graph.invoke({"messages": [("user", "E")]})) == {"messages"}
    heard = [
        letters(message.text for message in heard).replace("T", "") for heard in listener.heard
    ]
    assert heard == ["E-F", "E-FOR"]


@pytest.mark.parametrize("nested", [False, True])
def test_the_task_and_a_brief_reach_the_child_of_a_second_hand_off(nested):
    @dataclass
    class Brief:
        brief: str

    child = Agent("child", model=(listener := ScriptedModel([[assistant_message("Done.")]])))
    onward = handoff(
        child,
        input_filter=handoffs.input_filter(keep_last),
        input_type=Brief,
        on_handoff=lambda _, __: 0,
    )
    steps = [
        [function_call("transfer_to_savings", {}, call_id="a")],
        [
            assistant_message("CONCLUSION"),
            function_call("transfer_to_child", {"brief": "BRIEF"}, call_id="b"),
        ],
    ]
    savings = function_tool(lambda: "MOVED", name_override="transfer_to_savings")
    middle = Agent("middle", model=ScriptedModel(steps), tools=[savings], handoffs=[onward])
    first = ScriptedModel([[function_call("transfer_to_middle", {}, call_id="c")]])
    top = Agent("top", model=first, handoffs=[handoff(middle, nest_handoff_history=nested)])
    asyncio.run(Runner.run(top, "TASK"))
    assert all(
        word in str(listener.first_call.input) for word in ("TASK", "MOVED", "CONCLUSION", "BRIEF")
    )


@pytest.mark.parametrize("nested", [False, True])
def test_the_filter_leaves_the_nesting_of_a_history_as_it_was_set(nested):
    child = Agent("child", model=(listener := ScriptedModel([[assistant_message("Done.")]])))
    onward = handoff(child, input_filter=handoffs.input_filter(), nest_handoff_history=nested)
    steps = [[function_call("transfer_to_child", {}, call_id="a")]]
    history = [{"role": "user", "content": "TASK"}, *[{"role": "assistant", "content": "OLD"}] * 3]
    asyncio.run(Runner.run(Agent("parent", model=ScriptedModel(steps), handoffs=[onward]), history))
    heard = str(listener.first_call.input)
    assert heard.count("OLD") == 1 and ("CONVERSATION HISTORY" in heard) == nested


def test_no_edited_message_still_points_to_the_servers_own_history():
    said = [AIMessage("OLD", response_metadata={"id": f"resp_{i}"}) for i in range(2)]
    filtered = handoffs.message_filter().invoke([HumanMessage("TASK"), *said])
    assert [message.response_metadata for message in filtered] == [{}] * 3


def test_a_conversation_that_the_server_keeps_is_an_error():
    class Remembering(langgraph._Scripted):
        model_kwargs: dict = {"previous_response_id": "resp_1"}

    model = Remembering(responses=[AIMessage("Done.")])
    with pytest.raises(DangerbandError, match="The server keeps this conversation"):
        create_agent(model, middleware=[handoffs.middleware()]).invoke({"messages": ["TASK"]})


def test_the_middleware_works_in_an_async_agent():
    listener = langgraph._Scripted(responses=[AIMessage("Done.")])
    agent = create_agent(listener, middleware=[handoffs.middleware(summarize)])
    asyncio.run(
        agent.ainvoke({"messages": [("user", "E"), ("assistant", "S"), ("assistant", "C")]})
    )
    assert letters(message.text for message in listener.heard[0]) == "E-c"


def test_a_bare_curator_does_not_pass_on_the_wrong_message_in_silence():
    with pytest.raises(DangerbandError, match=r"dangerband_core\.handoffs"):
        keep_last([HumanMessage("E"), AIMessage("S")])
    with pytest.raises(DangerbandError, match=r"dangerband_core\.handoffs"):
        asyncio.run(agents_sdk.delegate(parent("C"), keep_last))


def test_tracing_is_off_whatever_was_inherited_and_the_core_imports_no_framework():
    code = f"""
import os, socket, sys
for name, value in {NO_TRACING}.items():
    os.environ[name] = "true" if value == "false" else "0"
reached = []
socket.getaddrinfo = socket.socket.connect = lambda *where, **_: reached.append(where) or 1 / 0
import dangerband_core.tools.commands, dangerband_core.tools.probe.commands
import dangerband_core.handoffs, dangerband_core.notebook
assert not [name for name in sys.modules if name.startswith(("agents", "lang"))]
from dangerband_core.tools.recorder import Script
from dangerband_core.tools.recorder import deliver
for route in ("default", "trim_last"):
    deliver(route, Script(**{parent("C").as_json()}))
import agents, langsmith.utils
assert not reached and not langsmith.utils.tracing_is_enabled()
assert agents.trace("any").export() is None
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_arms_that_deliver_the_same_share_their_answers(
    write_study, tiny_models, dangerband, tmp_path, tokenizer, monkeypatch
):
    grid = {"route": list(get_args(Route)), "conclusion": ["restated", "unstated"]}
    experiment = {"n": 1, "doses": [2], "tasks": ["counting"], "vary": grid}
    study = write_study(ladder=tiny_models[:1], form="cloze", experiments={"handoff": experiment})
    # Two baselines, and eleven conversations.
    assert "Generated 15 " in dangerband("run", study, "--data", tmp_path)
    monkeypatch.setattr("dangerband_core.tools.recorder.deliver", pytest.fail)
    study = write_study(form="cloze", experiments={"handoff": experiment})
    assert "Generated 15 " in dangerband("run", study, "--data", tmp_path)
    rows = dangerband(
        "export", "--study", study, "--experiment", "handoff", "--data", tmp_path, "--prompts"
    )
    prompts = [
        row["prompt"]
        for row in map(json.loads, rows.splitlines())
        if row["arm"] == "default/restated"
    ]
    assert prompts[2].count("<|tool|>") == 2 and prompts[2].count("<|assistant|>") == 5
    assert "4 same" in dangerband("verify", "--study", study, "--data", tmp_path, "--replay", 4)


def test_the_shipped_prompts_are_what_the_frameworks_and_the_chat_templates_give():
    study_data = StudyData(study := load_study("confirm"), SHIPPED / "frozen_data")
    for trial in (
        *trials(study_data, "handoff", lambda arm: 1),
        *trials(study_data, "handoff_filter", lambda arm: 1),
    ):
        if trial.condition.policy == "full" and trial.model == study.rungs[1]:
            again = deliver(
                trial.condition.route,
                script(trial.scenario, trial.condition, trial.way, study.phrasing),
            )
            assert again.messages == received(study_data, trial).messages
    tokenizer = loading.load_tokenizer(
        Identity(model=study.ladder[0].name, revision=study.ladder[0].revision, dtype="")
    )
    wanted = [
        t
        for name in ("handoff", "handoff_filter")
        for t in trials(study_data, name, lambda _: 3)
        if t.condition.dose
    ]
    found = list(answered(study_data, [trial for trial in wanted if trial.model == study.rungs[1]]))
    assert len(found) == 14 * 3
    for trial, (exchange,) in found:
        messages = [message.model_dump() for message in received(study_data, trial).messages]
        rendered = tokenizer.apply_chat_template(
            messages, tokenize=False, add_generation_prompt=True
        )
        assert exchange.request.prompt == rendered + trial.scenario.answer_stem


def test_the_manuals_filters_work_as_printed():
    curator, sdk, chain = re.findall(
        r"```python\n(.*?)```", (SHIPPED / "docs/deploying.md").read_text(), re.DOTALL
    )
    exec(curator, names := {})
    assert names["current"](["the room is Birch", "bring keys", "the room is Cedar"]) == [
        "bring keys",
        "the room is Cedar",
    ]
    history = [
        {"role": "user" if text == "E" else "assistant", "content": text} for text in "EFSSC"
    ]

    listener = ScriptedModel([[assistant_message("Done.")]])
    names = {
        "worker_model": listener,
        "parent_model": ScriptedModel([[function_call("transfer_to_worker", {}, call_id="t")]]),
    }
    exec(sdk, names)
    asyncio.run(Runner.run(names["parent"], history))
    assert letters(item.get("content") for item in listener.first_call.input) == "EF-SC"

    exec(chain, names := {"worker_model": langgraph._Scripted(responses=[AIMessage("Done.")])})
    names["worker"].invoke({"messages": history}), names["chain"].invoke(history)
    assert [
        letters(message.text for message in heard) for heard in names["worker_model"].heard
    ] == ["EF-SC"] * 2
