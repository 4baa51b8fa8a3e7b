"""One run of a notebook: its parameters, the answers that they select, and where its files go."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.core.getipython import get_ipython

from dangerband_core import paths
from dangerband_core.benchmark.arms import Arm
from dangerband_core.benchmark.study import load_study
from dangerband_core.errors import DangerbandError, Incomplete, NotMeasured, NoVerdict
from dangerband_core.notebook import figures, outputs, publishing, scoreboard
from dangerband_core.notebook.markup import as_latex, as_markdown
from dangerband_core.notebook.outputs import say
from dangerband_core.notebook.parameters import read_parameters
from dangerband_core.notebook.results import as_csv, csv_text, gathered, select
from dangerband_core.notebook.scoreboard import Score
from dangerband_core.notebook.tables import as_frame, as_text
from dangerband_core.plots import model_colors, use_theme
from dangerband_core.records import sha256
from dangerband_core.scoring.table import AnswerTables, no_answers
from dangerband_core.scoring.validity import non_answer_summary
from dangerband_core.statistics.claims import Verdict
from dangerband_core.statistics.estimates import Bootstrap
from dangerband_core.statistics.non_answers import POLICIES
from dangerband_core.statistics.provenance import FIELDS, AnswerSet, as_json
from dangerband_core.statistics.scores import per_scenario


class Run:
    """A notebook's link to its study's answers, and to the folder for its tables and figures.

    It remembers nothing that a cell computes, so cells can be run again in any order.
    """

    def __init__(
        self,
        name: str,
        needs: Mapping[str, Sequence[int] | None] = {},
        cell: Mapping[str, Any] = {},
        **parameters: Any,
    ) -> None:
        """`name` is that of its folder, and `cell` has the notebook's variables.

        `needs` has the experiments without which the notebook has nothing to show. Each must have
        all three policies and the doses given, or with None, any conditions. If one is missing,
        the notebook says so and ends here.
        """
        use_theme()
        self.name = name
        self.parameters = given = read_parameters(cell, parameters)
        self.study = load_study(given.study)
        self.tables = AnswerTables(self.study, paths.data_folder(given.data))
        self.bootstrap = Bootstrap(
            given.draws, given.seed, given.confidence, given.floor, given.margin
        )
        self.colors = model_colors(self.study.models)
        self._destination = publishing.Destination(given, self.study, name)
        self._is_published_run = publishing.is_published_run(given, self.study)
        self._needs = list(needs)
        self._answers: dict[str, pd.DataFrame] = {}
        self._experiments_read: set[str] = set()
        self._has_invalid_answers = False

        self._check_n()
        has_findings = (paths.SHIPPED / "figures" / paths.DEFAULT_STUDY / name).exists()
        if has_findings and not self._is_published_run and not publishing.is_reproducing():
            say("The findings in this text describe the published run, and not this one.")
        causes = [self._why_not(experiment, doses) for experiment, doses in needs.items()]
        if any(causes):
            self.stop(" ".join(filter(None, causes)))

    @property
    def folder(self) -> Path:
        """The folder for this notebook's files."""
        return self._destination.folder

    def stop(self, cause: str) -> None:
        """Say why the notebook has nothing to show, and end it with this cell."""
        say(cause)
        if get_ipython() is None:  # in a script
            raise (NoVerdict if self._has_invalid_answers else NotMeasured)(cause)
        verdict = Verdict("not testable" if self._has_invalid_answers else "not measured")
        self.conclude({"This notebook": verdict})
        # Jupyter and papermill both take this for a notebook's orderly end.
        warnings.filterwarnings("ignore", "To exit: use")
        raise SystemExit(0)

    def answers(self, experiment: str, ladder_only: bool = False) -> pd.DataFrame:
        """A row for each answer. If the experiment is not measured it says so, and has no rows."""
        cause = self._why_not(experiment)
        if cause:
            say(cause)
            return no_answers()
        table = self._answers[experiment]
        if ladder_only:
            table = table[table.model.isin(self.study.rungs)]
        table = table.assign(model=table.model.cat.remove_unused_categories())
        arms = self.study.arms(experiment).values()
        planned = len({slot for arm in arms for slot in self.study.slots(arm, arm.planned())})
        n = table.scenario_id.nunique()
        say(
            f"Study {self.study.name}, experiment {experiment}: {table.key.nunique():,} answers",
            f"by {', '.join(table.model.cat.categories)} on n = {n}",
            f"scenarios of the {planned} planned." if n < planned else "scenarios.",
            non_answer_summary(table),
        )
        return table

    def baselines(self) -> pd.DataFrame:
        """The ladder's Reset and Selective scores on `core`, where premises are checked."""
        candidates = [name for name in ("core", *self._needs) if name in self.study.experiments]
        for experiment in candidates:
            self._experiments_read.add(experiment)
            # All its scenarios are taken if they are there, since a premise wants the most.
            for size in (lambda arm: arm.n, self._size):
                with suppress(Incomplete):
                    table = self.tables.answers(experiment, size)
                    is_baseline = table.model.isin(self.study.rungs) & (table.policy != "full")
                    return per_scenario(table[is_baseline])
        return per_scenario(no_answers())

    def prompt_tokens(self, answers: pd.DataFrame) -> pd.Series:
        """The tokens of all the prompts behind each answer, where a curator or a route acts."""
        if answers.tokens.isna().any():
            command = self.tables.command(answers.experiment.iloc[0])
            raise Incomplete(f"Some prompts have not had their tokens counted. Run: {command}")
        return answers.tokens

    def control_model(self) -> str:
        """The rung that is harmed most on `core`."""
        return self.tables.control_model()

    def handed_over(self) -> list[dict[str, Any]]:
        """The verdicts and scoreboard rows of the other notebooks."""
        return list(scoreboard.handed_over(self.folder.parent, self.tables, but_for=self.name))

    def table(
        self,
        name: str,
        table: pd.DataFrame | pd.Series,
        caption: str = "",
        behind: pd.DataFrame | None = None,
        links: Mapping[str, str] = {},
        probe: Path | None = None,
    ) -> None:
        """Show a table, and save it as CSV and LaTeX.

        Cells from `tabulate` know their answers. Any other cell selects its own from `behind`, by
        its labels. `probe` is the folder of those answers, if they are a probe's.
        """
        _check_name(name)
        table = as_frame(table)
        text = as_text(table)
        texts = {
            f"{name}.csv": csv_text(text),
            f"{name}.tex": as_latex(text),
            f"answers/{name}.json": self._answers_file(_answers_of_cells(table, behind), probe),
        }
        folder = self._save(texts)
        outputs.show_table(text, folder / name, caption, links)

    def passage(self, name: str, table: pd.DataFrame, links: Mapping[str, str] = {}) -> None:
        """Save a table as Markdown, which `reproduce` puts into the README or the docs."""
        _check_name(name)
        text = as_text(table)
        texts = {
            f"{name}.csv": csv_text(text),
            f"{name}.md": as_markdown(text, links),
            f"answers/{name}.json": self._answers_file(_answers_of_cells(table)),
        }
        self._save(texts)

    def figure(self, name: str, figure: Any, alt: str = "") -> None:
        """Show a figure, and save it as PNG and PDF, with a grid's numbers as CSV.

        `alt` says what it shows, for a reader who cannot see it.
        """
        _check_name(name)
        rendered = figures.render(figure)
        contents = {f"{name}.{suffix}": content for suffix, content in rendered.files.items()}
        folder = self._destination.save(contents, figures.shows_other_numbers)
        self._say_if_diverted(folder)
        outputs.show_figure(rendered, folder / name, alt)

    def save(self, name: str, text: str) -> None:
        """Save any other file of this notebook."""
        self._save({name: text})

    def conclude(
        self,
        verdicts: Mapping[str, Verdict],
        *results: pd.DataFrame,
        board: Iterable[Score] | None = (),
    ) -> None:
        """End the notebook: save these results, and state the verdicts.

        The verdicts and the rows of `board` go to the front page, unless `board` is None.
        """
        rows = gathered(*results)
        answers = {f"{number}/value": behind for number, behind in enumerate(rows.answers)}
        texts = {
            "results.csv": as_csv(rows),
            "answers/results.json": self._answers_file(answers),
            "verdicts.csv": _verdicts_file(verdicts),
        }
        if board is not None:
            read = {name: self.tables.fingerprint(name) for name in sorted(self._experiments_read)}
            texts[scoreboard.FILE] = scoreboard.as_file(
                verdicts, board, self._is_published_run, read
            )
        self._save(texts)
        if self.folder.is_relative_to(paths.root() / publishing.EXPLORED):
            say(
                f"This is not the published run, so its files are in {paths.portable(self.folder)}."
            )
        if len(rows):
            digest = sha256(texts["results.csv"])[:12]
            say(f"results.csv holds the {len(rows)} measured numbers (sha256 {digest}).")
        for claim, verdict in verdicts.items():
            outputs.show_verdict(claim, verdict)

    def _size(self, arm: Arm) -> int:
        """How many of an arm's scenarios this run analyzes."""
        return arm.planned(self.parameters.n or arm.n)

    def _check_n(self) -> None:
        experiments = self.study.experiments
        # `reproduce` gives every notebook the same n.
        names = self._needs if self._needs and not publishing.is_reproducing() else experiments
        sizes = [arm.planned() for name in names for arm in experiments.get(name, {}).values()]
        n = self.parameters.n
        if n and sizes and n > max(sizes):
            raise DangerbandError(
                f"Bad parameter. n: got {n}, and study {self.study.name} has {max(sizes)} scenarios"
                " here."
            )

    def _why_not(self, experiment: str, doses: Sequence[int] | None = None) -> str:
        """Why an experiment cannot be analyzed, or nothing once its answers are loaded.

        With `doses`, it must have all three policies and those doses.
        """
        self._experiments_read.add(experiment)
        study = self.study
        start = f"Experiment {experiment} of study {study.name} is not measured"
        is_calibration = experiment == "calibration" and study.levels
        if experiment not in study.experiments and not is_calibration:
            return (
                f"{start}: the study does not define it. The studies in params/ have definitions to"
                " copy."
            )
        arms = study.arms(experiment).values()
        command = self.tables.command(experiment)
        absent = [] if doses is None else _absent_conditions(arms, doses)
        if absent:
            return (
                f"{start} with {' or '.join(absent)}. Add that to its doses or baselines, and run:"
                f" {command}"
            )
        try:
            if experiment not in self._answers:
                table = self.tables.answers(experiment, self._size)
                self.tables.check_validity(table)
                self._answers[experiment] = table
        except NoVerdict as error:
            self._has_invalid_answers = True
            return f"Experiment {experiment} cannot be analyzed. {error}"
        except NotMeasured:
            then = "" if any(map(self._size, arms)) else " Then raise its n to its size."
            return f"{start}. To measure it, run: {command}{then}"
        except Incomplete as error:
            # A partial run is never averaged. It is an error only where the notebook needs it.
            if not self._needs or experiment in self._needs:
                raise
            return f"{start} yet. {error}"
        return ""

    def _save(self, texts: Mapping[str, str]) -> Path:
        folder = self._destination.save({name: text.encode() for name, text in texts.items()})
        self._say_if_diverted(folder)
        return folder

    def _say_if_diverted(self, folder: Path) -> None:
        if folder != self.folder:
            say(
                "This differs from what is published, so its files are in"
                f" {paths.portable(folder)}."
            )

    def _answers_file(self, numbers: Mapping[str, Any], probe: Path | None = None) -> str:
        """The file that lists the answers behind these numbers, and says where they are stored."""
        known = {
            name: answers
            for name, answers in numbers.items()
            if isinstance(answers, AnswerSet) and answers.scenarios
        }
        study = self.study.name if self.study.is_shipped else self.study.source
        folder = paths.portable(probe) if probe else ""
        return as_json(known, study=study, data=paths.portable(self.tables.data), folder=folder)


