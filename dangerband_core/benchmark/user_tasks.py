"""A user's own tasks: scenarios with the paper's fields (App. A), from a file or a function."""

import random
import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from dangerband_core.benchmark.scenario import Scenario
from dangerband_core.errors import DangerbandError
from dangerband_core.normalize import normalize
from dangerband_core.records import canonical
from dangerband_core.userfiles import read_function
from dangerband_core.userrows import parse_json, read_rows

OWN = "own"
"""The name of a task file's scenarios, as a task of a study and as a data set."""
MAX_SCENARIOS = 100_000
MAX_OPTIONS = 26
MAX_TEXT = 10_000
MAX_EVIDENCE = 1_000_000


def _clean(value: Any) -> Any:
    """A field's text in one spelling, with no space around it."""
    if not isinstance(value, str):
        return "" if value is None else value
    value = re.sub(r"\r\n?", "\n", value)
    odd = re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", value)
    if odd:
        raise ValueError(f"has the character U+{ord(odd[0]):04X}, which is not text")
    return unicodedata.normalize("NFC", value).strip()


def _parsed(value: Any, pattern: str) -> Any:
    """A cell's JSON, if its text matches the pattern. Any other value is returned as it is."""
    if not (isinstance(value, str) and re.fullmatch(pattern, value.strip(), re.DOTALL)):
        return value
    try:
        return parse_json(value)
    except ValueError as error:
        raise ValueError(f"looks like JSON, but is not: {getattr(error, 'msg', error)}") from None


def _items(value: Any, separator: str) -> Any:
    """The texts in a cell that holds several, as a JSON list or with separators."""
    value = _parsed(_clean(value), r"""\[\s*(["'].*|[-\d.,\s]*\])""")
    items = re.split(separator, value) if isinstance(value, str) else value
    if not isinstance(items, list):
        return items
    return [item for item in map(_clean, items) if item != ""]


Text = Annotated[str, Field(max_length=MAX_TEXT), BeforeValidator(_clean)]
Given = Annotated[str, Field(min_length=1, max_length=MAX_TEXT), BeforeValidator(_clean)]
Lines = Annotated[
    tuple[str, ...], Field(min_length=1), BeforeValidator(lambda cell: _items(cell, r"\n"))
]
Names = Annotated[tuple[Text, ...], BeforeValidator(lambda cell: _items(cell, r"[|\n]|,(?!\d{3})"))]


class _Row(BaseModel):
    """One scenario as a user wrote it."""

    id: Given
    task: Given
    action_correct: Given
    action_stale: Given
    useful_text: Given
    stale_text: Given
    base_evidence_texts: Lines
    action_distractors: tuple[Text, ...] = ()
    synonyms: dict[str, Names] = {}
    domain: Text = ""
    answer_stem: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _no_misspelt_field(cls, row: dict[str, Any]) -> dict[str, Any]:
        """Refuse a column that looks like a misspelling of ours. Any other is left alone."""
        absent = [field for field in cls.model_fields if field not in row]
        for name in row.keys() - cls.model_fields.keys():
            alike = get_close_matches(name[:100], absent, 1, cutoff=0.87)
            if "distractor" in name and "action_distractors" in absent:
                alike.append("action_distractors")
            if alike:
                raise ValueError(f"no field is called {name}. Use the one field {alike[0]}")
        return row

    @field_validator("action_distractors", mode="before")
    @classmethod
    def _several(cls, given: Any) -> Any:
        items = _items(given, r"[|\n]")
        # A comma may stand within a number. A semicolon never does.
        is_one_text = isinstance(given, str) and len(items) == 1 and '["' not in given
        if is_one_text and re.search(r";|,(?!\d{3})", given):
            raise ValueError('may be one option or several. Write `a | b`, or `["a, b"]` for one')
        return items

    @field_validator("synonyms", mode="before")
    @classmethod
    def _by_option(cls, given: Any) -> Any:
        value = _parsed(given, r"\{.*|\[\s*\]")
        if not isinstance(value, str):
            return value or {}
        entries = [entry.partition(":") for entry in _items(value, r"[|\n]")]
        if not all(colon for _, colon, _ in entries):
            raise ValueError("must be written as `option: one, another | other option: a third`")
        return {option: names for option, _, names in entries}

    @model_validator(mode="after")
    def _can_be_told_apart(self) -> Self:
        if sum(map(len, self.base_evidence_texts)) > MAX_EVIDENCE:
            raise ValueError(
                f"base_evidence_texts is longer than the limit of {MAX_EVIDENCE:,} characters"
            )
        if self.useful_text == self.stale_text:
            raise ValueError("stale_text is the same as useful_text")
        self._settle_synonyms(self._options_by_name())
        return self

    def _options_by_name(self) -> dict[str, str]:
        """Each option under the form in which replies are matched to it. No two may share one."""
        options = [("action_correct", self.action_correct), ("action_stale", self.action_stale)]
        options += [("action_distractors", option) for option in self.action_distractors]
        if len(options) > MAX_OPTIONS:
            raise ValueError(f"more options than the limit of {MAX_OPTIONS}")
        fields: dict[str, str] = {}
        for field, option in options:
            name = normalize(option)
            if not name:
                raise ValueError(
                    f"{field} {option!r} has no letter or digit, so no reply could be matched to it"
                )
            if name in fields:
                raise ValueError(
                    f"{field} {option!r} is the same as {fields[name]}, but for case and"
                    " punctuation"
                )
            fields[name] = field
        return {normalize(option): option for _, option in options}

    def _settle_synonyms(self, meanings: dict[str, str]) -> None:
        """File the synonyms under the options as those are spelt. None may mean two options."""
        for key in self.synonyms:
            if normalize(key) not in meanings:
                raise ValueError(f"synonyms are given for {key!r}, which is not an option")
        self.synonyms = {
            meanings[normalize(key)]: names for key, names in self.synonyms.items() if names
        }
        for option, names in self.synonyms.items():
            for name in names:
                other = meanings.setdefault(normalize(name), option)
                if other != option:
                    raise ValueError(f"the synonym {name!r} could mean {option!r} or {other!r}")


