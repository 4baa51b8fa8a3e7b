"""Reading MuSiQue and HotpotQA, in their official layouts and in those of the Hugging Face hub."""

import html
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.userfiles.text import read_text

HUB_FILES = {
    "musique": ("dgslibisey/MuSiQue", "musique_ans_v1.0_dev.jsonl"),
    "hotpotqa": ("hotpotqa/hotpot_qa", "distractor/validation-00000-of-00001.parquet"),
}


class Paragraph(NamedTuple):
    title: str
    text: str
    gold: bool


class Question(NamedTuple):
    id: str
    kind: str
    """`2hop`, `3hop` or `4hop`; `bridge` or `comparison`."""
    question: str
    answer: str
    paragraphs: tuple[Paragraph, ...]
    aliases: tuple[str, ...] = ()
    intermediate_answers: tuple[str, ...] = ()
    subquestions: frozenset[str] = frozenset()


def _clean(text: str) -> str:
    return " ".join(html.unescape(text).split())


def _rows(value: Any) -> Any:
    """The hub stores a list of records as a record of lists."""
    if isinstance(value, dict):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return value


def _musique(record: dict[str, Any]) -> Question:
    steps, paragraphs = _rows(record["question_decomposition"]), _rows(record["paragraphs"])
    if not record.get("answerable", True):
        raise ValueError("it is unanswerable; use MuSiQue-Ans, not MuSiQue-Full")
    return Question(
        id=record["id"],
        kind=f"{len(steps)}hop",
        question=_clean(record["question"]),
        answer=_clean(record["answer"]),
        paragraphs=tuple(
            Paragraph(_clean(p["title"]), _clean(p["paragraph_text"]), p["is_supporting"]) for p in paragraphs
        ),
        aliases=tuple(map(_clean, record["answer_aliases"])),
        intermediate_answers=tuple(_clean(step["answer"]) for step in steps[:-1]),
        subquestions=frozenset(str(step["id"]) for step in steps),
    )


def _hotpotqa(record: dict[str, Any]) -> Question:
    context, facts = record["context"], record["supporting_facts"]
    if record["type"] not in ("bridge", "comparison"):
        raise ValueError(f"its type is {record['type']!r}, not 'bridge' or 'comparison'")
    if isinstance(context, dict):
        context, gold = zip(context["title"], context["sentences"], strict=True), set(facts["title"])
    else:
        gold = {title for title, _ in facts}
    return Question(
        id=record["_id"] if "_id" in record else record["id"],
        kind=record["type"],
        question=_clean(record["question"]),
        answer=_clean(record["answer"]),
        # Sentences carry their own leading spaces.
        paragraphs=tuple(Paragraph(_clean(t), _clean("".join(text)), t in gold) for t, text in context),
    )


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record, with the words that say where it stands in the file."""
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        from pyarrow import parquet

        records = parquet.read_table(path).to_pylist()
    else:
        text = read_text(path)
        decoder, position, records = json.JSONDecoder(), 0, []
        # One loop reads both a JSON array and JSON Lines, and its errors give the line in the file.
        while position < len(text):
            if text[position].isspace():
                position += 1
                continue
            value, position = decoder.raw_decode(text, position)
            records += value if isinstance(value, list) else [value]
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def read_questions(dataset: str, path: Path) -> dict[str, Question]:
    convert = {"musique": _musique, "hotpotqa": _hotpotqa}[dataset]
    questions: dict[str, Question] = {}
    try:
        records = _records(path)
    except (ValueError, RecursionError) as error:
        raise DangerbandError(f"{path} is not JSON, JSON Lines or Parquet: {error}") from None
    for where, record in records:
        try:
            question = convert(record)
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it has no field {error}" if isinstance(error, KeyError) else error
            raise DangerbandError(f"{path}, {where}, is not a {dataset} record: {cause}.") from None
        if questions.setdefault(question.id, question) != question:
            raise DangerbandError(f"{path}, {where}: another record has the id {question.id}.")
    if not questions:
        raise DangerbandError(f"{path} holds no records.")
    return questions


def download(dataset: str) -> Path:
    from huggingface_hub import hf_hub_download

    repository, filename = HUB_FILES[dataset]
    try:
        return Path(hf_hub_download(repository, filename, repo_type="dataset"))
    # The hub client raises many unrelated types.
    except Exception as error:
        raise Incomplete(f"Cannot download {repository}. Give its dev set with --{dataset} FILE.") from error
