import json
import re

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from dangerband_core import load_answers
from dangerband_core.benchmark import multihop
from dangerband_core.benchmark.datasets import Paragraph, Question, read_questions
from dangerband_core.errors import DangerbandError
from tests.invented import hotpotqa, musique, write_files


@pytest.fixture
def read(tmp_path):
    def read(dataset, *records, encoding="utf-8"):
        (tmp_path / "file").write_text(json.dumps(records, ensure_ascii=False), encoding=encoding)
        return list(read_questions(dataset, tmp_path / "file").values())

    return read


def as_columns(rows):
    return {key: [row[key] for row in rows] for key in rows[0]}


def test_the_hub_layouts_read_as_the_official_ones(read, tmp_path):
    official = hotpotqa(1)
    hub = {key: value for key, value in official.items() if key != "_id"} | {
        "id": official["_id"],
        "context": as_columns([{"title": t, "sentences": s} for t, s in official["context"]]),
        "supporting_facts": as_columns(
            [{"title": t, "sent_id": s} for t, s in official["supporting_facts"]]
        ),
    }
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([hub]), tmp_path / "hub.parquet")
    assert read("hotpotqa", official) == list(
        read_questions("hotpotqa", tmp_path / "hub.parquet").values()
    )
    assert read("hotpotqa", hub)[0].paragraphs[3] == ("Port 1 3", "Secret 3. More {text}.", True)

    official = musique(1)
    hub = official | {
        key: as_columns(official[key]) for key in ("paragraphs", "question_decomposition")
    }
    assert read("musique", official) == read("musique", hub)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_again_on_windows(read, encoding):
    assert read("musique", musique(1, answer="Zoë"), encoding=encoding)[0].answer == "Zoë"


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ([], "holds no records"),
        ([hotpotqa(1)], "record 1, is not a musique record: it has no field"),
        ([musique(1), musique(2, answerable=False)], "record 2.*MuSiQue-Ans"),
        ([musique(1), musique(1, answer="Other")], "record 2: another record has the id"),
    ],
)
def test_a_wrong_record_is_named(read, records, message):
    with pytest.raises(DangerbandError, match=message):
        read("musique", *records)


def test_an_unknown_question_type_is_refused(read):
    with pytest.raises(DangerbandError, match="its type is 'Bridge'"):
        read("hotpotqa", hotpotqa(1, type="Bridge"))


def test_a_cut_file_is_refused_with_its_line(tmp_path):
    (tmp_path / "cut").write_text(json.dumps(musique(1)) + "\n" + json.dumps(musique(2))[:50])
    with pytest.raises(DangerbandError, match="line 2"):
        read_questions("musique", tmp_path / "cut")


@pytest.mark.parametrize(
    "title",
    [
        "Salt & Stone",
        "salt &amp; stone",
        "The Salt & Stone",
        "Salt & Stone (band)",
        "Salt & Stone Live",
        "Stone",
    ],
)
def test_no_option_is_another_name_for_the_answer(read, title):
    record = hotpotqa(1, answer="Salt & Stone", supporting_facts=[[title, 0], ["Port 1 7", 0]])
    record["context"][0][0] = title
    wrong = multihop.wrong_options(*read("hotpotqa", record))
    assert wrong[0] == "Port 1 7" and len(wrong) == 3 and "stone" not in " ".join(wrong).lower()


def test_aliases_and_repeated_titles_are_not_options(read):
    record = musique(1, 3, answer_aliases=["wren1x1"])
    record["paragraphs"][0]["title"] = record["paragraphs"][1]["title"] = "Wren1x0"
    wrong = multihop.wrong_options(*read("musique", record))
    assert wrong[:2] == ["Wren1x0", "Isle 1 Gamma"] and wrong[2] in (
        "Isle 1 Delta",
        "Tolvey",
        "Orrin",
        "Maske",
    )


