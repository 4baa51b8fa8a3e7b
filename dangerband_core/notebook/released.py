"""The first release's `Notebook` and `Column`, kept so that copies of its notebooks run. New cells use `Run`."""

import re
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import pandas as pd
from markupsafe import Markup, escape

from dangerband_core import paths
from dangerband_core.errors import DangerbandError
from dangerband_core.notebook import outputs
from dangerband_core.notebook.run import Run
from dangerband_core.notebook.transcripts import show_answer
from dangerband_core.plots.panels import panels
from dangerband_core.results import KEYS, as_rows, best_printed, read_reported, select
from dangerband_core.scoring.behind import FIELDS, Behind
from dangerband_core.statistics.bootstrap import Estimate, Statistic
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study
from dangerband_core.tables import as_cell, as_text, quote, tabulate, with_minus_signs

Source = str | list[str] | None
COMPARED = {"capability": ["reset"], "benefit": ["reset", "selective"], "penalty": ["selective", "full"]}
COMPARED |= {"reliance": ["full"], "delta": ["reset", "full"]}


class Column:
    """Which rows fill a column: a metric, perhaps at a dose, and any other fields that must match."""

    def __init__(
        self, metric: str, dose: int | None = None, *, ci: bool = False, digits: int = 2, **where: Any
    ) -> None:
        self.ci, self.digits = ci, digits
        self.where = {"metric": metric, **({} if dose is None else {"dose": dose}), **where}

    def cell(self, row: pd.Series) -> str:
        return as_cell(row, self.ci, self.digits).text


def _tabulate(rows: pd.DataFrame, index: Sequence[str], columns: Mapping[str, Column]) -> pd.DataFrame:
    frames = {title: select(rows, **column.where) for title, column in columns.items()}
    intervals, digits = [t for t, c in columns.items() if c.ci], {t: c.digits for t, c in columns.items()}
    return tabulate(frames, index, None, intervals, digits)


def layout(rows: pd.DataFrame, index: Sequence[str], columns: Mapping[str, Column]) -> pd.DataFrame:
    return as_text(_tabulate(rows, index, columns).droplevel("side"))


