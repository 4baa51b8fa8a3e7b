"""Curators as the filters of agent frameworks. docs/deploying.md shows each in use.

A curator is any function, sync or async, from a list of notes, oldest first, to those that should
be passed on.
"""

from dangerband_core.handoffs.agents_sdk import input_filter
from dangerband_core.handoffs.langchain import message_filter, middleware

__all__ = ["input_filter", "message_filter", "middleware"]
