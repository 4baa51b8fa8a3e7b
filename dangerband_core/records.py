"""Immutable records, and the one spelling of them that is hashed."""

import hashlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, StringConstraints

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$", max_length=100)]
"""A text that is safe as a file's name."""

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode


def sha256(content: str | bytes) -> str:
    """The SHA-256 hash, in hexadecimal."""
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


class Record(BaseModel):
    """An immutable value whose fields are checked. An unknown field is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def as_json(self) -> dict[str, Any]:
        """Its fields, without those at their default, so that a new field changes no hash."""
        return self.model_dump(mode="json", exclude_defaults=True)
