"""JSON that git can merge: an entry to a line, under an attribute that keeps the lines of both branches."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dangerband_core.storage import files

ATTRIBUTES = b"*.json merge=union\n* text=auto eol=lf\n"


def write(path: Path, content: Mapping[str, Any]) -> None:
    if not (attributes := path.with_name(".gitattributes")).exists():
        files.replace(attributes, ATTRIBUTES)
    files.replace(path, f"{_lines(content, depth=2)}\n".encode())


def _lines(value: Any, depth: int) -> str:
    if not (depth and isinstance(value, Mapping)):
        return json.dumps(value, ensure_ascii=False)
    # Commas lead, so that a new last entry changes no line that was there.
    entries = (f"{json.dumps(key, ensure_ascii=False)}: {_lines(item, depth - 1)}" for key, item in value.items())
    # git treats changes as one unless four lines part them, and would then mix two mappings' entries.
    return "{\n " + "\n,".join(entries) + "\n}" + "\n" * 3 * (depth == 1)


def read(path: Path) -> Any:
    # Where both branches began a mapping, the merge has two first entries, and no comma between them.
    return json.loads(re.sub(rb'(?<=[]}\d])\n "', b'\n,"', files.with_unix_ends(path.read_bytes())))
