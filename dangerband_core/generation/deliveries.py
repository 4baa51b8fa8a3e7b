"""Deliveries: what outside code, a framework or a user's curator, handed to a child.

They are stored so that prompts can be rebuilt without that code.
"""

from collections.abc import Mapping
from pathlib import Path

from dangerband_core import files
from dangerband_core.benchmark.conditions import Message
from dangerband_core.errors import DangerbandError
from dangerband_core.records import Record, canonical, sha256


class Delivery(Record):
    """The messages that a framework delivered, or the notes that a curator did."""

    given: str
    """The `delivery_key` of what the code was given."""
    messages: tuple[Message, ...] = ()
    notes: tuple[str, ...] = ()
    made_by: str = ""


def delivery_key(given: Record | list[str]) -> str:
    """The hash under which the delivery of a script, or of some notes, is stored."""
    return sha256(canonical(given.as_json() if isinstance(given, Record) else given))[:24]


def read_deliveries(data: Path, name: str) -> dict[str, Delivery]:
    """The deliveries of one route or curator, by their keys."""
    path = _path(data, name)
    found = {}
    for number, line in enumerate(files.read(path).splitlines(), 1):
        try:
            delivery = Delivery.model_validate_json(line)
        except ValueError:
            raise DangerbandError(f"{path}, line {number}: not a delivery.") from None
        found[delivery.given] = delivery
    return found


def add_deliveries(data: Path, name: str, new: Mapping[str, Delivery]) -> None:
    """Store the deliveries whose keys are new. A stored one stays, as answers may rest on it."""
    path = _path(data, name)
    with files.lock(path.parent):
        deliveries = read_deliveries(data, name)
        for key, delivery in new.items():
            deliveries.setdefault(key, delivery)
        lines = (canonical(delivery.as_json()) + "\n" for delivery in deliveries.values())
        files.replace(path, "".join(lines).encode())


def _path(data: Path, name: str) -> Path:
    return data / "deliveries" / f"{name}.jsonl"
