"""Reading what users bring: text, YAML, JSON and CSV as people really save them, within stated limits, and functions.

Values stay text for their fields to convert, so that `no` and `1.70` can be names.
"""

import csv
import io
import json
import math
import os
import pkgutil
import re
import sys
import unicodedata
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

import yaml
from charset_normalizer import from_bytes

from dangerband_core.errors import DangerbandError, notice

MAX_NESTING = 20
ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
GARBLED = 0.08
"""Western text scores well below this. Another script, or a file that is UTF-8 in part, scores above."""


def read_text(path: Path, megabytes: int | None = None) -> str:
    """Unicode with or without a byte-order mark, or else what Windows saves by default."""
    with path.open("rb") as file:
        content = file.read(-1 if megabytes is None else megabytes * 10**6 + 1)
    if megabytes is not None and len(content) > megabytes * 10**6:
        raise DangerbandError(f"{path} is larger than the limit of {megabytes} MB.")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b")):
        raise DangerbandError(f"{path} is a workbook or an archive, not text. Unpack it, or save it as CSV.")
    readings = from_bytes(content, cp_isolation=ENCODINGS, threshold=math.inf)
    # By looks alone, a short UTF-8 file with one € can pass for either of the others.
    best = min(readings, key=lambda r: ("\0" in str(r), "16" in r.encoding, r.encoding == "cp1252"), default=None)
    if best is None or (best.encoding != "utf_8" and not best.bom and best.chaos > GARBLED):
        raise DangerbandError(f"{path} is not UTF-8, UTF-16 or Windows-1252 text. Save it as UTF-8.")
    if best.encoding == "cp1252":
        notice(f"{path} is not UTF-8, and is read as Windows-1252.")
    return str(best)


def read_function(name: str, beside: Path | None = None) -> Callable[..., Any]:
    """MODULE:FUNCTION. An installed command would not look for it beside a study, or in the working directory."""
    if beside:  # last, since a study's neighbors must not shadow the libraries that a run imports later
        sys.path += [folder for folder in (str(beside.absolute()), os.getcwd()) if folder not in sys.path]
    elif "" not in sys.path:
        sys.path.insert(0, "")
    try:
        found: Callable[..., Any] = pkgutil.resolve_name(name)
    except Exception as error:  # importing runs the user's code
        raise DangerbandError(f"Importing {name} failed: {type(error).__name__}: {error}") from error
    if not callable(found):
        raise DangerbandError(f"{name} is not a function. Give MODULE:FUNCTION.")
    return found


YAML_MEGABYTES, MAX_VALUES = 1, 20_000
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
        return yaml.load(unicodedata.normalize("NFC", read_text(path, YAML_MEGABYTES)), _TextLoader)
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


MAX_MEGABYTES = 50
DELIMITERS = ",;\t"
Row = tuple[int, dict[str, Any]]

_NOT_SPACE = re.compile(r"\S")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]', re.DOTALL)


def field_name(header: str) -> str:
    """`Action Correct`, `action-correct` and `actionCorrect` are all `action_correct`."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", header).casefold()))


def read_rows(path: Path, fields: Collection[str]) -> Iterator[Row]:
    """The format is told from the content. In a CSV file, the header is the first line with several of `fields`."""
    text = re.sub(r"\r\n?", "\n", read_text(path, MAX_MEGABYTES))
    try:
        is_json = re.match(r"\s*(\{|\[\s*[\[\]{])", text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
        yield from _json_rows(text, fields) if is_json else _csv_rows(text, fields)
    except json.JSONDecodeError as error:
        raise DangerbandError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except _Fault as fault:
        raise DangerbandError(f"{path}, line {fault.args[0]}: {fault.args[1]}.") from None


class _Fault(Exception):
    """A line and a cause."""


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{name} is given twice")
        found[name] = value
    return found


_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_once)


def _check_nesting(text: str) -> None:
    depth = 0
    for match in _STRING_OR_BRACKET.finditer(text):
        depth += (match.group() in "[{") - (match.group() in "]}")
        if depth > MAX_NESTING:
            raise json.JSONDecodeError(f"nested deeper than the limit of {MAX_NESTING}", text, match.start())


def parse_json(text: str) -> Any:
    _check_nesting(text)
    return _DECODER.decode(text)


def _skip_space(text: str, at: int) -> int:
    return found.start() if (found := _NOT_SPACE.search(text, at)) else len(text)


def _outer_keys(text: str) -> list[str]:
    first = json.JSONDecoder().raw_decode(text, _skip_space(text, 0))[0]
    return [key for key in first if key != "id"] if isinstance(first, dict) else []


def json_records(text: str, decoder: json.JSONDecoder, at: int = 0, whole: bool = True) -> Iterator[tuple[int, Any]]:
    """Values one after another or in lists, each with its line. Unless `whole`, just the list that begins `at`."""
    line, counted, in_list = 1, 0, False
    while (at := _skip_space(text, at)) < len(text) or in_list:
        if text.startswith("]" if in_list else "[", at):
            if in_list and not whole:
                return
            at, in_list = at + 1, not in_list
            continue
        line, counted = line + text.count("\n", counted, at), at
        try:
            record, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError:
            raise
        except ValueError as error:
            raise json.JSONDecodeError(str(error), text, at) from None
        yield line, record
        at = _skip_space(text, at)
        at += text.startswith(",", at)


def _json_rows(text: str, fields: Collection[str]) -> Iterator[Row]:
    """The list of scenarios may also stand in an object of other things."""
    _check_nesting(text)
    records = json_records(text, _DECODER)
    inner = text.lstrip().startswith("{") and re.search(r'"\s*:\s*(\[)(?=\s*\{)', text)
    if inner and not set(map(field_name, _outer_keys(text))) & set(fields):
        json.loads(text)  # what follows the list must be whole too
        records = json_records(text, _DECODER, inner.start(1), whole=False)
    for line, record in records:
        try:
            if not isinstance(record, dict):
                raise ValueError("expected an object with a scenario's fields")
            yield line, _once([(field_name(name), value) for name, value in record.items()])
        except ValueError as error:
            raise _Fault(line, error) from None


def _csv_rows(text: str, fields: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MEGABYTES * 10**6))
    lines = io.StringIO(text)
    for above, first in zip(range(100), lines, strict=False):
        headers = {d: [field_name(cell) for cell in next(csv.reader([first], delimiter=d), [])] for d in DELIMITERS}
        delimiter = max(headers, key=lambda d: len(set(headers[d]) & set(fields)))
        if len(set(header := headers[delimiter]) & set(fields)) >= 3:
            line = above + 1
            break
    else:
        raise _Fault(1, f"no header was found. It should name {', '.join(fields)}")
    width, widths = len(header), set()
    while not header[-1]:
        header.pop()
    start, reader = line, csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        _once([(name, None) for name in header if name in fields])
        line += 1
        for cells in reader:
            # Files that were joined repeat their header.
            if (
                any(cell.strip() for cell in cells)
                and [field_name(cell[:99]) for cell in cells[: len(header)]] != header
            ):
                # Some programs end every row with a delimiter. If only some rows are longer, their cells have slid.
                widths.add(max(len(cells), width))
                if len(widths) > 1 or any(cell.strip() for cell in cells[len(header) :]):
                    raise ValueError(f"the rows differ in their cells. Put quotes around text with {delimiter!r} in it")
                yield line, dict(zip(header, cells, strict=False))
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise _Fault(line, f"a quotation mark is out of place ({error})") from None
    except ValueError as error:
        raise _Fault(line, error) from None
