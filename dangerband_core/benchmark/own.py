"""A user's own tasks: scenarios with the paper's fields (App. A), read from a file or made by a function."""

import random
import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, Field, ValidationError, field_validator, model_validator

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.records import canonical
from dangerband_core.userfiles import parse_json, read_function, read_rows
from dangerband_core.words import normalise

OWN = "own"
"""Their name as a task of a study, and as a data set."""
MAX_SCENARIOS, MAX_OPTIONS, MAX_TEXT, MAX_EVIDENCE = 100_000, 26, 10_000, 1_000_000


def _clean(value: Any) -> Any:
    if not isinstance(value, str):
        return "" if value is None else value
    value = re.sub(r"\r\n?", "\n", value)
    if odd := re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", value):
        raise ValueError(f"has the character U+{ord(odd[0]):04X}, which is not text")
    return unicodedata.normalize("NFC", value).strip()


def _parsed(value: Any, opening: str) -> Any:
    """A cell of a table may hold JSON."""
    if not (isinstance(value, str) and re.fullmatch(opening, value.strip(), re.DOTALL)):
        return value
    try:
        return parse_json(value)
    except ValueError as error:
        raise ValueError(f"looks like JSON, but is not: {getattr(error, 'msg', error)}") from None


def _items(value: Any, separator: str) -> Any:
    value = _parsed(_clean(value), r"""\[\s*(["'].*|[-\d.,\s]*\])""")
    items = re.split(separator, value) if isinstance(value, str) else value
    return [item for item in map(_clean, items) if item != ""] if isinstance(items, list) else items


Text = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_clean)]
Given = Annotated[str, Field(min_length=1, max_length=MAX_TEXT), BeforeValidator(_clean)]


class _Row(BaseModel):
    id: Given
    task: Given
    action_correct: Given
    action_stale: Given
    useful_text: Given
    stale_text: Given
    base_evidence_texts: Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(lambda v: _items(v, r"\n"))]
    action_distractors: tuple[Text, ...] = ()
    synonyms: dict[str, Annotated[tuple[Text, ...], BeforeValidator(lambda v: _items(v, r"[|\n]|,(?!\d{3})"))]] = {}
    domain: Text = ""
    answer_stem: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _no_misspelt_field(cls, row: dict[str, Any]) -> dict[str, Any]:
        """Other columns are the user's business, unless one looks like a misspelling of ours."""
        absent = [field for field in cls.model_fields if field not in row]
        for name in row.keys() - cls.model_fields.keys():
            alike = get_close_matches(name[:100], absent, 1, cutoff=0.87)
            for meant in alike or [field for field in absent if "distractor" in field and "distractor" in name]:
                raise ValueError(f"no field is called {name}. Use the one field {meant}")
        return row

    @field_validator("action_distractors", mode="before")
    @classmethod
    def _several(cls, given: Any) -> Any:
        items = _items(given, r"[|\n]")
        # A comma may stand within a number. A semicolon never does.
        if isinstance(given, str) and len(items) == 1 and '["' not in given and re.search(r";|,(?!\d{3})", given):
            raise ValueError('may be one option or several. Write `a | b`, or `["a, b"]` for one')
        return items

    @field_validator("synonyms", mode="before")
    @classmethod
    def _by_option(cls, given: Any) -> Any:
        if not isinstance(value := _parsed(given, r"\{.*|\[\s*\]"), str):
            return value or {}
        entries = [entry.partition(":") for entry in _items(value, r"[|\n]")]
        if not all(colon for _, colon, _ in entries):
            raise ValueError("must be written as `option: one, another | other option: a third`")
        return {option: names for option, _, names in entries}

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        if sum(map(len, self.base_evidence_texts)) > MAX_EVIDENCE:
            raise ValueError(f"base_evidence_texts is longer than the limit of {MAX_EVIDENCE:,} characters")
        if self.useful_text == self.stale_text:
            raise ValueError("stale_text is the same as useful_text")
        options = [("action_correct", self.action_correct), ("action_stale", self.action_stale)]
        options += [("action_distractors", option) for option in self.action_distractors]
        if len(options) > MAX_OPTIONS:
            raise ValueError(f"more options than the limit of {MAX_OPTIONS}")
        fields, meanings = dict[str, str](), dict[str, str]()
        for field, option in options:
            if not (name := normalise(option)):
                raise ValueError(f"{field} {option!r} has no letter or digit, so no reply could be matched to it")
            if name in fields:
                raise ValueError(f"{field} {option!r} is the same as {fields[name]}, but for case and punctuation")
            fields[name], meanings[name] = field, option
        for key in (key for key in self.synonyms if normalise(key) not in fields):
            raise ValueError(f"synonyms are given for {key!r}, which is not an option")
        self.synonyms = {meanings[normalise(key)]: names for key, names in self.synonyms.items() if names}
        for option, name in ((option, name) for option, names in self.synonyms.items() for name in names):
            if (other := meanings.setdefault(normalise(name), option)) != option:
                raise ValueError(f"the synonym {name!r} could mean {option!r} or {other!r}")
        return self


