"""What code outside the core handed to a child: an agent framework, or a user's curator.

It is stored, so that the prompts can be rebuilt without that code.
"""

from collections.abc import Mapping
from pathlib import Path

from dangerband_core.benchmark.history import Message
from dangerband_core.errors import DangerbandError
from dangerband_core.records import Record, canonical, sha256
from dangerband_core.storage import files


class Delivery(Record):
    given: str
    """The `digest` of what the code was given."""
    messages: tuple[Message, ...] = ()
    notes: tuple[str, ...] = ()
    made_by: str = ""


def digest(given: Record | list[str]) -> str:
    return sha256(canonical(given.as_json() if isinstance(given, Record) else given))[:24]


def read_deliveries(data: Path, name: str) -> dict[str, Delivery]:
    path, found = _path(data, name), {}
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else [], 1):
        try:
            delivery = Delivery.model_validate_json(line)
        except ValueError:
            raise DangerbandError(f"{path}, line {number}: not a delivery.") from None
        found[delivery.given] = delivery
    return found


def add_deliveries(data: Path, name: str, new: Mapping[str, Delivery]) -> None:
    """One that is stored stays as it is, since answers may rest on it."""
    with files.lock(_path(data, name).parent):
        known = read_deliveries(data, name)
        lines = (canonical(delivery.as_json()) + "\n" for delivery in (known | dict(new) | known).values())
        files.replace(_path(data, name), "".join(lines).encode())


def _path(data: Path, name: str) -> Path:
    return data / "deliveries" / f"{name}.jsonl"
