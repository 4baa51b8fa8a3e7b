"""One notebook's study, its measured numbers so far, and the folder that they are saved in."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from dangerband_core import paths
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured
from dangerband_core.notebook import outputs
from dangerband_core.notebook.parameters import read_parameters
from dangerband_core.notebook.results import KEYS, as_csv, as_rows, best_printed, csv_text, read_reported, select
from dangerband_core.notebook.sources import Sources
from dangerband_core.notebook.tables import Column, arrange, as_markdown, as_text
from dangerband_core.plan import control_model, run_command
from dangerband_core.plots.panels import panels
from dangerband_core.plots.style import styled
from dangerband_core.records import sha256
from dangerband_core.scoring.table import answer_table, blank_table
from dangerband_core.statistics.bootstrap import Estimate, Statistic, bootstrap
from dangerband_core.statistics.verdicts import Finding
from dangerband_core.storage.archive import Archive
from dangerband_core.storage.tokens import read_token_counts
from dangerband_core.study import CONTROL, Arm, load_study


class Notebook:
    say = staticmethod(outputs.say)

    def __init__(self, name: str, **parameters: Any) -> None:
        self.parameters = read_parameters(parameters)
        self.study = load_study(self.parameters.study)
        self.archive = Archive(self.study, paths.data_folder(self.parameters.data))
        figures = paths.writable(self.parameters.figures or paths.root() / "figures", "the parameter `figures`")
        self.folder = figures / self.study.name / name
        self.sources = Sources(self.parameters.n)
        self.reported = read_reported()
        self.measured = as_rows(pd.Series(dtype=float), {})
        self.keys: dict[str, Any] = {"dataset": "synthetic"}

    def answers(self, experiment: str) -> pd.DataFrame:
        """The experiment's scored answers, or its blank table if it was never run.

        Numbers recorded after this belong to this experiment, unless they name another.
        """
        self.keys["experiment"] = experiment
        if experiment not in (*self.study.experiments, "calibration"):
            self.say(f"Experiment `{experiment}` is **not measured**: study `{self.study.name}` does not define it.")
            arms = load_study(paths.root() / "params" / "smollm.yaml").arms(experiment)
            return blank_table(self.study, {name: arm.model_copy(update={"models": ()}) for name, arm in arms.items()})
        arms = self.study.arms(experiment)
        try:
            table = answer_table(self.archive, experiment, self.size)
        except NotMeasured:
            command = run_command(self.archive, experiment)
            pin = "" if any(map(self.size, arms.values())) else ", raise its `n` in the study to its `size`,"
            self.say(
                f"Experiment `{experiment}` of study `{self.study.name}` is **not measured**.",
                f"To measure it, run `{command}`{pin} and execute this notebook again.",
            )
            needs_control = any(CONTROL in arm.models for arm in arms.values())
            return blank_table(self.study, arms, self.control_model() if needs_control else CONTROL)
        self.sources.experiments.append(experiment)
        planned = len({slot for arm in arms.values() for slot in self.study.slots(arm, arm.planned())})
        n, models = table.scenario_id.nunique(), ", ".join(table.model.cat.categories)
        # Arms share their Reset and Selective, so one answer may stand in several rows.
        distinct = len(set(zip(table.model, (chain[-1].request for chain in table.exchanges), strict=True)))
        self.say(
            f"Study `{self.study.name}`, experiment `{experiment}`: {distinct:,} answers by {models}",
            f"on **n = {n}** scenarios" + (f" of the {planned} planned." if n < planned else "."),
        )
        return table

    def use_answers_of(self, other: Archive, experiment: str) -> None:
        """Say that this notebook's tables rest on the answers of another study, which has its file beside them."""
        self.sources.experiments.append(experiment)
        inside = other.data.is_relative_to(paths.root())
        self.sources.folder = (other.data.relative_to(paths.root()) if inside else other.data).as_posix()

    def size(self, arm: Arm) -> int:
        return arm.planned(self.parameters.n or arm.n)

    def on_ladder(self, answers: pd.DataFrame) -> pd.DataFrame:
        """Without the models that are not rungs of the ladder."""
        rows = answers[answers.model.isin(self.study.rungs)]
        return rows.assign(model=rows.model.cat.remove_unused_categories())

    def control_model(self) -> str:
        """The rung with the lowest Δ on `core`, or the word "control" while that is not measured."""
        try:
            return control_model(self.archive)
        except NotMeasured:
            return CONTROL

    def prompt_tokens(self, answers: pd.DataFrame) -> pd.Series:
        """For each answer, the tokens of all the prompts behind it. They are counted in experiments with a curator."""
        stores = (self.archive.store(model) for model in set(answers.model))
        counts = {key: n for store in stores if store for key, n in read_token_counts(store.folder).items()}
        try:
            totals = (chain and sum(counts[e.request.key(e.identity)] for e in chain) for chain in answers.exchanges)
            return pd.Series(totals, answers.index, dtype=float)
        except KeyError:
            command = run_command(self.archive, self.keys["experiment"])
            raise Incomplete(f"Some prompts have not had their tokens counted. Run: {command}") from None

    def doses_in(self, answers: pd.DataFrame) -> list[int]:
        """The `doses` parameter, or by default the three highest."""
        known = sorted(set(answers.dose) - {0})
        doses = sorted(set(self.parameters.doses or known[-3:]))
        if not doses or set(doses) - set(known):
            raise DangerbandError(f"Bad parameter. doses: got {doses}, and the study has {known}.")
        return doses

    def bootstrap(self, scores: pd.DataFrame | pd.Series, statistic: Statistic | None = None) -> Estimate:
        return bootstrap(scores, statistic, draws=self.parameters.draws, seed=self.parameters.seed)

    def record(self, metric: str, values: pd.DataFrame | pd.Series, **keys: Any) -> None:
        """Add numbers to `results.csv`. Executing a cell again replaces its numbers."""
        self._add(metric, values, keys)

    def _add(self, metric: str, values: pd.DataFrame | pd.Series, keys: Mapping[str, Any]) -> pd.DataFrame:
        rows = as_rows(values, {**self.keys, **keys, "metric": metric})
        self.measured = pd.concat([self.measured, rows], ignore_index=True).drop_duplicates(KEYS, keep="last")
        return rows

    def measure(
        self, metric: str, scores: pd.DataFrame | pd.Series, statistic: Statistic | None = None, **keys: Any
    ) -> Estimate:
        """Bootstrap the scores, and record the estimates with their pointwise intervals."""
        estimate = self.bootstrap(scores, statistic)
        self.sources.note_sample(self._add(metric, estimate.pointwise(), keys), scores.index)
        return estimate

    def _sides(self, source: str | list[str] | None, where: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
        where = {key: value for key, value in {**self.keys, **where}.items() if value is not None}
        measured = {"Measured": select(self.measured, **where)}
        if source is None:
            return measured
        return {"Reported": best_printed(select(self.reported, source=source, **where)), **measured}

    def compare(
        self,
        name: str,
        source: str | list[str] | None,
        columns: Mapping[str, Column],
        index: Sequence[str] = ("model",),
        **where: Any,
    ) -> None:
        """Show and save a table: what the paper reports in `source`, above what was measured."""
        lines = {side: arrange(rows, index, columns) for side, rows in self._sides(source, where).items()}
        sides = {side: as_text(lines[side], index, columns) for side in lines}
        behind: list[Any] = [*[{}] * len(lines.get("Reported", ())), *(lines["Measured"].values() or [{}])]
        if sides["Measured"].empty:
            sides["Measured"].loc[0] = ["not measured"] + [""] * (sides["Measured"].shape[1] - 1)
        self.table(name, pd.concat(sides, names=["side", None]).reset_index("side"), behind)

    def table(
        self, name: str, table: pd.DataFrame, behind: Sequence[Any] | None = None, links: Mapping[str, str] = {}
    ) -> None:
        """Show and save a table as it stands.

        `behind` leads `show_transcript` to its answers. It has each line's rows of results, by column; or the
        labels that all lines share; or nothing, if no model's answer is involved. A line's own labels count too.
        """
        table = table.reset_index(drop=not any(table.index.names))
        if table.empty:
            table = pd.DataFrame([["not measured"] + [""] * (table.shape[1] - 1)], columns=table.columns)
        self.sources.note_table(name, table := table.astype(object).map(_text), behind)
        outputs.show_table(table, self.folder / name, links)

    def save(self, name: str, text: str) -> None:
        outputs.save(self.folder / name, text)

    def save_for_readme(self, name: str, table: pd.DataFrame, links: Mapping[str, str] = {}) -> None:
        """`dangerband reproduce` copies it to where the README names it."""
        self.save(f"{name}.md", as_markdown(table, links))

    def rows(self, metric: str, source: str | list[str] | None, **where: Any) -> dict[str, pd.DataFrame]:
        """A metric's reported and measured rows, ready for `figure`."""
        return self._sides(source, {**where, "metric": metric})

    def rows_by_capability(self, metric: str, source: str | list[str] | None, **where: Any) -> dict[str, pd.DataFrame]:
        """The same, each with the C_m of its model, task and arm, for `x="capability"`."""
        on, capability = ["dataset", "model", "arm"], self.rows("capability", source, **{**where, "dose": None})
        return {
            side: rows.merge(capability[side][[*on, "value"]].rename(columns={"value": "capability"}), on=on)
            for side, rows in self.rows(metric, source, **where).items()
        }

    def figure(self, name: str, sides: Mapping[str, pd.DataFrame], alt: str, **options: Any) -> None:
        plotted = pd.concat(sides.values())
        numbers = as_csv(plotted, options["x"])
        with styled():
            outputs.show_figure(
                panels(sides, [*self.study.models, *plotted.model.unique()], **options),
                numbers,
                self.folder / name,
                alt,
            )

    def transcript(self, answers: pd.DataFrame, steps: slice = slice(None), **where: Any) -> None:
        """Print the prompts and replies behind the first answer that matches."""
        row = (select(answers, **where) if answers.outcome.notna().any() else answers).iloc[0]
        print(
            f"{outputs.transcript(row.exchanges[steps])}\nOutcome: {row.outcome}" if row.exchanges else "Not measured."
        )

    def quote(self, metric: str, **where: Any) -> str:
        """One measured number with its interval, for use in a sentence."""
        (row,) = (row for _, row in self.rows(metric, None, **where)["Measured"].iterrows())
        return Column(metric, ci=True).cell(row).removesuffix(" *")

    def conclude(self, findings: Mapping[str, Finding]) -> None:
        """End the notebook: save every measured number and state the verdicts."""
        outputs.save(self.folder / "results.csv", results := as_csv(self.measured))
        outputs.save(self.folder / "cells.json", self.sources.as_json())
        verdicts = pd.DataFrame([(claim, *f) for claim, f in findings.items()], columns=["claim", *Finding._fields])
        outputs.save(self.folder / "verdicts.csv", csv_text(verdicts, "%.2f"))
        if count := len(self.measured):
            self.say(f"`results.csv` holds the {count} measured numbers (sha256 `{sha256(results)[:12]}`).")
        for claim, (verdict, n, detectable) in findings.items():
            power = "" if math.isnan(detectable) else f"; smallest detectable effect {detectable:.2f}"
            self.say(f"{claim}: **{verdict}**" + (f" (n = {n}{power})." if n else "."))


def _text(value: Any) -> str:
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if pd.isna(value):
        return ""
    return f"{round(value, 9) + 0.0:.2f}" if isinstance(value, float) else str(value)