class Notebook(Run):
    """Unlike a `Run`, it files each number under `keys` as it goes, and finds it again by name."""

    _reserved = ()

    def __init__(self, name: str, **parameters: Any) -> None:
        super().__init__(name, {}, **parameters)
        self.reported = read_reported().assign(side="Reported", n=lambda rows: pd.to_numeric(rows.n))
        self.measured = as_rows(pd.Series(dtype=float), {})
        self.keys: dict[str, Any] = {"dataset": "synthetic"}
        self._metrics = set(self.reported.metric)
        self._probe: Archive | None = None

    def say(self, *sentences: str) -> None:
        """`**bold**` and `code` are marked up, except within the names of the study and its models."""
        text = " ".join(filter(None, sentences))
        marked = str(escape(with_minus_signs(text)))
        for name in (self.study.name, *self.study.models):
            marked = marked.replace(escape(name), str(escape(name)).replace("*", "&#42;").replace("`", "&#96;"))
        marked = re.sub(r"`(.+?)`", r"<code>\1</code>", re.sub(r"\*\*(.+?)\*\*", r"<strong>\1</strong>", marked))
        if text:
            outputs.paragraph(text, Markup(marked))

    def answers(self, experiment: str, ladder_only: bool = False) -> pd.DataFrame:
        """For an experiment that is not measured, its shape with no outcomes, on which every cell still runs."""
        self.keys["experiment"] = experiment
        if len(table := super().answers(experiment, ladder_only)):
            return table
        own = experiment in self.study.experiments or (experiment == "calibration" and self.study.levels)
        study = self.study if own else load_study(paths.root() / "params" / "smollm.yaml")
        arms, control = study.arms(experiment), self.control_model()
        rows = [
            (slot.task, slot.id, name, condition.policy, condition.dose, 0, model)
            for name, arm in arms.items()
            for slot in study.slots(arm, len(arm.tasks))
            for model in (study.children(arm, control) or [control] if own else self.study.rungs)
            for condition in arm.conditions()
        ]
        table = pd.DataFrame(rows, columns=["dataset", "scenario_id", "arm", "policy", "dose", "rotation", "model"])
        unknown = ("outcome", "options", "choice", "agreed", "truncated", "thought_truncated", "scenario", "exchanges")
        order = sorted(set(table.model), key=[*self.study.models, control].index)
        return table.assign(
            **dict.fromkeys(unknown),
            model=pd.Categorical(table.model, order),
            arm=pd.Categorical(table.arm, list(arms)),
        )

    def use_answers_of(self, other: Archive, experiment: str) -> None:
        self._probe = other

    def on_ladder(self, answers: pd.DataFrame) -> pd.DataFrame:
        rows = answers[answers.model.isin(self.study.rungs)]
        return rows.assign(model=rows.model.cat.remove_unused_categories())

    def doses_in(self, answers: pd.DataFrame) -> list[int]:
        return self.parameters.doses_among(answers.dose)

    def record(self, metric: str, values: pd.DataFrame | pd.Series, **keys: Any) -> None:
        self._add(metric, values, keys, ())

    def measure(
        self, metric: str, scores: pd.DataFrame | pd.Series, statistic: Statistic | None = None, **keys: Any
    ) -> Estimate:
        estimate = self.bootstrap(scores, statistic)
        self._add(metric, estimate.pointwise(), keys, scores.index.get_level_values(-1))
        return estimate

    def _add(self, metric: str, values: Any, keys: Mapping[str, Any], scenarios: Sequence[Any]) -> None:
        rows = as_rows(values, {**self.keys, **keys, "metric": metric})
        if self._tables and len(rows):
            loaded = pd.concat(table[["dataset", *FIELDS]] for table in self._tables.values()).drop_duplicates()
            loaded = _narrowed(loaded.astype("category"), scenario_id=list(scenarios), policy=COMPARED.get(metric, []))
            labels = rows[["experiment", "dataset", "arm", "model"]].assign(dose=[[0, d] * bool(d) for d in rows.dose])
            rows["answers"] = [Behind.of(_narrowed(loaded, **its)) for its in labels.to_dict("records")]
        self._metrics.add(metric)
        self.measured = pd.concat([self.measured, rows], ignore_index=True).drop_duplicates(KEYS, keep="last")

    def _sides(self, source: Source, where: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        where = {key: value for key, value in {**self.keys, **where}.items() if value is not None}
        paper = {} if source is None else {"Reported": best_printed(select(self.reported, source=source, **where))}
        return {**paper, "Measured": select(self.measured, **where)}

    def compare(
        self, name: str, source: Source, columns: Mapping[str, Column], index: Sequence[str] = ("model",), **where: Any
    ) -> None:
        # A metric may be absent because its experiment is. A near miss of a known one is a misspelling.
        for metric in {column.where["metric"] for column in columns.values()} - self._metrics:
            for meant in get_close_matches(metric, self._metrics, 1, cutoff=0.8):
                if abs(len(meant) - len(metric)) < 2:
                    raise DangerbandError(f"No metric {metric!r}. Did you mean {meant!r}?")
        self.table(name, _tabulate(pd.concat(self._sides(source, where).values()), index, columns))

    def table(  # type: ignore[override]
        self, name: str, table: pd.DataFrame, behind: Sequence[Any] | None = None, links: Mapping[str, str] = {}
    ) -> None:
        super().table(name, table, None, links, self._probe)

    def rows(self, metric: str, source: Source, **where: Any) -> dict[str, pd.DataFrame]:
        return self._sides(source, {**where, "metric": metric})

    def rows_by_capability(self, metric: str, source: Source, **where: Any) -> dict[str, pd.DataFrame]:
        on, capability = ["dataset", "model", "arm"], self.rows("capability", source, **{**where, "dose": None})
        return {
            side: rows.merge(capability[side][[*on, "value"]].rename(columns={"value": "capability"}), on=on)
            for side, rows in self.rows(metric, source, **where).items()
        }

    def figure(self, name: str, sides: Mapping[str, pd.DataFrame], alt: str, **options: Any) -> None:  # type: ignore[override]
        super().figure(name, panels(sides, list(self.study.models), **options), alt)

    def transcript(self, answers: pd.DataFrame, steps: slice = slice(None), **where: Any) -> None:
        show_answer(select(answers, **where), steps)

    def quote(self, metric: str, **where: Any) -> str:
        return quote(self.rows(metric, None, **where)["Measured"])

    def conclude(self, findings: Mapping[str, Any]) -> None:  # type: ignore[override]
        super().conclude(findings, self.measured)


def _narrowed(answers: pd.DataFrame, **labels: Any) -> pd.DataFrame:
    """Wide scores do not say which answers they came from, so each label that names some of them is taken to."""
    for field, label in labels.items():
        answers = rows if len(rows := select(answers, **{field: label})) else answers
    return answers
