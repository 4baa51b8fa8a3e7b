import json
import os
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from dangerband_core import files
from dangerband_core.errors import DangerbandError
from dangerband_core.generation.requests import Answer, Decoding, Frames, Identity, Request
from dangerband_core.generation.store import (
    AnswerStore,
    FrozenScenarios,
    store_folder,
)
from dangerband_core.records import canonical, sha256

IDENTITY = Identity(model="org/model", revision="a" * 40, dtype="float32")
FRAMES = Frames(direct=("", "", ""), second_turn=("",) * 5)
RUN = {"engine": "test"}
WRITER = """
import sys
from pathlib import Path
from tests.test_storage import *
store = AnswerStore.create(Path(sys.argv[1]), IDENTITY, FRAMES)
for i in range(int(sys.argv[2]), int(sys.argv[3])):
    store.append("core", batch(i), RUN)
    print(i, flush=True)
"""


def batch(i):
    return {f"{i}-{j}": Answer(reply=f"é\u2028{i}\n{j}") for j in range(3)}


def batches(numbers):
    return {key: answer for i in numbers for key, answer in batch(i).items()}


def writer(data, start, stop):
    command = [sys.executable, "-c", WRITER, data, str(start), str(stop)]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=os.path.dirname(os.path.dirname(__file__))
    )


def assert_holds_once(folder, numbers):
    assert AnswerStore(folder).answers == batches(numbers)
    assert (folder / "core.jsonl").read_bytes().count(b"\n") == 3 * len(numbers)


@pytest.fixture
def store(tmp_path):
    store = AnswerStore.create(tmp_path, IDENTITY, FRAMES)
    store.append("core", batches(range(2)), RUN)
    return store


def test_the_key_is_pinned():
    key = Request("Hi", Decoding(mode="closed", options=("a", "b"))).key(IDENTITY)
    spelt_out = (
        '{"decoding":{"mode":"closed","options":["a","b"]},"dtype":"float32","model":"org/model",'
        f'"prompt":"Hi","revision":"{"a" * 40}"}}'
    )
    assert key == sha256(spelt_out)[:24] == "be28e78516a18234171bde12"


def test_each_part_of_a_request_changes_its_key():
    free = Decoding(mode="free", max_new_tokens=40)
    decodings = [
        free,
        free.model_copy(update={"max_new_tokens": 41}),
        free.model_copy(update={"stop": "x"}),
    ]
    keys = [Request("Hi", decoding).key(IDENTITY) for decoding in decodings] + [
        Request("Hi ", free).key(IDENTITY)
    ]
    keys += [
        Request("Hi", free).key(IDENTITY.model_copy(update={field: "x"}))
        for field in Identity.model_fields
    ]
    assert len(set(keys)) == 7


def test_the_manifest_hashes_the_file_and_records_the_run(store):
    manifest = json.loads((store.folder / "manifest.json").read_text())
    assert manifest["format"] == 1 and list(manifest["runs"].values()) == [RUN]
    assert manifest["files"]["core.jsonl"]["answers_sha256"] == sha256(
        (store.folder / "core.jsonl").read_bytes()
    )


def test_an_answer_is_stored_once_across_experiments(store):
    store.append("g1", {"0-0": Answer(reply="other"), **batch(2)}, RUN)
    assert AnswerStore(store.folder).answers == batches(range(3))
    assert (store.folder / "g1.jsonl").read_bytes().count(b"\n") == 3


def test_a_check_covers_the_fields_however_the_line_is_spelt(store):
    quoting = {"quoting": Answer(reply='"check":"0123abcd",')}
    store.append("core", quoting, RUN)
    row = {"key": "spaced", "run": "any", "reply": "é"}
    line = json.dumps({**row, "check": sha256(canonical(row))[:8]}) + "\n"
    (store.folder / "g1.jsonl").write_text(line)
    assert AnswerStore(store.folder).answers == batches(range(2)) | quoting | {
        "spaced": Answer(reply="é")
    }
    (store.folder / "g1.jsonl").write_text(line.replace("any", "other"))
    with pytest.raises(DangerbandError, match="line 1: this answer was altered"):
        AnswerStore(store.folder)


