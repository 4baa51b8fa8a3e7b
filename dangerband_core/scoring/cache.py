"""Each experiment's table as Parquet, kept under a hash of all that it is made from. JSON Lines stay the record."""

import gc
import hashlib
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from dangerband_core import files, paths
from dangerband_core.errors import NotMeasured
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.plan import control_model
from dangerband_core.records import sha256
from dangerband_core.scoring.rows import SCHEMA, rows

FOLDER = ".tables"
ROWS_AT_ONCE = 20_000
# Read as it is imported, since a long-lived kernel goes on running the code that it started with.
_SOURCES = ("*.py", "benchmark/*.py", "generation/*.py", "handoffs/*.py", "scoring/*.py")
CODE = sha256(b"".join(file.read_bytes() for part in _SOURCES for file in sorted(paths.PACKAGE.glob(part))))


class Cache:
    def __init__(self, archive: Archive) -> None:
        self._archive, self._opened_at = archive, ""

    def file(self, experiment: str) -> parquet.ParquetFile:
        study, state = self._archive.study, self._state()
        folder = self._archive.data / FOLDER / study.name / experiment
        for file in folder.glob(f"{state}-*"):
            with suppress(OSError):  # another kernel may be replacing it
                if file.name == _name(state, experiment, content := file.read_bytes()):
                    return _open(content)
        if state != self._opened_at:
            self._archive, self._opened_at = self._archive.reopened(), state
        content = self._build(experiment)
        # Answers that were stored meanwhile would be in a table whose name does not cover them.
        if state != self._state():
            self._opened_at = ""
        elif (self._archive.data / "answers").is_dir() and not folder.is_relative_to(paths.INSTALLED):
            with suppress(OSError):  # where nothing can be written, it is built each time
                _keep(folder / _name(state, experiment, content), content)
        return _open(content)

    def _state(self) -> str:
        archive, study = self._archive, self._archive.study
        given = (study.model_dump_json(exclude={"source"}), study.phrasing, study.own_tasks)
        state = hashlib.sha256(repr([CODE, given, *map(archive.identity, study.models)]).encode())
        for file in archive.files():
            content = file.read_bytes()
            state.update(repr((file.parts[-3:], len(content))).encode())
            state.update(content)
        return state.hexdigest()[:24]

    def _build(self, experiment: str) -> bytes:
        schema, sink, left = SCHEMA, pa.BufferOutputStream(), rows(self._archive, experiment)
        collecting = gc.isenabled()
        gc.disable()  # this makes millions of objects and no garbage, and the collector would search them all
        try:
            with suppress(NotMeasured):
                if experiment == "core":
                    schema = schema.with_metadata({"control": control_model(self._archive, so_far=True)})
            with parquet.ParquetWriter(sink, schema, compression="zstd", write_statistics=False) as writer:
                while batch := list(islice(left, ROWS_AT_ONCE)):
                    writer.write_table(pa.Table.from_struct_array(pa.array(batch, pa.struct(schema))))
        finally:
            if collecting:
                gc.enable()
        return bytes(sink.getvalue().to_pybytes())


def _name(state: str, experiment: str, content: bytes) -> str:
    """It vouches for the content too, so a damaged or misplaced file is only a miss."""
    return f"{state}-{sha256(f'{state}/{experiment}/'.encode() + content)[:24]}.parquet"


def _open(content: bytes) -> parquet.ParquetFile:
    texts = [field.name for field in SCHEMA if field.type == pa.string()]
    return parquet.ParquetFile(pa.BufferReader(content), read_dictionary=texts)


def _keep(file: Path, content: bytes) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    (file.parents[2] / ".gitignore").write_text("*\n")
    for earlier in file.parent.glob("*.parquet"):
        earlier.unlink(missing_ok=True)
    files.replace(file, content)
