"""Getting a probe's answers, counting them beforehand, and reading them from a folder."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from dangerband_core import files, paths
from dangerband_core.benchmark.study import Study, load_study
from dangerband_core.benchmark.user_tasks import as_task_file, read_tasks
from dangerband_core.errors import DangerbandError, Incomplete
from dangerband_core.generation.backend import connect
from dangerband_core.generation.deliveries import add_deliveries
from dangerband_core.generation.plan import models_to_ask
from dangerband_core.generation.recheck import ask_again, stored_replies
from dangerband_core.generation.runner import Runner
from dangerband_core.generation.study_data import StudyData
from dangerband_core.scoring.rows import outcome_of
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.scoring.validity import followed, refusal
from dangerband_core.tools.dry_run import missing_prompts
from dangerband_core.tools.probe.curation import Curation
from dangerband_core.tools.probe.folder import STUDY, ProbeFolder, write_study
from dangerband_core.tools.probe.layouts import BASELINES, EVERY_HANDOFF, Tried
from dangerband_core.tools.probe.options import Options
from dangerband_core.tools.probe.setup import folder_of, handoffs_of, study_fields
from dangerband_core.userfiles import read_function


class Probe(NamedTuple):
    """A probe that has all its answers."""

    study_data: StudyData
    every_answer: pd.DataFrame
    """In every format that was asked, with an `experiment` for each hand-off."""
    lost: Collection[str] = ()
    """The scenarios in which the user's curator lost the useful note."""
    fresh_outcomes: dict[str, str] = {}
    """For a gate: what the server answers now to the stored prompts that decide it, by their key.
    """

    @property
    def model(self) -> str:
        return self.study_data.study.rungs[0]

    @property
    def handoffs(self) -> list[Tried]:
        """Those that were tried."""
        experiments = set(self.every_answer.experiment[self.every_answer.policy == "full"])
        return [tried for tried in EVERY_HANDOFF if tried.experiment in experiments]

    @property
    def answers(self) -> pd.DataFrame:
        """The answers in the formats that the model can follow."""
        return followed(self.every_answer)


class _Plan:
    """A probe's study and its curator's choices, before anything is written to its folder."""

    def __init__(self, options: Options, scratch: Path) -> None:
        """Everything that the user gave is read and checked here, in the `scratch` folder."""
        self.folder = folder_of(options)
        self._own_tasks = read_tasks(options.tasks) if options.tasks else ()
        self._fields = study_fields(options, self.folder, self._own_tasks)
        self._curations: list[Curation] = []
        self.lost: set[str] = set()
        study_data = StudyData(self.write(scratch), scratch)
        curator = read_function(options.curator) if options.curator else None
        for tried in handoffs_of(options):
            if curator and tried.curated:
                curation = Curation(study_data, tried.experiment, curator)
                self._fields["experiments"][tried.experiment]["curated"] = curation.name
                self._curations.append(curation)
                self.lost |= curation.lost
        (scratch / STUDY).unlink()

    def write(self, folder: Path) -> Study:
        """Put the study, its tasks and its curator's choices into a folder."""
        if self._own_tasks:
            files.replace(
                folder / self._fields["task_file"], as_task_file(self._own_tasks).encode()
            )
        for curation in self._curations:
            add_deliveries(folder, curation.name, curation.deliveries)
        return load_study(write_study(folder, self._fields))


def measure(options: Options) -> Probe:
    """Run a probe. The model is asked only what neither its folder nor the collection holds."""
    with TemporaryDirectory() as scratch:
        plan = _Plan(options, Path(scratch))
    plan.folder.begin()
    study_data = StudyData(plan.write(plan.folder.path), plan.folder.path)
    (label,) = study_data.study.rungs
    store = study_data.store(label)
    stored_before = set(store.answers) if store else set()

    experiments = list(study_data.study.experiments)
    runner = Runner(study_data, connect)
    # An endpoint is always contacted, since only it can show that it still serves the same model.
    is_served = options.endpoint is not None
    needed = [label] if is_served else models_to_ask(study_data, experiments, lambda arm: arm.n)
    gated = runner.check(needed)
    if gated:
        raise gated[label]
    for experiment in experiments:
        runner.run(experiment)

    fresh = (
        _ask_deciding_prompts_again(runner, options, stored_before)
        if is_served and options.fail_on
        else {}
    )
    return Probe(study_data, _valid_answers(study_data, experiments), plan.lost, fresh)