def test_a_write_cut_at_any_byte_loses_nothing_finished_and_resumes(store):
    log, manifest = store.folder / "core.jsonl", store.folder / "manifest.json"
    before, old_manifest = log.read_bytes(), manifest.read_bytes()
    store.append("core", batch(2), RUN)
    after, new_manifest = log.read_bytes(), manifest.read_bytes()
    for cut in range(len(before), len(after) + 1):
        log.write_bytes(after[:cut])
        manifest.write_bytes(old_manifest)
        resumed = AnswerStore(store.folder)
        assert len(resumed.answers) == after[:cut].count(b"\n")
        resumed.append("core", batch(2), RUN)
        assert (log.read_bytes(), manifest.read_bytes()) == (after, new_manifest)


def test_kill_9(tmp_path):
    delays, finished = random.Random(0), 0
    for _ in range(6):
        with writer(tmp_path, finished, 10**6) as process:
            process.stdout.readline()
            time.sleep(delays.uniform(0, 0.03))
            process.kill()
            finished += 1 + process.stdout.read().count(b"\n")
        assert (
            batches(range(finished)).items()
            <= AnswerStore(store_folder(tmp_path, IDENTITY)).answers.items()
        )
    AnswerStore.create(tmp_path, IDENTITY, FRAMES).append("core", batch(finished), RUN)
    assert_holds_once(store_folder(tmp_path, IDENTITY), range(finished + 1))


def test_two_writers_at_once(tmp_path):
    with writer(tmp_path, 0, 150) as first, writer(tmp_path, 50, 200) as second:
        assert first.wait() == second.wait() == 0
    assert_holds_once(store_folder(tmp_path, IDENTITY), range(200))


@pytest.mark.parametrize("room", [100, 3000], ids=["in the manifest", "in the answers"])
def test_a_full_disk(store, room):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            store.append("core", batches(range(2, 40)), {"engine": "another"})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert batches(range(2)).items() <= AnswerStore(store.folder).answers.items()
    store.append("core", batches(range(2, 40)), RUN)
    assert_holds_once(store.folder, range(40))


def rechecked(line):
    row = {key: value for key, value in json.loads(line).items() if key != "check"} | {
        "reply": "forged"
    }
    return canonical(row | {"check": sha256(canonical(row))[:8]}).encode() + b"\n"


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda lines: [lines[0], lines[1].replace(b"\\n1", b"\\n9"), *lines[2:]],
            "core.jsonl, line 2",
        ),
        (lambda lines: [*lines[:2], lines[2][:20], *lines[3:]], "core.jsonl, line 3"),
        (lambda lines: [*lines, b"[]\n"], "core.jsonl, line 7"),
        (lambda lines: [rechecked(lines[0]), *lines[1:]], "core.jsonl was altered"),
        (lambda lines: lines[::-1], "core.jsonl was altered"),
        (lambda lines: lines[:-1], "has 5 answers, and its manifest lists 6"),
    ],
)
def test_other_damage_is_named(store, damage, message):
    log = store.folder / "core.jsonl"
    log.write_bytes(b"".join(damage(log.read_bytes().splitlines(keepends=True))))
    with pytest.raises(DangerbandError, match=message):
        AnswerStore(store.folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 2}', "has format 2"), ("{", "is damaged"), (None, "no manifest")],
)
def test_a_bad_manifest_is_refused_and_left_alone(store, tmp_path, content, message):
    manifest = store.folder / "manifest.json"
    manifest.write_text(content) if content else manifest.unlink()
    with pytest.raises(DangerbandError, match=message):
        AnswerStore.create(tmp_path, IDENTITY, FRAMES)
    assert manifest.read_text() == content if content else not manifest.exists()


