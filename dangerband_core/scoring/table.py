"""A study's scored answers as frames, and the checks that come before any verdict."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from dangerband_core import paths
from dangerband_core.benchmark.arms import CONTROL, Arm
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.benchmark.user_tasks import is_own
from dangerband_core.errors import Incomplete, NotMeasured, NoVerdict
from dangerband_core.generation.plan import Size, run_command, scenarios_of
from dangerband_core.generation.redaction import PLACEHOLDER
from dangerband_core.generation.study_data import StudyData
from dangerband_core.records import sha256
from dangerband_core.scoring.cache import Cache
from dangerband_core.scoring.rows import SCHEMA, prompts
from dangerband_core.scoring.validity import check_non_answers

TEXT = pd.StringDtype("python", float("nan"))
"""The dtype of text. Rows share their strings, which pyarrow's storage would copy for each."""
Columns = Iterable[tuple[str, pa.ChunkedArray]]
"""A table's named columns, one at a time, so that it is never in memory twice."""
NO_COLUMNS = [(field.name, pa.chunked_array([], field.type)) for field in SCHEMA]


def load_answers(
    study: str | Path, experiment: str, *, data: str | Path | None = None
) -> pd.DataFrame:
    """An experiment's scored answers, a row for each, on the scenarios that the study pins."""
    return AnswerTables(load_study(study), paths.data_folder(data)).answers(experiment)


class AnswerTables:
    """A study's tables of answers, one for each experiment. They hold no text of a data set."""

    def __init__(self, study: Study, data: Path) -> None:
        self.study = study
        self.data = data
        self._study_data = StudyData(study, data)
        self._cache = Cache(self._study_data)

    def command(self, experiment: str) -> str:
        """The command that generates an experiment's answers."""
        return run_command(self._study_data, experiment)

    def stored(self, experiment: str, model: str | None = None) -> pd.DataFrame:
        """Every answer that there is, however little of the experiment has been run."""
        return self._ordered(self.columns(experiment, model), experiment)

    def columns(
        self, experiment: str, model: str | None = None, names: Sequence[str] = SCHEMA.names
    ) -> Columns:
        """The rows of `stored`, as Arrow columns. The cache is built now, and read as needed."""
        self.study.arms(experiment)  # it refuses an unknown name
        try:
            file = self._cache.file(experiment)
        except NotMeasured:
            return NO_COLUMNS
        kept = compute.is_valid(_read(file, "key"))
        if model:
            kept = compute.and_(kept, compute.equal(_read(file, "model"), self.study.label(model)))
        return _columns(file, kept, names)

    def answers(self, experiment: str, size: Size = lambda arm: arm.n) -> pd.DataFrame:
        """The answers to each arm's first scenarios. A partial run is an error, never averaged."""
        arms = self.study.arms(experiment)
        sizes = {name: size(arm) for name, arm in arms.items()}
        if not any(sizes.values()):
            raise NotMeasured(
                f"Study {self.study.name} pins no scenarios of {experiment}: its n is 0."
            )
        file = self._cache.file(experiment)
        advice = f"To generate them: {self.command(experiment)}"
        planned = _frame((name, _read(file, name)) for name in ("arm", "place"))
        wanted = planned.place < planned.arm.map(sizes).astype(int)
        expected = sum(self._askable(arm, sizes[name]) for name, arm in arms.items())
        if len(planned[wanted].drop_duplicates()) < expected:
            raise NotMeasured(f"The scenarios of {experiment} have not been chosen yet. {advice}")
        kept = pa.array(wanted)
        missing = _read(file, "key").filter(kept).null_count
        if missing:
            error = Incomplete if self._was_started(experiment) else NotMeasured
            raise error(
                f"{missing:,} of the {wanted.sum():,} answers of {experiment} are missing. {advice}"
            )
        return self._ordered(_columns(file, kept), experiment)

    def _was_started(self, experiment: str) -> bool:
        """Whether it was ever run. If not, it may still share some answers with another."""
        manifests = filter(None, map(self._study_data.manifest, self.study.models))
        return any(
            f"{self.study.name}/{experiment}" in manifest.scenarios for manifest in manifests
        )

    def _askable(self, arm: Arm, n: int) -> int:
        """How many of an arm's first n scenarios are put to any of its models."""
        if not arm.formats or arm.needs_control:
            return n
        models = self.study.children(arm)
        return sum(
            any(self.study.can_ask(model, way) for model in models)
            for way in self.study.ways(arm, n)
        )

    def fingerprint(self, experiment: str) -> str:
        """A hash that changes with the answers that an analysis of this experiment would read."""
        if experiment not in self.study.experiments:
            return ""
        sizes = [arm.n for arm in self.study.arms(experiment).values()]
        columns = self.columns(experiment, names=["key", "outcome"])
        return sha256(repr([sizes, *(column.to_pylist() for _, column in columns)]))[:12]

    def prompts(self, experiment: str) -> Iterator[dict[str, Any]]:
        """An experiment's prompts as chat messages, for another harness to ask."""
        return prompts(self._study_data, experiment)

    def control_model(self) -> str:
        """The rung with the lowest Δ on `core`, or the word "control" until that is measured."""
        if "core" not in self.study.experiments:
            return CONTROL
        metadata = self._cache.file("core").schema_arrow.metadata or {}
        return str(metadata.get(b"control", b"").decode() or CONTROL)

    def _ordered(self, columns: Columns, experiment: str) -> pd.DataFrame:
        """The columns as a frame whose models and arms sort in the study's order."""
        frame = _frame(columns)
        present = set(frame.model.unique())
        models = [model for model in self.study.models if model in present]
        arms = list(self.study.arms(experiment))
        return frame.assign(
            model=pd.Categorical(frame.model, models), arm=pd.Categorical(frame.arm, arms)
        )

    def with_text(
        self, answers: pd.DataFrame, given: Mapping[str, Path | None] = {}
    ) -> pd.DataFrame:
        """The answers with a data set's words in place of their hashes.

        That takes its file, which is `given` or else named by its environment variable.
        """
        files = {}
        for name, variable in paths.DATA_SET_VARIABLES.items():
            file = given.get(name) or os.environ.get(variable)
            if file:
                files[name] = Path(file)
        real = answers[answers.dataset.isin(files)]
        if real.empty:
            return answers
        texts = self._texts(real, StudyData(self.study, self.data, files))

        def revealed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(revealed, value))
            if isinstance(value, str):
                return PLACEHOLDER.sub(lambda mark: texts.get(mark[0], mark[0]), value)
            return value

        worded = answers.select_dtypes([object, "str"])
        return answers.assign(**{name: column.map(revealed) for name, column in worded.items()})

    def _texts(self, answers: pd.DataFrame, study_data: StudyData) -> dict[str, str]:
        """What each placeholder in these answers stands for."""
        scenarios = {
            scenario.id: scenario
            for experiment in answers.experiment.unique()
            for scenario in scenarios_of(study_data, experiment, Arm.planned, so_far=True)
        }
        texts: dict[str, str] = {}
        for name in answers.scenario_id.unique():
            texts |= study_data.real_data.texts(scenarios[name])
        return texts

    def check_validity(self, answers: pd.DataFrame) -> None:
        """Refuse answers on which no verdict may rest."""
        for model in answers.model[answers.agreed.notna()].unique():
            manifest = self._study_data.manifest(model)
            if manifest and manifest.frames.lacking:
                raise NoVerdict(
                    f"No verdict on {model}: in {self.data} it was asked while thinking. Use"
                    " another folder."
                )
        own_tasks = list(filter(is_own, answers.dataset.unique()))
        if (answers.dataset.isin(own_tasks) & (answers.decoding == "scored")).any():
            raise NoVerdict(
                "No verdict: these answers to your own tasks were chosen by scoring whole options,"
                " which favors the shortest. To ask again:"
                f" {self.command(answers.experiment.iloc[0])}"
            )
        check_non_answers(answers, self.study)


