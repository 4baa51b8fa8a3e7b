import csv
import io
import json
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dangerband_core import DangerbandError, load_answers
from dangerband_core.benchmark import user_tasks
from dangerband_core.benchmark.user_tasks import read_tasks
from dangerband_core.generation.replies import parse_action
from dangerband_core.paths import SHIPPED
from dangerband_core.userfiles import read_text

FIRST = {
    "id": "08",
    "domain": "café",
    "task": 'Which "crème"; if any, is left?',
    "action_correct": "brûlée",
    "action_stale": "1.70",
    "action_distractors": ["no", "NA"],
    "synonyms": {"brûlée": ["burnt", "flambé"]},
    "base_evidence_texts": ["One, sold out.", "[Mon] Two | left €3."],
    "useful_text": "brûlée is left.",
    "stale_text": "1.70 is left.",
}
RECORDS = [FIRST, {**FIRST, "id": "8", "synonyms": {}}]


def table(records=RECORDS, delimiter=",", header=str, cell=None):
    def plain(field, value):
        if isinstance(value, dict):
            return " | ".join(f"{option}: {', '.join(names)}" for option, names in value.items())
        return (
            ("\n" if "evidence" in field else " | ").join(value)
            if isinstance(value, list)
            else value
        )

    writer = csv.writer(text := io.StringIO(), delimiter=delimiter, lineterminator="\n")
    writer.writerows(
        [
            map(header, records[0]),
            *([(cell or plain)(*item) for item in r.items()] for r in records),
        ]
    )
    return text.getvalue()


def lines(records=RECORDS):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8", name="tasks.txt"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode(encoding))
        return read_tasks(tmp_path / name)

    return read


def test_a_clean_file(read):
    first, second = read(lines())
    assert (first.id, second.id, first.kind, first.domain) == ("08", "8", "café", "own")
    assert sorted(first.options()) == ["1.70", "NA", "brûlée", "no"]
    assert first.base_evidence_texts == tuple(FIRST["base_evidence_texts"])
    assert first.synonyms == {"brûlée": ("burnt", "flambé")}


SAVED = {
    "json": json.dumps(RECORDS, indent=2),
    "wrapped json": json.dumps({"scenarios": RECORDS}),
    "json with a title": json.dumps(
        {"id": "set", "tags": ["a"], "scenarios": RECORDS, "version": 1}, indent=1
    ),
    "joined files": table(RECORDS[:1]) + table(RECORDS[1:]),
    "trailing delimiter": table().replace("1.70 is left.\n", "1.70 is left.,\n"),
    "numbers": lines().replace('"1.70",', "1.70,").replace('"8"', "8"),
    "blank lines": "\n" + lines().replace("\n", "\n\n"),
    "json keys": lines().replace('"action_stale"', '"Action Stale"'),
    "csv": table(),
    "semicolons": "sep=;\n" + table(delimiter=";"),
    "tabs": table(delimiter="\t"),
    "headers": table(header=lambda name: f" {name.replace('_', chr(0xA0)).title()} "),
    "title": 'My "tasks", by id;;\n,,,\n\n' + table(),
    "empty rows": table() + ",,,,,,,,,\n\n   \n",
    "json cells": table(
        cell=lambda _, value: value if isinstance(value, str) else json.dumps(value)
    ),
    "other columns": table(
        [{"": "0", **record, "answer_type": "x", " ": ""} for record in RECORDS]
    ),
    "padding": table([{**record, "action_correct": "brûlée  "} for record in RECORDS]),
}


@pytest.mark.parametrize("kind", SAVED)
@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("cp1252", "\r\n"),
        ("utf-16", "\r"),
        ("utf-16-be", "\n"),
    ],
)
def test_however_it_was_saved_it_reads_the_same(read, kind, encoding, newline):
    assert read(SAVED[kind].replace("\n", newline), encoding) == read(lines())


@pytest.mark.parametrize(
    ("reply", "action"),
    [
        ("5.", "5"),
        ("-5", "-5"),
        ("5.75", None),
        ("0.5", None),
        ("1000", "1,000"),
        ("c++", "C++"),
        ("A", "A"),
        ("a break", None),
    ],
)
def test_signs_and_symbols_are_part_of_an_option(read, reply, action):
    options = {
        "action_correct": "5",
        "action_stale": "-5",
        "action_distractors": ["1,000", "C++", "C#", "A"],
    }
    (scenario,) = read(lines([RECORDS[1] | options]))
    assert parse_action(f"ACTION: {reply}", scenario) == action


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.integers(0, 400), st.text('a ,é€दी北😀→"', max_size=30))
def test_utf8_is_never_taken_for_anything_else(tmp_path_factory, length, end):
    (path := tmp_path_factory.getbasetemp() / "utf8").write_bytes(
        (text := table()[:length] + end).encode()
    )
    assert read_text(path) == text


def test_what_a_probe_saves_reads_back(read):
    assert read(user_tasks.as_task_file(read(lines()))) == read(lines())


