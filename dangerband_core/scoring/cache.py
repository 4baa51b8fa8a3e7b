"""Each experiment's table as Parquet, kept under a hash of all that it is made from.

The stores stay the record. Deleting this cache loses nothing.
"""

import gc
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from dangerband_core import files, paths
from dangerband_core.errors import NotMeasured
from dangerband_core.generation.plan import control_model
from dangerband_core.generation.study_data import StudyData
from dangerband_core.records import sha256
from dangerband_core.scoring.rows import SCHEMA, rows

FOLDER = ".tables"
ROWS_AT_ONCE = 20_000
_SOURCES = ("*.py", "benchmark/*.py", "generation/*.py", "handoffs/*.py", "scoring/*.py")
# It is read on import, since a long-lived kernel goes on running the code that it started with.
CODE = sha256(
    b"".join(file.read_bytes() for part in _SOURCES for file in files.matching(paths.PACKAGE, part))
)


class Cache:
    """The cached tables of one study."""

    def __init__(self, study_data: StudyData) -> None:
        self._study_data = study_data
        self._opened_at = ""
        """The state in which `_study_data` last read its stores."""

    def file(self, experiment: str) -> parquet.ParquetFile:
        """An experiment's table, built now unless a current one is kept."""
        state = self._state()
        folder = self._study_data.folder / FOLDER / self._study_data.study.name / experiment
        for file in folder.glob(f"{state}-*"):
            with suppress(OSError):  # another kernel may be replacing it
                content = file.read_bytes()
                if file.name == _name(state, experiment, content):
                    return _open(content)
        if state != self._opened_at:
            self._study_data = self._study_data.reopened()
            self._opened_at = state
        content = self._build(experiment)
        has_answers = (self._study_data.folder / "answers").is_dir()
        if state != self._state():
            # Answers that came meanwhile would be in a table whose name does not cover them.
            self._opened_at = ""
        elif has_answers and not folder.is_relative_to(paths.INSTALLED):
            with suppress(OSError):  # where nothing can be written, it is built each time
                _keep(folder / _name(state, experiment, content), content)
        return _open(content)

    def _state(self) -> str:
        """A hash of the code, the study and every file that its tables are made from."""
        study = self._study_data.study
        given = (study.model_dump_json(exclude={"source"}), study.phrasing, study.own_tasks)
        identities = [self._study_data.identity(label) for label in study.models]
        state = hashlib.sha256(repr([CODE, given, identities]).encode())
        for file in self._study_data.sources():
            content = file.read_bytes()
            state.update(repr((file.parts[-3:], len(content))).encode())
            state.update(content)
        return state.hexdigest()[:24]

    def _build(self, experiment: str) -> bytes:
        sink = pa.BufferOutputStream()
        with _without_garbage_collection():
            schema = SCHEMA
            if experiment == "core":
                with suppress(NotMeasured):
                    control = control_model(self._study_data, so_far=True)
                    schema = schema.with_metadata({"control": control})
            remaining = rows(self._study_data, experiment)
            batches = iter(lambda: list(islice(remaining, ROWS_AT_ONCE)), [])
            with parquet.ParquetWriter(
                sink, schema, compression="zstd", write_statistics=False
            ) as writer:
                for batch in batches:
                    records = pa.array(batch, pa.struct(schema))
                    writer.write_table(pa.Table.from_struct_array(records))
        return bytes(sink.getvalue().to_pybytes())


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """For work that makes millions of objects and no garbage, all of which would be searched."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _name(state: str, experiment: str, content: bytes) -> str:
    """A file's name. It has the content's hash too, so a damaged or moved file is only a miss."""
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