def _ask_deciding_prompts_again(
    runner: Runner, options: Options, stored: set[str]
) -> dict[str, str]:
    """The outcomes that the server gives now, for the `stored` prompts that decide the verdict."""
    study_data = runner.study_data
    (label,) = study_data.study.rungs
    deciding = [tried for tried in handoffs_of(options) if tried.curated == bool(options.curator)]
    replies = {
        reply.key: reply
        for tried in deciding
        for reply in stored_replies(study_data, label, tried.experiment)
        if reply.key in stored and reply.trial.condition.policy != "selective"
    }
    choices = ask_again(study_data, runner.backend(label), replies.values())
    return {
        key: outcome_of(
            choices[reply.request], reply.trial.scenario.action_correct, reply.trial.scenario
        )
        for key, reply in replies.items()
    }


def _valid_answers(study_data: StudyData, experiments: list[str]) -> pd.DataFrame:
    """The answers to these experiments, if a verdict may rest on them."""
    tables = AnswerTables(study_data.study, study_data.folder)
    answers = pd.concat([tables.answers(name) for name in experiments], ignore_index=True)
    # A study closes a thought at its budget, and reads what follows. A deployed model would give
    # no answer at all.
    is_cut_short = answers.thought == "cut short"
    tables.check_validity(answers.assign(fault=answers.fault.mask(is_cut_short, "all thought")))
    if followed(answers).empty:
        baselines = answers[(answers.experiment == BASELINES) & (answers.policy != "full")]
        raise refusal(study_data.study.rungs[0], baselines, " under Reset and Selective")
    return answers


def open_probe(path: Path) -> Probe:
    """The last probe in a folder. Nothing is asked."""
    if not (path / STUDY).is_file():
        raise DangerbandError(
            f"{path} has no {STUDY}, so it is not the folder of a finished probe."
        )
    unfinished = DangerbandError(
        f"{path} holds no finished probe. Run its `dangerband probe` again."
    )
    if ProbeFolder(path).is_unfinished:
        raise unfinished
    study_data = StudyData(load_study(path / STUDY), path)
    tables = AnswerTables(study_data.study, path)
    complete = []
    for tried in EVERY_HANDOFF:
        with suppress(Incomplete):
            if tried.experiment in study_data.study.experiments and len(
                tables.answers(tried.experiment)
            ):
                complete.append(tried.experiment)
    if not complete:
        raise unfinished
    return Probe(study_data, _valid_answers(study_data, complete))


def probe_or_example(model: str | None, **options: Any) -> Probe:
    """For the notebook: a probe of this model or, with none, the stored example."""
    if model is not None:
        return measure(Options(model, **options))
    if any(options.values()):
        raise DangerbandError("Bad parameter. endpoint, tasks, out and n need a model.")
    return open_probe(paths.root() / "frozen_data" / "probe")


def dry_run(options: Options) -> dict[str, Any]:
    """What a probe would ask. No endpoint is called, no weights are loaded, and nothing is kept."""
    with TemporaryDirectory() as name:
        scratch = Path(name)
        plan = _Plan(options, scratch)
        study = plan.write(scratch)
        study_data = StudyData(study, scratch, beneath=[plan.folder.path, paths.data_folder()])
        missing = missing_prompts(study_data, list(study.experiments), limit=None)
    return {
        "requests": len(missing),
        "prompt_tokens": round(missing.tokens.sum()),
        "max_reply_tokens": int(missing.reply_tokens.sum()),
        "level_chosen": True,  # a probe has no level to choose, and scripts read this key
    }