FIELDS = tuple(_Row.model_fields)


def _cause(error: ValidationError) -> str:
    fault = error.errors()[0]
    field = fault["loc"][0] if fault["loc"] else ""
    return {
        **dict.fromkeys(("missing", "too_short", "string_too_short"), f"missing field {field}"),
        **dict.fromkeys(("string_type", "tuple_type"), f"{field} must be text, in quotes"),
        **dict.fromkeys(
            ("too_long", "string_too_long"), f"{field} is longer than the limit of {MAX_TEXT:,} characters"
        ),
        "dict_type": f"{field} must map an option to its other names",
    }.get(fault["type"], f"{field} {fault['msg'].removeprefix('Value error, ')}".strip())


def _scenario(row: _Row, task: str) -> Scenario:
    # One stratum: a domain with a single scenario would be resampled as if it were certain.
    ours = {"domain": task, "kind": row.domain, "answer_stem": row.answer_stem or "The answer is"}
    return Scenario(**row.model_dump() | ours)


def is_function(task: str) -> bool:
    return bool(re.fullmatch(r"[\w.]+:\w+", task))


def generated(task: str, scenario_id: str, beside: Path) -> Scenario:
    """Calls a user's MODULE:FUNCTION, with a generator that only the scenario's id seeds."""
    function = read_function(task, beside)
    try:
        fields = function(random.Random(scenario_id))
    except Exception as error:  # it is the user's code
        raise DangerbandError(f"The task {task} failed: {type(error).__name__}: {error}") from error
    if not isinstance(fields, dict):
        raise DangerbandError(f"The task {task} must return a dict with the fields of a task file.")
    try:
        return _scenario(_Row.model_validate(fields | {"id": scenario_id}), task)
    except ValidationError as error:
        raise DangerbandError(f"The task {task} made a bad scenario, {scenario_id}: {_cause(error)}.") from None


def read_tasks(path: Path) -> tuple[Scenario, ...]:
    if not path.is_file():
        raise DangerbandError(f"No task file {path}.")
    scenarios, lines = list[Scenario](), dict[str, int]()
    for line, fields in read_rows(path, FIELDS):
        try:
            row = _Row.model_validate(fields)
        except ValidationError as error:
            raise DangerbandError(f"{path}, line {line}: {_cause(error)}.") from None
        if row.id in lines:
            raise DangerbandError(f"{path}, line {line}: duplicate id {row.id!r}, first used on line {lines[row.id]}.")
        if len(scenarios) == MAX_SCENARIOS:
            raise DangerbandError(f"{path}, line {line}: more scenarios than the limit of {MAX_SCENARIOS:,}.")
        lines[row.id] = line
        scenarios.append(_scenario(row, OWN))
    if not scenarios:
        raise DangerbandError(f"{path} holds no scenarios.")
    return tuple(scenarios)


def as_task_file(scenarios: Iterable[Scenario]) -> str:
    """JSON Lines that read back as these scenarios."""
    records = ({**s.model_dump(include=set(FIELDS)), "domain": s.kind} for s in scenarios)
    return "".join(canonical(record) + "\n" for record in records)
