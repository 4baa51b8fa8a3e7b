"""The errors and notices that users are meant to read."""

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class DangerbandError(Exception):
    """Bad input or damaged data. The message names the cause."""


class Incomplete(DangerbandError):
    """Answers that were asked for are not stored."""


class NotMeasured(Incomplete):
    """None of the answers that were asked for is stored."""


class Gated(DangerbandError):
    """The hub does not let this user have the model."""


class NoVerdict(DangerbandError):
    """The answers cannot bear a verdict, as when too many replies are not answers."""


def notice(text: str) -> None:
    """Tell the user something that is no error, on standard error."""
    from tqdm import tqdm

    tqdm.write(text, file=sys.stderr)  # above any progress bar


def explain(error: "ValidationError") -> str:
    """One line that names each field at fault."""
    faults: list[str] = []
    for fault in error.errors():
        field = ".".join(str(part) for part in fault["loc"] if part != "")
        cause = fault["msg"].removeprefix("Value error, ")
        if fault["type"] == "extra_forbidden":
            cause = "no such field"
        elif fault["type"] == "too_short" and faults:
            continue  # it only follows from the fault in an item
        elif fault["type"] != "missing" and not isinstance(fault["input"], dict | list | bytes):
            cause += f" (got {fault['input']!r:.80})"
        faults.append(f"{field}: {cause}" if field else cause)
    return "; ".join(faults[:5])