def test_only_yes_or_no_answers_become_two_options_with_two_rotations(read):
    closed, entity = read(
        "hotpotqa", hotpotqa(1, type="comparison", answer="no"), hotpotqa(2, type="comparison")
    )
    closed, entity = (
        multihop.recast(question, "hotpotqa", "short", "x") for question in (closed, entity)
    )
    assert sorted(closed.options()) == ["no", "yes"] and list(closed.rotations) == [0, 1]
    assert len(entity.options()) == 4 and not {"yes", "no"} & set(entity.options())


def test_context_strata_keep_the_question_its_gold_paragraphs_and_its_options(read):
    (question,) = read("hotpotqa", hotpotqa(1))
    strata = [multihop.recast(question, "hotpotqa", level, "x") for level in ("p3", "p6", "p10")]
    assert [len(s.base_evidence_texts) for s in strata] == [3, 6, 10]
    assert len({(s.task, s.options()) for s in strata}) == 1
    assert all(
        {"Port 1 3", "Port 1 7"} <= {t.partition(":")[0] for t in s.base_evidence_texts}
        for s in strata
    )


def test_records_that_share_a_subquestion_come_last(read):
    records = [musique(i) for i in range(12)]
    for record in records[:8]:
        record["question_decomposition"][0]["id"] = 1
    order = multihop.pools(read("musique", *records), "v1")["2hop"]
    assert len(order) == 12 and {record["id"] for record in records[8:]} <= set(order[:5])


@pytest.mark.parametrize("decoding", ["closed", "free"])
def test_no_text_is_stored_and_a_fuller_file_rebuilds_the_same_scenarios(
    dangerband, write_study, tmp_path, decoding
):
    experiments = {"external": {"tasks": ["musique/2hop", "hotpotqa/short"], "n": 4, "doses": [2]}}
    study = write_study(experiments=experiments, decoding=decoding)
    data = ["--data", tmp_path / "data"]
    sample = write_files(tmp_path / "sample", range(3))
    fuller = write_files(tmp_path / "fuller", range(40))
    dangerband("run", study, *data, *sample)
    stored = " ".join(path.read_text() for path in (tmp_path / "data").rglob("*.json*"))
    assert "2hop__" in stored and '"reply"' not in stored
    assert not any(word in stored for word in ("ecret", "Wren", "Quay", "Isle", "Port"))
    assert load_answers(study, "external", data=tmp_path / "data").scenario_id.nunique() == 4

    export = ["export", "--study", study, "--experiment", "external", *data]
    assert dangerband(*export, "--prompts", *fuller) == dangerband(*export, "--prompts", *sample)
    row = json.loads(dangerband(*export, "--prompts", *fuller).splitlines()[-1])
    assert "Secret" in row["prompt"] and " | ".join(row["options"]) in row["prompt"]
    assert "Generated 0" in dangerband("run", study, *data, *fuller)
    assert "8 same" in dangerband("verify", "--study", study, "--replay", 8, *data, *fuller)

    assert "<sha256:" in dangerband(*export)
    (table,) = tmp_path.glob("data/.tables/*/*/*.parquet")
    assert not re.search("ecret|Wren|Quay|Isle|Port", pd.read_parquet(table).to_json())
    assert "FILE" in dangerband(*export, "--prompts", fails=True)
    assert "Leaving out hotpotqa" in dangerband(
        "verify", "--study", study, "--replay", 2, *data, *sample[:2]
    )
    sample[1].write_text(sample[1].read_text().replace("Secret text", "Edited text"))
    assert "differs from the one that was frozen" in dangerband(
        *export, "--prompts", *sample, fails=True
    )


def without_second_hop(**step):
    record = musique(2)
    for number, own in enumerate(record["question_decomposition"]):
        own["paragraph_support_idx"] = number
    record["question_decomposition"][1] |= step
    return record


def with_blank_gold():
    record = hotpotqa(2)
    record["context"][3][1] = [" ", ""]
    return record