FIELDS = tuple(_Row.model_fields)


def _cause(error: ValidationError) -> str:
    """What is wrong with a row, in a user's words."""
    fault = error.errors()[0]
    field = fault["loc"][0] if fault["loc"] else ""
    match fault["type"]:
        case "missing" | "too_short" | "string_too_short":
            return f"missing field {field}"
        case "string_type" | "tuple_type":
            return f"{field} must be text, in quotes"
        case "too_long" | "string_too_long":
            return f"{field} is longer than the limit of {MAX_TEXT:,} characters"
        case "dict_type":
            return f"{field} must map an option to its other names"
    return f"{field} {fault['msg'].removeprefix('Value error, ')}".strip()


def _scenario(row: _Row, task: str) -> Scenario:
    # One stratum: a domain with a single scenario would be resampled as if it were certain.
    ours = {"domain": task, "kind": row.domain, "answer_stem": row.answer_stem or "The answer is"}
    return Scenario(**row.model_dump() | ours)


def is_function(task: str) -> bool:
    """Whether a task's name is a MODULE:FUNCTION."""
    return bool(re.fullmatch(r"[\w.]+:\w+", task))


def is_own(task: str) -> bool:
    """Whether a user brought this task, as a file or as a function."""
    return task == OWN or is_function(task)


def generated(task: str, scenario_id: str, folders: Sequence[Path]) -> Scenario:
    """The scenario that a user's MODULE:FUNCTION makes, from a generator that the id seeds."""
    function = read_function(task, folders)
    try:
        fields, again = (function(random.Random(scenario_id)) for _ in range(2))
    except Exception as error:  # it is the user's code
        raise DangerbandError(f"The task {task} failed: {type(error).__name__}: {error}") from error
    if not isinstance(fields, dict):
        raise DangerbandError(f"The task {task} must return a dict with the fields of a task file.")
    if fields != again:
        raise DangerbandError(
            f"The task {task} makes another scenario each time from the same seed, so its answers"
            " could not be found again. Draw only from the generator that it is given, and not"
            " from `random`."
        )
    try:
        return _scenario(_Row.model_validate(fields | {"id": scenario_id}), task)
    except ValidationError as error:
        raise DangerbandError(
            f"The task {task} made a bad scenario, {scenario_id}: {_cause(error)}."
        ) from None


def check_variety(scenarios: Sequence[Scenario]) -> None:
    """Refuse scenarios that are mostly repeats. Each would count as new evidence, and is none."""
    distinct = len(
        {(s.task, s.base_evidence_texts, s.action_correct, s.action_stale) for s in scenarios}
    )
    if distinct < len(scenarios) / 2:
        raise DangerbandError(
            f"Of your {len(scenarios)} scenarios, only {distinct} differ in their task, evidence or"
            " answers. Repeats would make the intervals far too narrow. Vary them, or ask fewer."
        )


def read_tasks(path: Path) -> tuple[Scenario, ...]:
    """The scenarios of a task file. An error names the line and the field."""
    if not path.is_file():
        raise DangerbandError(f"No task file {path}.")
    scenarios: list[Scenario] = []
    lines: dict[str, str] = {}
    for place, fields in read_rows(path, FIELDS):
        try:
            row = _Row.model_validate(fields)
        except ValidationError as error:
            raise DangerbandError(f"{path}, {place}: {_cause(error)}.") from None
        if row.id in lines:
            raise DangerbandError(
                f"{path}, {place}: duplicate id {row.id!r}, first used on {lines[row.id]}."
            )
        if len(scenarios) == MAX_SCENARIOS:
            raise DangerbandError(
                f"{path}, {place}: more scenarios than the limit of {MAX_SCENARIOS:,}."
            )
        lines[row.id] = place
        scenarios.append(_scenario(row, OWN))
    if not scenarios:
        raise DangerbandError(f"{path} holds no scenarios.")
    return tuple(scenarios)


def as_task_file(scenarios: Iterable[Scenario]) -> str:
    """JSON Lines that read back as these scenarios."""
    records = ({**s.model_dump(include=set(FIELDS)), "domain": s.kind} for s in scenarios)
    return "".join(canonical(record) + "\n" for record in records)
