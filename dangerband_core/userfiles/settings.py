"""A YAML file, whose values but null stay text for their fields to convert, so that `no` and `1.70` can be names."""

import unicodedata
from pathlib import Path
from typing import Any

import yaml

from dangerband_core.errors import DangerbandError
from dangerband_core.userfiles.text import MAX_NESTING, read_text

MAX_MEGABYTES, MAX_VALUES = 1, 20_000
NULLS = ("null", "Null", "NULL", "~", "")


class _TextLoader(yaml.BaseLoader):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._depth, self._values = 0, 0
        self._sizes: dict[int, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        mark, before = self.get_mark(), self._values
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise yaml.MarkedYAMLError(problem=f"nested deeper than the limit of {MAX_NESTING}", problem_mark=mark)
        node = super().compose_node(parent, index)
        self._depth -= 1
        # An alias counts as all that it stands for: a few lines of them can mean billions of values.
        self._values += self._sizes.get(id(node), 1)
        self._sizes.setdefault(id(node), self._values - before)
        if self._values > MAX_VALUES:
            raise yaml.MarkedYAMLError(problem=f"more values than the limit of {MAX_VALUES:,}", problem_mark=mark)
        return node

    def construct_scalar(self, node: Any) -> Any:
        return None if node.style is None and node.value in NULLS else super().construct_scalar(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is set twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        mapping = super().construct_mapping(node, deep)
        merged = mapping.pop("<<", {})
        for shared in reversed(merged if isinstance(merged, list) else [merged]):
            if not isinstance(shared, dict):
                raise yaml.MarkedYAMLError(problem="<< takes a mapping", problem_mark=node.start_mark)
            mapping = {**mapping, **{key: value for key, value in shared.items() if key not in mapping}}
        return mapping


def read_yaml(path: Path) -> Any:
    try:
        return yaml.load(unicodedata.normalize("NFC", read_text(path, MAX_MEGABYTES)), _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else "?"
        raise DangerbandError(f"{path}: {error.problem}, on line {line}.") from None
    except yaml.YAMLError as error:
        raise DangerbandError(f"{path}: {' '.join(str(error).split())}") from None


def line_of(path: Path, field: tuple[str | int, ...]) -> int:
    """The line of a field, or of the nearest thing above it that the file has."""
    node, line = yaml.compose(read_text(path), _TextLoader), 1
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
        for key, value in found[:1]:
            node, line = value, key.start_mark.line + 1
    return line