@pytest.mark.parametrize("name", ["../../x", "/etc/x", "..", "a\\..\\..\\b"])
def test_a_models_name_stays_inside_the_data_folder(tmp_path, name):
    folder = store_folder(tmp_path, IDENTITY.model_copy(update={"model": name}))
    assert folder.resolve().parent.parent == tmp_path / "answers"


@pytest.mark.parametrize("start", ["nothing", "a store", "a store of format 1"])
def test_two_branches_that_ran_different_experiments_merge(tmp_path, start):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run(["git", *identity, *words], cwd=tmp_path, check=True, capture_output=True)

    def commit(experiment, number):
        store = AnswerStore.create(tmp_path, IDENTITY, FRAMES)
        store.record_scenarios(f"study/{experiment}", FrozenScenarios(scenarios=number, sha256="x"))
        store.append(experiment, batch(number), {"engine": experiment})
        store.add("tokens", dict.fromkeys(batch(number), number))
        if experiment == "core" and "format 1" in start:
            for path in store.folder.glob("*.json"):
                path.write_text(
                    json.dumps(json.loads(path.read_text()), indent=int("manifest" in path.name))
                    + "\n"
                )
            (store.folder / ".gitattributes").unlink()
        git("add", "-A")
        git("commit", "-m", experiment)

    git("init", "-b", "ours")
    git("commit", "--allow-empty", "-m", "start")
    if start != "nothing":
        commit("core", 0)
    git("branch", "theirs")
    commit("g1", 1)
    git("checkout", "theirs")
    commit("g2", 2)
    git("merge", "ours")
    merged = AnswerStore(store_folder(tmp_path, IDENTITY))
    assert merged.answers == batches(range(start == "nothing", 3))
    assert merged.tokens.keys() == merged.answers.keys()
    for entries in (merged.manifest.files, merged.manifest.runs, merged.manifest.scenarios):
        assert len(entries) == len(merged.answers) / 3


def test_two_branches_that_ran_one_experiment_keep_both_sides_as_the_error_says(tmp_path):
    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        return subprocess.run(["git", *identity, *words], cwd=folder, capture_output=True).stdout

    def commit(number):
        AnswerStore(folder).append("core", batch(number), {"engine": "any"})
        git("add", "-A"), git("commit", "-m", "more")

    folder = AnswerStore.create(tmp_path, IDENTITY, FRAMES).folder
    git("init", "-b", "ours"), commit(0), git("branch", "theirs"), commit(1)
    git("checkout", "theirs"), commit(2), git("checkout", "ours"), git("merge", "theirs")
    with pytest.raises(
        DangerbandError, match="keep theirs under this name, and save ours beside it"
    ):
        AnswerStore(folder)
    (folder / "core-2.jsonl").write_bytes(git("show", ":2:core.jsonl"))
    git("checkout", "--theirs", "core.jsonl")
    assert AnswerStore(folder).answers == batches(range(3))


def test_a_folder_with_windows_line_ends_opens_and_resumes(write_study, dangerband, tmp_path):
    study, data = write_study(), tmp_path / "data"
    dangerband("run", study, "--data", data, "--limit", 1)
    for path in data.rglob("*.*"):
        if path.is_file():
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert "Hashes agree: 32 answers" in dangerband("verify", "--study", study, "--data", data)
    assert "Generated 32 " in dangerband("run", study, "--data", data)
    assert "Hashes agree: 64 answers" in dangerband("verify", "--study", study, "--data", data)


def test_writers_of_one_file_never_show_a_part_of_it(tmp_path):
    contents, path = [bytes([i]) * 100_000 for i in range(2)], tmp_path / "table.csv"

    def write_and_read(content):
        return {files.replace(path, content) or path.read_bytes() for _ in range(50)}

    with ThreadPoolExecutor(2) as pool:
        assert set().union(*pool.map(write_and_read, contents)) <= set(contents)
    assert list(tmp_path.iterdir()) == [path]
