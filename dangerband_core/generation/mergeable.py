"""JSON that git can merge by itself: one entry to a line, and the lines of both branches kept."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dangerband_core import files

ATTRIBUTES = b"*.json merge=union\n* text=auto eol=lf\n"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write a mapping, and beside it the git attributes under which it merges."""
    attributes = path.with_name(".gitattributes")
    if not attributes.exists():
        files.replace(attributes, ATTRIBUTES)
    files.replace(path, f"{_lines(content, depth=2)}\n".encode())


def read_json(path: Path) -> Any:
    """Read such a file, whether or not git has merged it."""
    content = files.with_unix_ends(path.read_bytes())
    # Where both branches began a mapping, the merge has two first entries and no comma between.
    return json.loads(re.sub(rb'(?<=[]}\d])\n "', b'\n,"', content))


def _lines(value: Any, depth: int) -> str:
    """A value as JSON, in which mappings down to this depth have a line for each entry."""
    if depth == 0 or not isinstance(value, Mapping):
        return json.dumps(value, ensure_ascii=False)
    entries = (f"{_lines(key, 0)}: {_lines(item, depth - 1)}" for key, item in value.items())
    # Commas lead, so that a new last entry changes no line that was there.
    text = "{\n " + "\n,".join(entries) + "\n}"
    # git treats changes as one unless four lines part them, and would mix two mappings' entries.
    return f"{text}\n\n\n" if depth == 1 else text