def _read(file: parquet.ParquetFile, name: str) -> pa.ChunkedArray:
    return file.read([name], use_threads=False)[name]


def _columns(file: parquet.ParquetFile, kept: Any, names: Sequence[str] = SCHEMA.names) -> Columns:
    return ((name, _read(file, name).filter(kept)) for name in names)


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: _column(column) for name, column in columns}, copy=False)


def _column(column: pa.ChunkedArray) -> Any:
    """An Arrow column for pandas. Lists become tuples, and rows share their equal values."""
    if pa.types.is_primitive(column.type):
        return column.to_numpy()
    if pa.types.is_list(column.type):
        return np.fromiter(_tuples(column), object, len(column))
    texts = [np.empty(0, object)]
    for chunk in column.dictionary_encode().chunks:
        words = np.array([*chunk.dictionary.to_pylist(), np.nan], object)
        texts.append(words[chunk.indices.fill_null(-1).to_numpy()])
    return pd.array(np.concatenate(texts), TEXT)


def _tuples(column: pa.ChunkedArray) -> Iterator[tuple[Any, ...]]:
    known: dict[tuple[Any, ...], tuple[Any, ...]] = {}
    for chunk in column.chunks:
        if len(chunk.values) == 0:  # most are, and this is far quicker
            yield from [()] * len(chunk)
            continue
        for items in map(tuple, chunk.to_pylist()):
            yield known.setdefault(items, items)


def no_answers() -> pd.DataFrame:
    """The table of an experiment that has not been run."""
    return _frame(NO_COLUMNS)
