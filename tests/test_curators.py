import asyncio
import json

import pytest

from dangerband_core import (
    DangerbandError,
    drop_duplicates,
    drop_superseded,
    keep_first,
    keep_last,
    pick_note,
)
from dangerband_core.benchmark.study import load_study
from dangerband_core.scoring.table import AnswerTables

NOTES = ["Red leads.", "Blue leads.", "Red leads.", "Blue leads, by two."]


def test_the_rules():
    assert drop_duplicates(iter(NOTES)) == ["Blue leads.", "Red leads.", "Blue leads, by two."]
    assert (keep_first(NOTES), keep_last(NOTES)) == (["Red leads."], ["Blue leads, by two."])
    assert (
        drop_duplicates([]) == keep_first([]) == keep_last([]) == pick_note([], pytest.fail) == []
    )
    with pytest.raises(DangerbandError, match="not one text"):
        keep_last("Red leads.")


def test_only_a_later_note_on_its_own_topic_supersedes_a_note():
    def topic(note):
        return note.partition(":")[0] if ":" in note else None

    async def later(note):
        return topic(note)

    notes = ["Bring keys.", "room: Birch", "time: 9", "room: Cedar", "Bring keys.", "Handing over."]
    assert (
        drop_superseded(notes, topic)
        == asyncio.run(drop_superseded(notes, later))
        == [notes[0], *notes[2:]]
    )
    assert asyncio.run(drop_superseded([], later)) == []


@pytest.mark.parametrize(
    ("reply", "kept"),
    [
        ("Blue leads.", ["Blue leads."]),
        ('I would pass on "red leads".', ["Red leads."]),
        ("**Blue leads, by two**", ["Blue leads, by two."]),
        ("Red leads. Blue leads.", drop_duplicates(NOTES)),
        ('Not "Red leads."', drop_duplicates(NOTES)),
        ("Sacred leads", drop_duplicates(NOTES)),
        ("", drop_duplicates(NOTES)),
    ],
)
def test_a_pick_counts_only_if_it_quotes_one_note(reply, kept):
    assert pick_note(NOTES, lambda _: reply) == kept


def test_a_curator_sees_only_notes_and_old_conditions_are_not_asked_again(
    write_study, dangerband, tmp_path, tokenizer
):
    grid = {"curator": ["drop_duplicates", "keep_first", "model"], "position": ["end", "start"]}
    experiments = {"core": {"n": 1, "doses": [1]}, "curators": {"n": 1, "doses": [4], "vary": grid}}
    study = write_study(experiments=experiments)
    dangerband("run", study, "--experiment", "core", "--model", "a", "--data", tmp_path)
    # New are two picks, and four rotations each of the lone stale note and of the two notes in
    # reverse.
    assert "Generated 10 " in dangerband("run", study, "--model", "a", "--data", tmp_path)
    answers = AnswerTables(load_study(study), tmp_path).stored("curators")
    for row in answers.itertuples():
        prompts = (*row.step_prompts, row.prompt)
        assert row.tokens == sum(
            len(tokenizer.encode(prompt, add_special_tokens=False)) for prompt in prompts
        )
    for row in (
        picked := answers.query("arm.str.startswith('model') and policy == 'full'")
    ).itertuples():
        assert (
            row.evidence not in row.step_prompts[0]
            and f"Notes:\n{row.step_replies[0]}\n\nOptions" in row.prompt
        )
    assert len(picked) == 8
    rows = dangerband(
        "export", "--study", study, "--experiment", "curators", "--data", tmp_path
    ).splitlines()
    assert len({json.loads(row)["arm"] for row in rows}) == 6
