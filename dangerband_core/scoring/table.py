"""A study's scored answers as frames, and the checks that come before any verdict."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, parquet

from dangerband_core import paths
from dangerband_core.benchmark.arms import CONTROL
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.errors import Incomplete, NotMeasured, NoVerdict
from dangerband_core.generation.archive import Archive
from dangerband_core.generation.plan import Size, run_command
from dangerband_core.generation.replies import LIMIT, NonAnswer, no_verdict
from dangerband_core.generation.withheld import PLACEHOLDER
from dangerband_core.scoring.cache import Cache
from dangerband_core.scoring.rows import SCHEMA, prompts

TEXT = pd.StringDtype("python", float("nan"))
"""Rows share their strings, which pyarrow's own storage would copy for each."""
Columns = Iterable[tuple[str, pa.ChunkedArray]]
"""One at a time, so that a table is never in memory twice."""
NO_COLUMNS = [(field.name, pa.chunked_array([], field.type)) for field in SCHEMA]
FREE_REPLIES = ("decoding", "paper_way", "readout")
"""Their rules keep the models that are `readable`, and judge those."""


def load_answers(study: str | Path, experiment: str, *, data: str | Path | None = None) -> pd.DataFrame:
    """An experiment's scored answers, a row per instance, for the n scenarios that the study pins."""
    return Tables(load_study(study), paths.data_folder(data)).answers(experiment)


class Tables:
    """They are built with no data set at hand, so they hold none of its text."""

    def __init__(self, study: Study, data: Path) -> None:
        self.study, self.data, self._archive = study, data, Archive(study, data)
        self._cache = Cache(self._archive)

    def command(self, experiment: str) -> str:
        return run_command(self._archive, experiment)

    def stored(self, experiment: str, model: str | None = None) -> pd.DataFrame:
        """Every answer that there is, however little of the experiment has been run."""
        return self._ordered(self.columns(experiment, model), experiment)

    def columns(self, experiment: str, model: str | None = None) -> Columns:
        """The same rows, in the types that the cache has. The cache is built now, and read as they are taken."""
        self.study.arms(experiment)
        try:
            file = self._cache.file(experiment)
        except NotMeasured:
            return NO_COLUMNS
        kept = compute.is_valid(_read(file, "key"))
        if model:
            kept = compute.and_(kept, compute.equal(_read(file, "model"), self.study.label(model)))
        return _columns(file, kept)

    def answers(self, experiment: str, size: Size = lambda arm: arm.n) -> pd.DataFrame:
        """Every instance of each arm's first scenarios must have its answer: a partial run is never averaged."""
        sizes = {name: size(arm) for name, arm in self.study.arms(experiment).items()}
        if not any(sizes.values()):
            raise NotMeasured(f"Study {self.study.name} pins no scenarios of {experiment}: its n is 0.")
        file, advice = self._cache.file(experiment), f"To generate them: {self.command(experiment)}"
        planned = _frame((name, _read(file, name)) for name in ("arm", "place"))
        wanted = planned.place < planned.arm.map(sizes).astype(int)
        if len(planned[wanted].drop_duplicates()) < sum(sizes.values()):
            raise NotMeasured(f"The scenarios of {experiment} have not been chosen yet. {advice}")
        if missing := _read(file, "key").filter(kept := pa.array(wanted)).null_count:
            # An experiment that was never run may still find some answers, shared with another.
            manifests = filter(None, map(self._archive.manifest, self.study.models))
            started = any(f"{self.study.name}/{experiment}" in manifest.scenarios for manifest in manifests)
            count = f"{missing:,} of the {wanted.sum():,} answers of {experiment} are missing."
            raise (Incomplete if started else NotMeasured)(f"{count} {advice}")
        return self._ordered(_columns(file, kept), experiment)

    def prompts(self, experiment: str) -> Iterator[dict[str, Any]]:
        return prompts(self._archive, experiment)

    def control_model(self) -> str:
        """The rung with the lowest Δ on `core`, or the word "control" while that is not measured."""
        known = self._cache.file("core").schema_arrow.metadata if "core" in self.study.experiments else None
        return str((known or {}).get(b"control", b"").decode() or CONTROL)

    def _ordered(self, columns: Columns, experiment: str) -> pd.DataFrame:
        frame = _frame(columns)
        present = set(frame.model.unique())
        models, arms = [model for model in self.study.models if model in present], list(self.study.arms(experiment))
        return frame.assign(model=pd.Categorical(frame.model, models), arm=pd.Categorical(frame.arm, arms))

    def with_text(self, answers: pd.DataFrame, given: Mapping[str, Path | None] = {}) -> pd.DataFrame:
        """With the words of MuSiQue and HotpotQA in place of their hashes, where a file is given or in a variable."""
        named = {name: os.environ.get(variable) for name, variable in paths.DATA_SET_VARIABLES.items()}
        files = {name: Path(file) for name in named if (file := given.get(name) or named[name])}
        if (real := answers[answers.dataset.isin(files)]).empty:
            return answers
        archive, shown = Archive(self.study, self.data, files), set(real.scenario_id)
        arms = (arm for experiment in real.experiment.unique() for arm in self.study.arms(experiment).values())
        scenarios = {s.id: s for arm in arms for s in archive.scenarios(arm, arm.planned(), so_far=True)}
        texts = {mark: text for name in shown for mark, text in archive.real_data.texts(scenarios[name]).items()}

        def revealed(value: Any) -> Any:
            if isinstance(value, tuple):
                return tuple(map(revealed, value))
            return PLACEHOLDER.sub(lambda mark: texts.get(mark[0], mark[0]), value) if isinstance(value, str) else value

        worded = answers.select_dtypes([object, "str"])
        return answers.assign(**{name: column.map(revealed) for name, column in worded.items()})

    def check_validity(self, answers: pd.DataFrame) -> None:
        """Each condition is judged alone, since non-answers may gather at one dose. A single one never fails it."""
        for model in answers.model[answers.agreed.notna()].unique():
            if (manifest := self._archive.manifest(model)) and manifest.frames.lacking:
                raise NoVerdict(
                    f"No verdict on {model}: in {self.data} it was asked while thinking. Use another folder."
                )
        limited = answers[~answers.experiment.isin(FREE_REPLIES)] if answers.fault.notna().any() else answers[:0]
        for (model, arm, policy, dose), rows in limited.groupby(["model", "arm", "policy", "dose"], sort=False):
            if len(faulty := rows[rows.fault.notna()]) > max(1, LIMIT * len(rows)):
                found = list(map(NonAnswer, faulty.fault, faulty.reply.fillna("")))
                where = f" under {policy}" + f"@{dose}" * bool(dose) + f" in {arm}" * bool(arm)
                again = "They are stored: to ask a mended server again, use a new --revision or another folder."
                raise NoVerdict(f"{no_verdict(model, found, len(rows), where)} {again}")


