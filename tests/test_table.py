"""The cached table never gives a number that the stored answers do not."""

import shutil
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import pandas as pd
import pytest

from dangerband_core import DangerbandError, files, load_answers
from dangerband_core.errors import Incomplete
from dangerband_core.scoring import cache


@pytest.fixture
def study(write_study, dangerband, tmp_path):
    study = write_study(
        experiments={"core": {"n": 2, "doses": [1]}, "other": {"n": 2, "doses": [2]}}
    )
    dangerband("run", study, "--data", tmp_path)
    return study


@pytest.fixture
def load(study, tmp_path):
    return lambda experiment="core": load_answers(study, experiment, data=tmp_path)


def cached(tmp_path, experiment="core"):
    (file,) = tmp_path.glob(f".tables/*/{experiment}/*.parquet")
    return file


def test_a_second_load_reads_the_same_table_and_builds_no_prompt(load, monkeypatch, tmp_path):
    first = load()
    monkeypatch.setattr(cache, "rows", pytest.fail)
    assert load().equals(first) and (tmp_path / ".tables/.gitignore").read_text() == "*\n"
    assert not first.drop_duplicates().empty and isinstance(first.options[0], tuple)


@pytest.mark.parametrize("damage", ["cut", "a byte", "another table", "rewritten"])
def test_a_damaged_table_is_built_again(load, tmp_path, damage):
    first, _, content = load(), load("other"), (file := cached(tmp_path)).read_bytes()
    if damage == "rewritten":
        pd.read_parquet(file).assign(outcome="correct").to_parquet(file)
    elif damage == "another table":
        file.unlink()
        shutil.copy(cached(tmp_path, "other"), file.parent)
    else:
        file.write_bytes(
            content[:-9]
            if damage == "cut"
            else content[:99] + bytes([content[99] ^ 1]) + content[100:]
        )
    assert load().equals(first) and cached(tmp_path).read_bytes() == content


def test_an_altered_or_lost_answer_is_found_behind_a_warm_cache(load, tmp_path):
    load()
    path = next(tmp_path.glob("answers/*/*/core.jsonl"))
    path.write_text(
        path.read_text().replace('"agreed":', '"agreed" :', 1).replace('"choice":', '"choice":1', 1)
    )
    with pytest.raises(DangerbandError, match="line 1"):
        load()
    shutil.rmtree(path.parent)
    with pytest.raises(Incomplete):
        load()


def test_another_study_or_other_code_gets_another_table(load, write_study, tmp_path, monkeypatch):
    load()
    before = cached(tmp_path)
    monkeypatch.setattr(cache, "CODE", "edited")
    assert set(load().dose) == {0, 1} and cached(tmp_path) != before
    write_study(experiments={"core": {"n": 2, "doses": [2]}})
    assert set(load().dose) == {0, 2}


def test_a_table_is_not_kept_if_answers_were_stored_while_it_was_built(load, tmp_path, monkeypatch):
    def meanwhile(*arguments, rows=cache.rows):
        next(tmp_path.glob("answers/*/*/")).joinpath("new.jsonl").touch()
        return rows(*arguments)

    monkeypatch.setattr(cache, "rows", meanwhile)
    assert len(load()) == 48 and not list(tmp_path.glob(".tables/**/*.parquet"))


def test_where_nothing_can_be_written_it_is_built_in_memory(load, tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(files, "replace", refuse)
    assert len(load()) == 48 and not list(tmp_path.glob(".tables/**/*.parquet"))


def test_kernels_that_build_at_once_all_get_the_table(study, load, tmp_path):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        tables = [pool.submit(load_answers, study, "core", data=tmp_path) for _ in range(6)]
        assert all(table.result().equals(load()) for table in tables)