def _check_name(name: str) -> None:
    if name.lower() in ("results", "verdicts"):  # some file systems ignore case
        raise DangerbandError(
            f"`conclude` would overwrite {name}.csv. Give this table or figure another name."
        )


def _absent_conditions(arms: Iterable[Arm], doses: Sequence[int]) -> list[str]:
    """The policies, and those of these doses, that none of the arms has."""
    conditions = [condition for arm in arms for condition in arm.conditions()]
    present = {c.policy for c in conditions} | {f"dose {c.dose}" for c in conditions}
    return [name for name in (*POLICIES, *(f"dose {d}" for d in doses)) if name not in present]


def _answers_of_cells(table: pd.DataFrame, behind: pd.DataFrame | None = None) -> dict[str, Any]:
    """The answers behind each cell, by its row's number and its column's title."""
    axes = [*table.index.names, table.columns.name]
    if behind is not None:
        behind = behind.filter({*FIELDS, "scenario_id", *axes})
    found = {}
    for number, (row_labels, *cells) in enumerate(table.itertuples(name=None)):
        labels = row_labels if table.index.nlevels > 1 else [row_labels]
        for title, cell in zip(table.columns, cells, strict=True):
            if behind is None:
                found[f"{number}/{title}"] = getattr(cell, "answers", None)
            else:
                pairs = zip(axes, [*labels, title], strict=True)
                where = {field: label for field, label in pairs if field in behind}
                found[f"{number}/{title}"] = AnswerSet.of(select(behind, **where))
    return found


def _verdicts_file(verdicts: Mapping[str, Verdict]) -> str:
    rows = [(claim, v.verdict, v.n, v.detectable, v.premise) for claim, v in verdicts.items()]
    table = pd.DataFrame(rows, columns=["claim", "verdict", "n", "detectable", "premise"])
    return csv_text(table, "%.2f")
