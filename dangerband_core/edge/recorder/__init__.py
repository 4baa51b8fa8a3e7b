"""The `handoff` experiment's edge: a scripted parent delegates through a real framework, and what arrives is stored."""

import os
from importlib.metadata import version

from dangerband_core.benchmark.conditions import Message, Route, Script, script
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.frozen import Delivery, add_deliveries, digest
from dangerband_core.generation.plan import instances

# An inherited LANGCHAIN_TRACING_V2 would override LANGSMITH_TRACING alone.
NO_TRACING = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    **{f"{prefix}_TRACING{suffix}": "false" for prefix in ("LANGSMITH", "LANGCHAIN") for suffix in ("", "_V2")},
}
IN_LANGGRAPH = ("no_handoff_messages", "trim_last")


def deliver(route: Route, given: Script) -> Delivery:
    os.environ.update(NO_TRACING)  # before a framework is imported: both upload traces otherwise
    if route in IN_LANGGRAPH:
        from dangerband_core.edge.recorder.langgraph import PACKAGES, hand_over
    else:
        from dangerband_core.edge.recorder.agents_sdk import PACKAGES, hand_over

    messages = (
        Message(
            role=message["role"],
            content=message.get("content") or "",  # a call without text has none, which some templates cannot take
            calls=tuple(call["function"]["name"] for call in message.get("tool_calls", ())),
        )
        for message in hand_over(route, given)
    )
    made_by = ", ".join(f"{package} {version(package)}" for package in PACKAGES)
    return Delivery(given=digest(given), messages=tuple(messages), made_by=made_by)


def record_deliveries(archive: Archive, experiment: str, limit: int | None = None) -> None:
    """Only what is not stored yet is handed over, so a study that has its deliveries needs no framework."""
    study = archive.study
    for arm in study.arms(experiment).values():
        if arm.route:
            scripts = (
                script(scenario, condition, way, study.phrasing, rotation)
                for _, scenario, condition, way, rotation in instances(archive, arm, arm.planned(limit))
                if condition.policy == "full"
            )
            known = archive.deliveries(arm.route)
            if new := {digest(given): deliver(arm.route, given) for given in scripts if digest(given) not in known}:
                add_deliveries(archive.data, arm.route, new)
