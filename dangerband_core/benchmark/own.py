"""A user's own tasks: scenarios with the paper's fields (App. A), read from a file."""

import re
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from dangerband_core.benchmark.scenario import Scenario, normalise
from dangerband_core.errors import DangerbandError
from dangerband_core.records import canonical
from dangerband_core.userfiles.rows import parse_json, read_rows

OWN = "own"
"""Their name as a task of a study, and as a data set."""
TEXTS = ("id", "task", "action_correct", "action_stale", "useful_text", "stale_text")
REQUIRED = (*TEXTS, "base_evidence_texts")
FIELDS = (*REQUIRED, "action_distractors", "synonyms", "domain", "answer_stem")
MAX_SCENARIOS, MAX_OPTIONS, MAX_TEXT, MAX_EVIDENCE = 100_000, 26, 10_000, 1_000_000


def read_tasks(path: Path) -> tuple[Scenario, ...]:
    if not path.is_file():
        raise DangerbandError(f"No task file {path}.")
    scenarios, lines = list[Scenario](), dict[str, int]()
    for line, row in read_rows(path, FIELDS):
        try:
            scenario = _scenario(row)
            if scenario.id in lines:
                raise ValueError(f"duplicate id {scenario.id!r}, first used on line {lines[scenario.id]}")
            if len(scenarios) == MAX_SCENARIOS:
                raise ValueError(f"more scenarios than the limit of {MAX_SCENARIOS:,}")
        except ValueError as error:
            raise DangerbandError(f"{path}, line {line}: {error}.") from None
        lines[scenario.id] = line
        scenarios.append(scenario)
    if not scenarios:
        raise DangerbandError(f"{path} holds no scenarios.")
    return tuple(scenarios)


def as_task_file(scenarios: Iterable[Scenario]) -> str:
    """JSON Lines that read back as these scenarios."""
    records = ({**s.model_dump(include=set(FIELDS)), "domain": s.kind} for s in scenarios)
    return "".join(canonical(record) + "\n" for record in records)


def _scenario(row: dict[str, Any]) -> Scenario:
    # Other columns are the user's business, unless one looks like a misspelling of ours.
    for name in row.keys() - set(FIELDS):
        absent = [field for field in FIELDS if field not in row]
        alike = get_close_matches(name[:100], absent, 1, cutoff=0.87)
        for meant in alike or [field for field in absent if "distractor" in field and "distractor" in name]:
            raise ValueError(f"no field is called {name}. Use the one field {meant}")
    texts = {field: _text(field, row.get(field)) for field in TEXTS}
    evidence = _texts("base_evidence_texts", row.get("base_evidence_texts"), r"\n", MAX_EVIDENCE)
    if missing := [field for field in REQUIRED if not {**texts, "base_evidence_texts": evidence}[field]]:
        raise ValueError(f"missing field {', '.join(missing)}")
    if sum(map(len, evidence)) > MAX_EVIDENCE:
        raise ValueError(f"base_evidence_texts is longer than the limit of {MAX_EVIDENCE:,} characters")
    if texts["useful_text"] == texts["stale_text"]:
        raise ValueError("stale_text is the same as useful_text")
    distractors = _texts("action_distractors", given := row.get("action_distractors"), r"[|\n]")
    if isinstance(given, str) and len(distractors) == 1 and '["' not in given and re.search(r"[,;](?!\d{3})", given):
        raise ValueError('action_distractors may be one option or several. Write `a | b`, or `["a, b"]` for one')
    options = [(field, texts[field]) for field in ("action_correct", "action_stale")]
    options += [("action_distractors", distractor) for distractor in distractors]
    if len(options) > MAX_OPTIONS:
        raise ValueError(f"more options than the limit of {MAX_OPTIONS}")
    return Scenario(
        **texts,
        domain=OWN,  # one stratum: a domain with a single scenario would be resampled as if it were certain
        kind=_text("domain", row.get("domain")),
        base_evidence_texts=evidence,
        action_distractors=distractors,
        synonyms=_synonyms(row.get("synonyms"), options),
        answer_stem=_text("answer_stem", row.get("answer_stem")) or "The answer is",
    )


def _text(field: str, value: Any, limit: int = MAX_TEXT) -> str:
    if value is None:
        return ""
    if not isinstance(value, str):
        raise ValueError(f"{field} must be text, in quotes")
    if len(value) > limit:
        raise ValueError(f"{field} is longer than the limit of {limit:,} characters")
    value = re.sub(r"\r\n?", "\n", value)
    if odd := re.search(r"[\x00-\x08\x0b-\x1f\ud800-\udfff]", value):
        raise ValueError(f"{field} has the character U+{ord(odd[0]):04X}, which is not text")
    return unicodedata.normalize("NFC", value).strip()


def _parsed(field: str, value: Any, opening: str) -> Any:
    """A cell of a table may hold JSON."""
    if not (isinstance(value, str) and re.fullmatch(opening, value.strip(), re.DOTALL)):
        return value
    try:
        return parse_json(value)
    except ValueError as error:
        raise ValueError(f"{field} looks like JSON, but is not: {getattr(error, 'msg', error)}") from None


def _texts(field: str, value: Any, separator: str, limit: int = MAX_TEXT) -> tuple[str, ...]:
    value = _parsed(field, value, r"""\[\s*(["'].*|[-\d.,\s]*\])""")
    items = value if isinstance(value, list) else re.split(separator, _text(field, value, limit))
    return tuple(filter(None, (_text(field, item, limit) for item in items)))


def _synonyms(value: Any, options: list[tuple[str, str]]) -> dict[str, tuple[str, ...]]:
    """Also checks that a reply can tell all options and synonyms apart."""
    meanings: dict[str, tuple[str, str]] = {}
    for field, option in options:
        if not (name := normalise(option)):
            raise ValueError(f"{field} {option!r} has no letter or digit, so no reply could be matched to it")
        if name in meanings:
            raise ValueError(f"{field} {option!r} is the same as {meanings[name][0]}, but for case and punctuation")
        meanings[name] = field, option
    value = _parsed("synonyms", value, r"\{.*|\[\s*\]")
    if isinstance(value, str):
        entries = [entry.partition(":") for entry in _texts("synonyms", value, r"[|\n]")]
        if not all(colon for _, colon, _ in entries):
            raise ValueError("write synonyms as `option: one, another | other option: a third`")
        value = {option: names for option, _, names in entries}
    if value and not isinstance(value, dict):
        raise ValueError("synonyms must map an option to its other names")
    synonyms, spelled = dict[str, tuple[str, ...]](), {normalise(option): option for _, option in options}
    for key, names in (value or {}).items():
        if normalise(key) not in spelled:
            raise ValueError(f"synonyms are given for {key!r}, which is not an option")
        option = spelled[normalise(key)]
        synonyms[option] = _texts("synonyms", names, r"[|\n]|,(?!\d{3})")
        for name in synonyms[option]:
            if (other := meanings.setdefault(normalise(name), ("synonyms", option))[1]) != option:
                raise ValueError(f"the synonym {name!r} could mean {option!r} or {other!r}")
    return {option: names for option, names in synonyms.items() if names}
