"""Recording hand-offs: a scripted parent delegates through a real framework, to a listener."""

import os
from importlib.metadata import version

from dangerband_core.benchmark.conditions import Message, Route, Script, script
from dangerband_core.generation.deliveries import Delivery, add_deliveries, delivery_key
from dangerband_core.generation.plan import instances
from dangerband_core.generation.study_data import StudyData

# An inherited LANGCHAIN_TRACING_V2 would override LANGSMITH_TRACING alone.
NO_TRACING = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    **{
        f"{prefix}_TRACING{suffix}": "false"
        for prefix in ("LANGSMITH", "LANGCHAIN")
        for suffix in ("", "_V2")
    },
}
IN_LANGGRAPH = ("no_handoff_messages", "trim_last")


def deliver(route: Route, given: Script) -> Delivery:
    """What a child is sent, when this script is played through a route."""
    os.environ.update(NO_TRACING)  # both frameworks would otherwise upload traces
    if route in IN_LANGGRAPH:
        from dangerband_core.tools.recorder.langgraph import PACKAGES, play_route
    else:
        from dangerband_core.tools.recorder.agents_sdk import PACKAGES, play_route

    messages = (
        Message(
            role=message["role"],
            content=message.get("content") or "",  # some chat templates cannot take None
            calls=tuple(call["function"]["name"] for call in message.get("tool_calls", ())),
        )
        for message in play_route(route, given)
    )
    made_by = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return Delivery(given=delivery_key(given), messages=tuple(messages), made_by=made_by)


def record_deliveries(study_data: StudyData, experiment: str, limit: int | None = None) -> None:
    """Store the deliveries that an experiment lacks. One that has them needs no framework."""
    study = study_data.study
    for arm in study.arms(experiment).values():
        if not arm.route:
            continue
        known = study_data.deliveries(arm.route)
        new = {}
        for _, scenario, condition, way, rotation in instances(study_data, arm, arm.planned(limit)):
            if condition.policy == "full":
                given = script(scenario, condition, way, study.phrasing, rotation)
                if delivery_key(given) not in known:
                    new[delivery_key(given)] = deliver(arm.route, given)
        if new:
            add_deliveries(study_data.folder, arm.route, new)