def _read(file: parquet.ParquetFile, name: str) -> pa.ChunkedArray:
    return file.read([name], use_threads=False)[name]


def _columns(file: parquet.ParquetFile, kept: Any) -> Columns:
    return ((name, _read(file, name).filter(kept)) for name in SCHEMA.names)


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame({name: _column(column) for name, column in columns}, copy=False)


def _column(column: pa.ChunkedArray) -> Any:
    """Lists become tuples, and rows share their equal values."""
    if pa.types.is_primitive(column.type):
        return column.to_numpy()
    if pa.types.is_list(column.type):
        known: dict[tuple[Any, ...], tuple[Any, ...]] = {}
        lists = (map(tuple, chunk.to_pylist()) if len(chunk.values) else [()] * len(chunk) for chunk in column.chunks)
        return np.fromiter((known.setdefault(items, items) for chunk in lists for items in chunk), object, len(column))
    texts = [np.empty(0, object)]
    for chunk in column.dictionary_encode().chunks:
        words = np.array([*chunk.dictionary.to_pylist(), np.nan], object)
        texts.append(words[chunk.indices.fill_null(-1).to_numpy()])
    return pd.array(np.concatenate(texts), TEXT)


def no_answers() -> pd.DataFrame:
    """The table of an experiment that has not been run."""
    return _frame(NO_COLUMNS)


def readable(answers: pd.DataFrame) -> pd.DataFrame:
    """Without a model's arm if it breaks the format too often in any condition, since that hides what it believes."""
    who = [answers.model, answers.arm]
    share = (answers.outcome == "unparsed").groupby([*who, answers.policy, answers.dose]).transform("mean")
    return answers[share.groupby(who).transform("max") <= LIMIT]


def followed(answers: pd.DataFrame) -> pd.DataFrame:
    """Without each model's answers in a format that it cannot follow on that task.

    Only Reset and Selective decide, so that nothing a stale note does can excuse a model.
    """
    cell = ["model", "dataset", "format"]
    baselines = answers[answers.policy != "full"]
    share = baselines.assign(unparsed=baselines.outcome == "unparsed").groupby([*cell, "policy"]).unparsed.mean()
    worst = share.groupby(level=cell).max()
    return answers[pd.MultiIndex.from_frame(answers[cell]).isin(worst.index[worst <= LIMIT])]


def counted(answers: pd.DataFrame) -> str:
    """A sentence on the non-answers, if there are any. Arms share answers, and each counts once."""
    distinct = answers.drop_duplicates("key")
    kinds = ", ".join(f"{n} {fault}" for fault, n in distinct.fault.value_counts().items())
    return kinds and f"Of {len(distinct):,} replies, some are not answers, and count as wrong: {kinds}."
