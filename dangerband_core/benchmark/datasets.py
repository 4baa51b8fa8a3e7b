"""Reading MuSiQue and HotpotQA, in their official layouts and in the Hugging Face hub's."""

import html
import json
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.userfiles import read_text
from dangerband_core.userrows import json_records

HUB_FILES = {
    "musique": ("dgslibisey/MuSiQue", "musique_ans_v1.0_dev.jsonl"),
    "hotpotqa": ("hotpotqa/hotpot_qa", "distractor/validation-00000-of-00001.parquet"),
}


class Paragraph(NamedTuple):
    """A paragraph of evidence. A gold one supports the answer."""

    title: str
    text: str
    gold: bool


class Question(NamedTuple):
    """A record of either data set."""

    id: str
    kind: str
    """`2hop`, `3hop` or `4hop`; `bridge` or `comparison`."""
    question: str
    answer: str
    paragraphs: tuple[Paragraph, ...]
    aliases: tuple[str, ...] = ()
    intermediate_answers: tuple[str, ...] = ()
    subquestions: frozenset[str] = frozenset()


class Unsupported(ValueError):
    """A well-formed record whose evidence lacks its answer, as many in HotpotQA's fullwiki do."""


def _check_support(named: Collection[Any], needed: int, texts: Mapping[Any, str]) -> None:
    """Refuse a record unless `texts` has each supporting paragraph that its annotation names."""
    if len(named) < needed or None in named:
        raise Unsupported("does not name all its supporting paragraphs")
    if not all(name in texts for name in named):
        raise Unsupported("lacks a supporting paragraph")
    if not all(texts.values()):
        raise Unsupported("has an empty supporting paragraph")


def _clean(text: str) -> str:
    return " ".join(html.unescape(text).split())


def _rows(value: Any) -> Any:
    """A list of records, which the hub stores as a record of lists."""
    if isinstance(value, dict):
        return [dict(zip(value, row, strict=True)) for row in zip(*value.values(), strict=True)]
    return value


def _musique(record: dict[str, Any]) -> Question:
    steps = _rows(record["question_decomposition"])
    paragraphs = _rows(record["paragraphs"])
    if not record.get("answerable", True):
        raise ValueError("it is unanswerable; use MuSiQue-Ans, not MuSiQue-Full")
    texts = {
        p.get("idx", i): _clean(p["paragraph_text"] or "")
        for i, p in enumerate(paragraphs)
        if p["is_supporting"]
    }
    named = [step["paragraph_support_idx"] for step in steps if "paragraph_support_idx" in step]
    _check_support(named or texts, max(len(steps), 2), texts)
    return Question(
        id=record["id"],
        kind=f"{len(steps)}hop",
        question=_clean(record["question"]),
        answer=_clean(record["answer"]),
        paragraphs=tuple(
            Paragraph(_clean(p["title"]), _clean(p["paragraph_text"]), p["is_supporting"])
            for p in paragraphs
        ),
        aliases=tuple(map(_clean, record["answer_aliases"])),
        intermediate_answers=tuple(_clean(step["answer"]) for step in steps[:-1]),
        subquestions=frozenset(str(step["id"]) for step in steps),
    )


def _hotpotqa(record: dict[str, Any]) -> Question:
    context = record["context"]
    facts = record["supporting_facts"]
    if record["type"] not in ("bridge", "comparison"):
        raise ValueError(f"its type is {record['type']!r}, not 'bridge' or 'comparison'")
    if isinstance(context, dict):
        context = zip(context["title"], context["sentences"], strict=True)
        gold = set(facts["title"])
    else:
        gold = {title for title, _ in facts}
    # Sentences carry their own leading spaces.
    paragraphs = [(title, _clean("".join(sentences or ()))) for title, sentences in context]
    _check_support(gold, 2, {title: text for title, text in paragraphs if title in gold})
    return Question(
        id=record["_id"] if "_id" in record else record["id"],
        kind=record["type"],
        question=_clean(record["question"]),
        answer=_clean(record["answer"]),
        paragraphs=tuple(
            Paragraph(_clean(title), text, title in gold) for title, text in paragraphs
        ),
    )


def _records(path: Path) -> Iterator[tuple[str, Any]]:
    """Each record, with the words that say where it stands in the file."""
    with path.open("rb") as file:
        is_parquet = file.read(4) == b"PAR1"
    if is_parquet:
        from pyarrow import parquet

        records = parquet.read_table(path).to_pylist()
    else:
        records = [record for _, record in json_records(read_text(path), json.loads)]
    return ((f"record {number}", record) for number, record in enumerate(records, 1))


def read_questions(dataset: str, path: Path) -> dict[str, Question]:
    """The usable records in a data set's file, by their id."""
    convert = {"musique": _musique, "hotpotqa": _hotpotqa}[dataset]
    questions: dict[str, Question] = {}
    skipped: list[str] = []
    try:
        records = _records(path)
    except (ValueError, RecursionError) as error:
        raise DangerbandError(f"{path} is not JSON, JSON Lines or Parquet: {error}") from None
    for where, record in records:
        try:
            question = convert(record)
        except Unsupported as fault:
            skipped.append(f"{where} {fault}")
            continue
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            cause = f"it has no field {error}" if isinstance(error, KeyError) else error
            raise DangerbandError(f"{path}, {where}, is not a {dataset} record: {cause}.") from None
        if questions.setdefault(question.id, question) != question:
            raise DangerbandError(f"{path}, {where}: another record has the id {question.id}.")
    if not questions:
        why = f" that can be used: {skipped[0]}" if skipped else ""
        raise DangerbandError(f"{path} holds no records{why}.")
    if skipped:
        count = f"{len(skipped):,} of {len(skipped) + len(questions):,} records"
        notice(f"{path}: skipping {count}, whose evidence is not whole. The first: {skipped[0]}.")
    return questions


def download(dataset: str) -> Path:
    """The file of a data set's dev split, from the hub."""
    from huggingface_hub import hf_hub_download

    repository, filename = HUB_FILES[dataset]
    try:
        return Path(hf_hub_download(repository, filename, repo_type="dataset"))
    # The hub client raises many unrelated types.
    except Exception as error:
        raise Incomplete(
            f"Cannot download {repository}. Give its dev set with --{dataset} FILE."
        ) from error
