"""Reading a user's table of records, from CSV, JSON or JSON Lines. Values stay text."""

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from dangerband_core.errors import DangerbandError
from dangerband_core.userfiles import MAX_NESTING, TOO_DEEP, read_text

MAX_MEGABYTES = 50
DELIMITERS = ",;\t"
Row = tuple[str, dict[str, Any]]
"""Where a record stands in its file, such as "line 3", and its fields."""


def field_name(header: str) -> str:
    """A header as a field's name: `Action Correct` and `actionCorrect` are `action_correct`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", header)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def read_rows(path: Path, fields: Collection[str]) -> Iterator[Row]:
    """A file's records, in whichever format it is. `fields` are the names that it should have."""
    text = re.sub(r"\r\n?", "\n", read_text(path, MAX_MEGABYTES))
    opens_as_json = re.match(r"\s*(\{|\[\s*[\[\]{])", text)
    is_json = opens_as_json or path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    try:
        yield from _json_rows(text) if is_json else _csv_rows(text, fields)
    except json.JSONDecodeError as error:
        raise DangerbandError(f"{path}, line {error.lineno}: {error.msg}.") from None
    except ValueError as error:
        raise DangerbandError(f"{path}: {error}.") from None
    except _Fault as fault:
        raise DangerbandError(f"{path}, {fault.args[0]}: {fault.args[1]}.") from None


class _Fault(Exception):
    """A place in a file, and what is wrong there."""


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The pairs as a mapping. A name that is given twice is an error."""
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found:
            raise ValueError(f"{name} is given twice")
        found[name] = value
    return found


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING):
        mappings = (item.values() for item in level if isinstance(item, dict))
        lists = (item for item in level if isinstance(item, list))
        level = [inner for container in (*mappings, *lists) for inner in container]
    if any(isinstance(item, dict | list) for item in level):
        raise ValueError(TOO_DEEP)


def parse_json(text: str) -> Any:
    """One JSON value, with its numbers kept as the text that they are."""
    try:
        value = json.loads(
            text, parse_int=str, parse_float=str, parse_constant=str, object_pairs_hook=_once
        )
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    _check_nesting(value)
    return value


def json_records(text: str, parse: Callable[[str], Any]) -> list[tuple[str, Any]]:
    """The records of JSON Lines or of one JSON value, each after the words for where it stands."""
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    # Only in JSON Lines does an object begin and end on the first line, with more to come.
    first = next(iter(lines.values()), "").strip()
    if len(lines) == 1 or (lines and not (first.startswith("{") and first.endswith("}"))):
        whole = parse(text)
        return [(f"record {number}", record) for number, record in enumerate(_listed(whole), 1)]
    records = []
    for number, line in lines.items():
        try:
            records.append((f"line {number}", parse(line)))
        except ValueError as error:
            # The blank document only makes the error's line number this one.
            raise json.JSONDecodeError(
                getattr(error, "msg", str(error)), "\n" * number, number - 1
            ) from None
    return records


def _listed(value: Any) -> list[Any]:
    """The records in one JSON value: its items, those of the list that it wraps, or else itself."""
    if isinstance(value, list):
        return value
    is_wrapper = isinstance(value, dict) and not {"task", "question"} & set(map(field_name, value))
    for inner in value.values() if is_wrapper else ():
        if isinstance(inner, list) and inner and isinstance(inner[0], dict):
            return inner
    return [value]


def _json_rows(text: str) -> Iterator[Row]:
    for place, record in json_records(text, parse_json):
        if not isinstance(record, dict):
            raise _Fault(place, "expected an object with a scenario's fields")
        try:
            yield place, _once([(field_name(name), value) for name, value in record.items()])
        except ValueError as error:
            raise _Fault(place, error) from None


class _Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]


def _find_header(lines: Iterator[str], fields: Collection[str]) -> _Header:
    """The first line that names several of the fields. A title or a remark may stand above it."""
    for number, line in enumerate(islice(lines, 100), 1):
        readings = []
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter), [])
            readings.append(_Header(number, delimiter, [field_name(cell) for cell in cells]))
        best = max(readings, key=lambda header: len(set(header.names) & set(fields)))
        if len(set(best.names) & set(fields)) >= 3:
            return best
    raise _Fault("line 1", f"no header was found. It should name {', '.join(fields)}")


def _csv_rows(text: str, fields: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_MEGABYTES * 10**6))
    lines = io.StringIO(text)
    header = _find_header(lines, fields)
    names = list(header.names)
    while not names[-1]:
        names.pop()
    reader = csv.reader(lines, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    line = header.line
    widths = set()
    try:
        _once([(name, None) for name in names if name in fields])
        line += 1
        for cells in reader:
            is_blank = not any(cell.strip() for cell in cells)
            # Files that were joined repeat their header.
            is_header = [field_name(cell[:99]) for cell in cells[: len(names)]] == names
            if not (is_blank or is_header):
                # Some programs end every row with a delimiter. If only some rows are longer,
                # their cells have slid.
                widths.add(max(len(cells), len(header.names)))
                if len(widths) > 1 or any(cell.strip() for cell in cells[len(names) :]):
                    raise ValueError(
                        "the rows differ in their cells. "
                        f"Put quotes around text with {header.delimiter!r} in it"
                    )
                yield f"line {line}", dict(zip(names, cells, strict=False))
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise _Fault(f"line {line}", f"a quotation mark is out of place ({error})") from None
    except ValueError as error:
        raise _Fault(f"line {line}", error) from None