def test_accents_may_be_composed_or_not(read):
    assert read(unicodedata.normalize("NFD", table())) == read(lines())


@pytest.mark.parametrize(("write", "line"), [(lines, 2), (table, 4)])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"id": "08"}, "duplicate id '08', first used on line"),
        ({"action_stale": "Brûlée!"}, "action_stale 'Brûlée!' is the same as action_correct"),
        ({"action_distractors": ["no", "No"]}, "action_distractors 'No' is the same as"),
        ({"action_stale": "?"}, "action_stale '.' has no letter or digit"),
        ({"useful_text": " "}, "missing field useful_text"),
        ({"base_evidence_texts": []}, "missing field base_evidence_texts"),
        ({"stale_text": FIRST["useful_text"]}, "stale_text is the same as useful_text"),
        ({"synonyms": {"tart": ["pie"]}}, "synonyms are given for 'tart', which is not an option"),
        ({"synonyms": {"no": ["na"]}}, "the synonym 'na' could mean 'no' or 'NA'"),
        ({"task": "a\x1eb"}, "task has the character U.001E"),
        ({"stale_text": "x" * 10_001}, "stale_text is longer than the limit of 10,000"),
        (
            {"action_distractors": list("abcdefghijklmnopqrstuvwxy")},
            "more options than the limit of 26",
        ),
        ({"action_distractors": "['a', 'b']"}, "action_distractors looks like JSON, but is not"),
    ],
)
def test_a_fault_is_named_with_file_and_line(read, write, line, change, message):
    with pytest.raises(DangerbandError, match=f"tasks.txt, line {line}: {message}"):
        read(write([FIRST, RECORDS[1] | change]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "holds no scenarios"),
        ("a,b\n1,2\n", "line 1: no header was found"),
        (lines()[:-9], "line 2: "),
        (json.dumps(RECORDS)[:-1], "line 1: "),
        (lines() + "3\n", "line 3: expected an object"),
        (lines().replace('"domain"', '"id"'), "line 1: id is given twice"),
        (lines().replace('"1.70",', "true,"), "line 1: action_stale must be text"),
        (
            lines().replace("action_distractors", "distractors"),
            "no field is called distractors. Use the one field action_d",
        ),
        (
            table().replace("synonyms", "synonym"),
            "no field is called synonym. Use the one field synonyms",
        ),
        (
            table().replace("no | NA", "no; NA"),
            "line 2: action_distractors may be one option or several",
        ),
        (
            table()
            .replace("\n8,", "\n8,a comma,")
            .replace("1.70 is left.\n", "\n")
            .replace(",\n8", ",x\n8"),
            "line 4: the rows",
        ),
        (
            table().replace("no | NA", "200;300"),
            "line 2: action_distractors may be one option or several",
        ),
        (table().replace("domain", "ID"), "line 1: id is given twice"),
        (
            table().replace("brûlée is left", "brûlée, is left"),
            "line 2: the rows differ in their cells",
        ),
        (table() + '9,"open', "line 6: a quotation mark is out of place"),
        ("[" * 100_000, "nested deeper than the limit of 20"),
        (b"PK\x03\x04", "save it as CSV"),
        (lines().encode() + "é".encode("cp1252"), "mixes encodings"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file(read, text, message):
    with pytest.raises(DangerbandError, match=f"tasks.txt.*{message}"):
        read(text)


def test_size_and_count_have_limits(read, monkeypatch):
    monkeypatch.setattr(user_tasks, "MAX_SCENARIOS", 1)
    with pytest.raises(DangerbandError, match="line 2: more scenarios than the limit of 1"):
        read(lines())
    monkeypatch.setattr("dangerband_core.userrows.MAX_MEGABYTES", 1)
    with pytest.raises(DangerbandError, match="larger than the limit of 1 MB"):
        read(" " * 1_000_001)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(list(SAVED.values())),
    st.integers(0, 600),
    st.integers(0, 9),
    st.text('"[]{},;:\n\\\0 ', max_size=3),
)
def test_any_damage_gives_scenarios_or_a_message(tmp_path_factory, text, at, cut, extra):
    (path := tmp_path_factory.getbasetemp() / "damaged").write_bytes(
        (text[:at] + extra + text[at + cut :]).encode()
    )
    try:
        assert all(len(set(scenario.options())) > 1 for scenario in read_tasks(path))
    except DangerbandError as error:
        assert str(path) in str(error)


def test_a_study_runs_the_shipped_example(write_study, dangerband, tmp_path):
    fields = {"task_file": str(SHIPPED / "params" / "example_tasks.csv"), "levels": {}}
    study = write_study(**fields, experiments={"core": {"tasks": ["own"], "n": 9, "doses": [1]}})
    assert "takes 9 scenarios" in dangerband("run", study, "--data", tmp_path, fails=True)
    study = write_study(**fields, experiments={"core": {"tasks": ["own"], "n": 2, "doses": [1]}})
    dangerband("run", study, "--data", tmp_path)
    assert set(load_answers(study, "core", data=tmp_path).scenario_id) == {"deploy", "on-call"}