@pytest.mark.parametrize(
    ("dataset", "record", "fault"),
    [
        (
            "hotpotqa",
            hotpotqa(2, supporting_facts=[["Port 2 3", 0], ["Elsewhere", 0]]),
            "lacks a supporting",
        ),
        ("hotpotqa", hotpotqa(2, supporting_facts=[]), "does not name all its supporting"),
        ("hotpotqa", with_blank_gold(), "has an empty supporting"),
        (
            "musique",
            without_second_hop(paragraph_support_idx=None),
            "does not name all its supporting",
        ),
        ("musique", without_second_hop(paragraph_support_idx=30), "lacks a supporting"),
        (
            "musique",
            musique(2, paragraphs=musique(2)["paragraphs"][1:]),
            "does not name all its supporting",
        ),
    ],
)
def test_a_record_without_its_evidence_is_skipped_with_a_notice(
    read, capsys, dataset, record, fault
):
    whole = {"hotpotqa": hotpotqa, "musique": musique}[dataset](1)
    assert len(read(dataset, whole, record)) == 1
    assert (
        f"skipping 1 of 2 records, whose evidence is not whole. The first: record 2 {fault}"
        in capsys.readouterr().err
    )
    with pytest.raises(DangerbandError, match=f"no records that can be used: record 1 {fault}"):
        read(dataset, record)


def question(answer, *gold, ask="What is it?"):
    others = [
        ("Tolvey", "Tolvey is a small town by the sea. It was dredged in 1902."),
        ("Ida Maske", "Ida Maske (born 4 May 1931) is a sculptor."),
        ("Orrin Light (lighthouse)", "Orrin Light was lit in 1874."),
        ("Kestrel Days", "Kestrel Days is a novel."),
    ]
    paragraphs = [Paragraph(*p, gold=True) for p in (*gold, ("Amber Regatta", "It began in 1888."))]
    return Question(
        "q", "bridge", ask, answer, (*paragraphs, *(Paragraph(*p, gold=False) for p in others))
    )


@pytest.mark.parametrize(
    ("answer", "title", "text"),
    [
        ("Orla Venn", "Orla M. Venn", "She rows."),
        ("Robert James Quill", "Bob Quill", "He rows."),
        ("Zoë Pellé", "Zoe Pelle", "She rows."),
        ("Orla Venn", "Skerry", "Orla Venn (born 1970), or Skerry, is a singer."),
        ("Skerry", "Orla Venn", "Orla Venn is a singer, known to all as Skerry."),
        ("Hexby Rowing Club", "HRC", "It rows."),
        ("12th Hexby Fair", "1990 Hexby Fair", "It rained."),
        ("the 1990 vote", "1990 Hexby council elections", "It rained."),
    ],
)
def test_no_typed_option_is_another_name_for_the_answer(answer, title, text):
    wrong = multihop.typed_options(question(answer, (title, text)))
    assert len(wrong) == 3 and title not in wrong


def test_typed_options_are_of_the_answers_type_where_the_record_allows():
    years = multihop.typed_options(
        question("in 1951", ("Hexby", "It flooded in 1951, with 300 homes lost."))
    )
    assert years[0] == "in 1888" and sorted(years[1:]) == ["in 1874", "in 1902"]
    assert not any("1960" in option for option in multihop.typed_options(question("1951 to 1960")))
    assert multihop.typed_options(question("Orla Venn", ask="Who won?"))[:2] == [
        "Amber Regatta",
        "Ida Maske",
    ]
    assert multihop.typed_options(question("Hexby", ask="Where is it?"))[:2] == [
        "Amber Regatta",
        "Tolvey",
    ]


def test_gold_levels_show_gold_paragraphs_alone_and_keep_development_records_out(read):
    questions = read("musique", *map(musique, range(40)))
    scenario = multihop.recast(questions[0], "musique", "gold_2hop", "x")
    assert [text.partition(":")[0] for text in scenario.base_evidence_texts] == [
        "Isle 0 Alpha",
        "Isle 0 Beta",
    ]
    development, study = (
        set(multihop.pools(questions, seed, typed=True)["2hop"]) for seed in ("dev", "v2")
    )
    assert development and not development & study and len(development | study) == 40
