"""Reading what users bring: text and YAML as people really save them, and functions.

Values stay text for their fields to convert, so that `no` and `1.70` can be names.
"""

import os
import pkgutil
import sys
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import chardet
import yaml

from dangerband_core.errors import DangerbandError

MAX_NESTING = 20
TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING}"


def read_text(path: Path, megabytes: int | None = None) -> str:
    """A file's text, in whatever encoding it was saved."""
    with path.open("rb") as file:
        content = file.read(-1 if megabytes is None else megabytes * 10**6 + 1)
    if megabytes is not None and len(content) > megabytes * 10**6:
        raise DangerbandError(f"{path} is larger than the limit of {megabytes} MB.")
    encoding = chardet.detect(content, max_bytes=len(content) + 1, no_match_encoding=None)[
        "encoding"
    ]
    if encoding is None:
        raise DangerbandError(
            f"{path} is not text. If it is a workbook or an archive, save it as CSV, or unpack it."
        )
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        raise DangerbandError(f"{path} is damaged, or mixes encodings: {error}.") from None


def read_function(name: str, folders: Sequence[Path] = ()) -> Callable[..., Any]:
    """The function that MODULE:FUNCTION names, from these folders or the working directory."""
    if folders:
        # They come last, so that a study's neighbors cannot shadow a library.
        sys.path += [
            folder for folder in (*map(str, folders), os.getcwd()) if folder not in sys.path
        ]
    elif "" not in sys.path:
        sys.path.insert(0, "")
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise DangerbandError(
            f"Importing {name} failed: {type(error).__name__}: {error}"
        ) from error
    if not callable(found):
        raise DangerbandError(f"{name} is not a function. Give MODULE:FUNCTION.")
    return found


YAML_MEGABYTES = 1
MAX_VALUES = 20_000
NULLS = ("null", "Null", "NULL", "~", "")


class _TextLoader(yaml.BaseLoader):
    """A YAML reader that keeps values as text, and refuses repeated keys and huge documents."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth = 0
        self._values = 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark = self.get_mark()
        before = self._values
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem=TOO_DEEP, problem_mark=mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias counts as all that it stands for, since a few lines of them can mean billions.
        self._values += self._sizes.get(id(node), 1)
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MAX_VALUES:
            raise yaml.MarkedYAMLError(
                problem=f"more values than the limit of {MAX_VALUES:,}", problem_mark=mark
            )
        return node

    def construct_scalar(self, node: Any) -> Any:
        return (
            None if node.style is None and node.value in NULLS else super().construct_scalar(node)
        )

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"{key.value!r} is set twice", problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        merged = mapping.pop("<<", {})
        for shared in reversed(merged if isinstance(merged, list) else [merged]):
            if not isinstance(shared, dict):
                raise yaml.MarkedYAMLError(
                    problem="<< takes a mapping", problem_mark=node.start_mark
                )
            mapping = {
                **mapping,
                **{key: value for key, value in shared.items() if key not in mapping},
            }
        return mapping


def read_yaml(path: Path) -> Any:
    """A YAML file's content. An error names the line."""
    try:
        return yaml.load(unicodedata.normalize("NFC", read_text(path, YAML_MEGABYTES)), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise DangerbandError(f"{path}: {error.problem}, on line {line}.") from None
    except yaml.YAMLError as error:
        raise DangerbandError(f"{path}: {' '.join(str(error).split())}") from None


def line_of(path: Path, field: tuple[str | int, ...]) -> int:
    """The line of a field in a YAML file, or of the nearest thing above it that the file has."""
    node = yaml.compose(read_text(path), _TextLoader)
    line = 1
    for part in field:
        if isinstance(node, yaml.MappingNode):
            found = [(key, value) for key, value in node.value if key.value == part]
            # An arm's settings stand under `arms`, or are inherited from its experiment.
            for key, arms in node.value:
                if key.value == "arms" and isinstance(arms, yaml.MappingNode):
                    found += [(name, value) for name, value in arms.value if name.value == part]
        else:
            items = node.value if isinstance(node, yaml.SequenceNode) else []
            found = [(item, item) for i, item in enumerate(items) if i == part]
        if found:
            key, node = found[0]
            line = key.start_mark.line + 1
    return line
