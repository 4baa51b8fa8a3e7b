"""One run of a notebook: its parameters, the answers that they select, and the folder for what it shows."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from matplotlib.figure import Figure

from dangerband_core import paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured, NoVerdict
from dangerband_core.notebook import outputs, publishing
from dangerband_core.notebook.outputs import say
from dangerband_core.notebook.parameters import read_parameters, skip_later_cells
from dangerband_core.notebook.results import as_csv, csv_text, rounded, select
from dangerband_core.notebook.scoreboard import FILE, Score, hand_over
from dangerband_core.notebook.tables import as_markdown, as_text
from dangerband_core.plots import model_colors, use_theme
from dangerband_core.records import sha256
from dangerband_core.scoring.table import Tables, counted, no_answers
from dangerband_core.statistics.estimates import KEYS, Bootstrap, no_results
from dangerband_core.statistics.premises import Verdict
from dangerband_core.statistics.provenance import FIELDS, Behind, as_json
from dangerband_core.statistics.scores import POLICIES, per_scenario
from dangerband_core.statistics.verdicts import Finding

if TYPE_CHECKING:
    from seaborn import FacetGrid


COMMON = ("study", "data", "figures", "n", "draws", "seed")
"""The parameters that every notebook may have."""


class Run:
    """It remembers nothing that a cell computes, so cells can be run again in any order.

    `needs` has the experiments, with their doses, without which the notebook has nothing to show.
    If one is missing, that is said here and the later cells are skipped.
    `cell` has the notebook's variables, among which are its `COMMON` parameters.
    """

    def __init__(
        self, name: str, needs: Mapping[str, Sequence[int]] = {}, cell: Mapping[str, Any] = {}, **parameters: Any
    ) -> None:
        parameters = {key: cell[key] for key in COMMON if key in cell} | parameters
        skip_later_cells(False)
        use_theme()
        self.name, self.parameters = name, read_parameters(parameters)
        self.study = load_study(self.parameters.study)
        self.tables = Tables(self.study, paths.data_folder(self.parameters.data))
        self.home = publishing.study_folder(self.parameters, self.study)
        self.bootstrap = Bootstrap(self.parameters.draws, self.parameters.seed)
        self.colors = model_colors(self.study.models)
        self._needs, self._answers = list(needs), dict[str, pd.DataFrame]()
        self._invalid = False
        self._probes = "model" in parameters
        if not self._probes:  # otherwise n counts a probe's scenarios
            self._check_n()
        self._described = publishing.is_described(self.parameters, self.study)
        ours = (paths.SHIPPED / "figures" / paths.DEFAULT_STUDY / name).exists()
        if ours and not self._described and not os.environ.get(publishing.PUBLISH):
            say("The findings in this text describe the published run, and not this one.")
        if missing := [cause for experiment, doses in needs.items() if (cause := self._lacks(experiment, doses))]:
            self.stop(" ".join(missing))

    def stop(self, cause: str) -> None:
        """End the notebook with this cell, since the later ones have nothing to show."""
        say(cause)
        if not skip_later_cells(True):
            raise (NoVerdict if self._invalid else NotMeasured)(cause)
        self.conclude({"This notebook": Finding("not testable" if self._invalid else "not measured")})

    @property
    def folder(self) -> Path:
        return publishing.notebook_folder(self.parameters, self.home, self.name)

    def size(self, arm: Arm) -> int:
        return arm.planned(self.parameters.n or arm.n)

    def _check_n(self) -> None:
        known = self.study.experiments
        # `reproduce` gives every notebook the same n.
        names = known if os.environ.get(publishing.PUBLISH) else self._needs or known
        arms = [arm for name in names for arm in known.get(name, {}).values()]
        if arms and (n := self.parameters.n) and n > (most := max(arm.planned() for arm in arms)):
            raise DangerbandError(f"Bad parameter. n: got {n}, and study {self.study.name} has {most} scenarios here.")

    def _lacks(self, experiment: str, doses: Sequence[int] | None = None) -> str:
        """Why the experiment cannot be analyzed, if it cannot."""
        start = f"Experiment {experiment} of study {self.study.name} is not measured"
        if experiment not in self.study.experiments and (experiment != "calibration" or not self.study.levels):
            return f"{start}: the study does not define it. The studies in params/ have definitions to copy."
        arms, command = self.study.arms(experiment).values(), self.tables.command(experiment)
        has = {name for arm in arms for c in arm.conditions() for name in (c.policy, f"dose {c.dose}")}
        wanted = () if doses is None else (*POLICIES, *(f"dose {dose}" for dose in doses))
        if absent := [name for name in wanted if name not in has]:
            return f"{start} with {' or '.join(absent)}. Add that to its doses or baselines, and run: {command}"
        try:
            if experiment not in self._answers:
                self.tables.check_validity(table := self.tables.answers(experiment, self.size))
                self._answers[experiment] = table
        except NoVerdict as error:
            self._invalid = True
            return f"Experiment {experiment} cannot be analyzed. {error}"
        except NotMeasured:
            pin = "" if any(map(self.size, arms)) else " Then raise its n to its size."
            return f"{start}. To measure it, run: {command}{pin}"
        except Incomplete as error:
            # A partial run is never averaged. It is an error only where the notebook cannot do without.
            if not self._needs or experiment in self._needs:
                raise
            return f"{start} yet. {error}"
        return ""

    def answers(self, experiment: str, ladder_only: bool = False) -> pd.DataFrame:
        """A row per answer. If the experiment is not measured it says so, and the table is empty."""
        if cause := self._lacks(experiment):
            say(cause)
            return no_answers()
        table = self._answers[experiment]
        table = table[table.model.isin(self.study.rungs)] if ladder_only else table
        arms = self.study.arms(experiment).values()
        n, planned = table.scenario_id.nunique(), len({s for arm in arms for s in self.study.slots(arm, arm.planned())})
        table = table.assign(model=table.model.cat.remove_unused_categories())
        say(
            f"Study {self.study.name}, experiment {experiment}: {table.key.nunique():,} answers",
            f"by {', '.join(table.model.cat.categories)} on n = {n}",
            f"scenarios of the {planned} planned." if n < planned else "scenarios.",
            counted(table),
        )
        return table

    def baselines(self) -> pd.DataFrame:
        """The ladder's Reset and Selective scores on `core`, where premises are checked. It has the most scenarios."""
        for experiment in filter(self.study.experiments.__contains__, ("core", *self._needs)):
            for size in (lambda arm: arm.n, self.size):
                with suppress(Incomplete):
                    table = self.tables.answers(experiment, size)
                    return per_scenario(table[table.model.isin(self.study.rungs) & (table.policy != "full")])
        return per_scenario(no_answers())

    def prompt_tokens(self, answers: pd.DataFrame) -> pd.Series:
        """The tokens of all the prompts behind each answer. They are counted where a curator or a route acts."""
        if answers.tokens.isna().any():
            command = self.tables.command(answers.experiment.iloc[0])
            raise Incomplete(f"Some prompts have not had their tokens counted. Run: {command}")
        return answers.tokens

    def control_model(self) -> str:
        return self.tables.control_model()

    def table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str = "",
        behind: pd.DataFrame | None = None,
        links: Mapping[str, str] = {},
        probe: Path | None = None,
    ) -> None:
        """Show a table, and save it as CSV and LaTeX.

        Cells from `tabulate` know their answers. Any other selects its own from `behind`, by its labels.
        """
        self._save_cells(name, table, behind, probe)
        outputs.show_table(as_text(table), self.folder, name, caption, links)
        self._say_where(publishing.EDITED)

    def passage(self, name: str, table: pd.DataFrame, links: Mapping[str, str] = {}) -> None:
        """Save a table for a page. `dangerband reproduce` copies it to where the README or the docs name it."""
        self._save_cells(name, table)
        self.save(f"{name}.csv", csv_text(text := as_text(table)))
        self.save(f"{name}.md", as_markdown(text, links))

    def _save_cells(
        self, name: str, table: pd.DataFrame, behind: pd.DataFrame | None = None, probe: Path | None = None
    ) -> None:
        self._check_name(name)
        cells = {}
        if behind is not None:
            behind = behind.filter({*FIELDS, "scenario_id", *table.index.names, table.columns.name})
        for i, (labels, *line) in enumerate(table.itertuples(name=None)):
            labels = labels if table.index.nlevels > 1 else [labels]
            for title, cell in zip(table.columns, line, strict=True):
                where = dict(zip([*table.index.names, table.columns.name], [*labels, title], strict=True))
                cells[f"{i}/{title}"] = (
                    getattr(cell, "answers", None)
                    if behind is None
                    else Behind.of(select(behind, **{field: where[field] for field in where if field in behind}))
                )
        self._save_behind(name, cells, probe)

    def figure(self, name: str, figure: "FacetGrid | Figure", alt: str) -> None:
        """Show a figure, and save it as PNG and PDF. A grid's numbers are saved as CSV. `alt` says what it shows."""
        if not isinstance(figure, Figure):
            self._check_name(name)
            numbers = figure.data.filter(regex=r"^(?!printed_|answers$|detectable$|signed$)")
            self.save(f"{name}.csv", csv_text(rounded(numbers), "%.6g"))
            figure = figure.tight_layout().figure
        outputs.show_figure(figure, self.folder, name, alt)
        self._say_where(publishing.EDITED)

    def _say_where(self, within: str = "") -> None:
        if (folder := self.folder).is_relative_to(paths.root() / publishing.EXPLORED / within):
            say(f"This is not the published run, so its files are in {paths.portable(folder)}.")

    def _check_name(self, name: str) -> None:
        if name.lower() in ("results", "verdicts"):  # some file systems ignore case
            raise DangerbandError(f"`conclude` would overwrite {name}.csv. Give this table or figure another name.")

    def save(self, name: str, text: str) -> None:
        outputs.save(self.folder / name, text)

    def conclude(
        self, verdicts: Mapping[str, Verdict | Finding], *results: pd.DataFrame, board: Iterable[Score] = ()
    ) -> None:
        """End the notebook: save these results, state the verdicts, and hand the scoreboard its rows."""
        rows = pd.concat([no_results(), *results], ignore_index=True)
        rows = rows.loc[rounded(rows[[*KEYS, "value"]]).drop_duplicates().index]
        for row in rows.loc[rows.duplicated(KEYS), KEYS].itertuples(index=False):
            raise DangerbandError(f"Two different results have the same keys: {', '.join(map(str, row))}.")
        self.save("results.csv", text := as_csv(rows))
        self._save_behind("results", {f"{i}/value": behind for i, behind in enumerate(rows.answers)})
        self._say_where()
        if len(rows):
            say(f"results.csv holds the {len(rows)} measured numbers (sha256 {sha256(text)[:12]}).")
        judged = {claim: its if isinstance(its, Verdict) else Verdict(its) for claim, its in verdicts.items()}
        if not self._probes:  # its answers are not the study's
            self.save(FILE, hand_over({claim: its.finding for claim, its in judged.items()}, board, self._described))
        outputs.state(judged, self.folder)

    def _save_behind(self, name: str, numbers: Mapping[str, Any], probe: Path | None = None) -> None:
        """`probe` is its folder, if the answers are not the study's."""
        where = {"study": self.study.source, "data": paths.portable(self.tables.data)}
        known = {key: behind for key, behind in numbers.items() if isinstance(behind, Behind) and behind.scenarios}
        folder = paths.portable(probe) if probe else ""
        self.save(f"answers/{name}.json", as_json(known, **where, folder=folder))
