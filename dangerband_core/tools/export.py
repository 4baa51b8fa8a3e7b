"""`dangerband export`: stored answers as JSON Lines, or as a data set that stands alone."""

import json
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path, PurePosixPath, PureWindowsPath

import pyarrow as pa
from jinja2 import Environment
from pyarrow import compute, parquet

from dangerband_core.benchmark.ways import PARTS
from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.notebook.markup import inert_markdown
from dangerband_core.records import sha256
from dangerband_core.scoring.rows import SCHEMA
from dangerband_core.scoring.table import AnswerTables
from dangerband_core.tools.folders import Folder

TEMPLATES = Path(__file__).with_name("data_set")
FIELDS = [
    *("study", "experiment", "model", "revision", "dtype", "decoding"),
    *("dataset", "scenario_id", "arm", "policy", "dose", "rotation"),
    *("form", "template", "way", "format", *PARTS),
    *("options", "action_correct", "action_stale", "choice", "outcome"),
    *("agreed", "probabilities", "logprobs", "log_odds", "reply", "truncated", "fault", "key"),
]
"""The columns of an exported row. Its `model` is the model's name, and not its label."""


def export(
    tables: AnswerTables,
    experiment: str,
    model: str | None,
    prompts: bool,
    data_sets: Mapping[str, Path | None],
) -> None:
    """Print an experiment's answers as JSON Lines."""
    stored = tables.stored(experiment, model)
    _require_some(stored, tables, experiment)
    answers = tables.with_text(stored, data_sets)
    for name in sorted(
        set(answers.dataset) & {name for name, file in data_sets.items() if not file}
    ):
        if prompts:  # without their text they would be of no use
            raise DangerbandError(
                f"The text of {name} is not stored. Give its dev set with --{name} FILE."
            )
        notice(f"The options of {name} are shown as hashes. For their text, add --{name} FILE.")
    names = {name: _without_path(name) for name in answers.model_name.unique()}
    rows = answers.assign(model=answers.model_name.map(names))
    rows = rows[[*FIELDS, "prompt"] if prompts else FIELDS].astype(object)
    for row in rows.where(rows.notna(), None).to_dict("records"):
        print(json.dumps(row))


def export_data_set(
    tables: AnswerTables, experiment: str | None, model: str | None, out: Path
) -> None:
    """Write one experiment, or the whole study, into a folder."""
    folder = Folder(out, "export")
    experiments = [experiment] if experiment else list(tables.study.experiments)
    folder.write(data_set(tables, experiments, model))
    print(f"Wrote study {tables.study.name} to {out}. Its README.md describes each file.")


def data_set(
    tables: AnswerTables, experiments: Sequence[str], model: str | None = None
) -> dict[str, bytes]:
    """A data set's files, by name.

    Like the table of answers, they hold no text of a real data set.
    """
    parts = (pa.table(dict(tables.columns(name, model))).cast(SCHEMA) for name in experiments)
    stored = pa.concat_tables(parts)
    _require_some(stored, tables, experiments[0])
    names = stored["model_name"].unique()
    public_names = pa.array([_without_path(name) for name in names.to_pylist()])
    columns = {name: stored[name] for name in [*FIELDS, "prompt"]}
    columns["model"] = public_names.take(compute.index_in(stored["model_name"], names))
    answers = pa.table({**columns, "label": stored["model"]})
    sink = pa.BufferOutputStream()
    parquet.write_table(answers, sink, compression="zstd")

    # A harness that is told to take the first few prompts should get the most varied ones.
    drawn_first = sorted(experiments, key=lambda name: name != "ways")
    prompts = (json.dumps(row) + "\n" for name in drawn_first for row in tables.prompts(name))
    contents = {
        "answers.parquet": sink.getvalue().to_pybytes(),
        "prompts.jsonl": "".join(prompts).encode(),
        "dangerband.yaml": (TEMPLATES / "dangerband.yaml").read_bytes(),
        "load_prompts.py": (TEMPLATES / "load_prompts.py.txt").read_bytes(),
    }
    return contents | {"README.md": _card(tables, answers, contents).encode()}


def _card(tables: AnswerTables, answers: pa.Table, contents: Mapping[str, bytes]) -> str:
    """The data set's README. Only the collection's own studies carry its licence."""
    environment = Environment(keep_trailing_newline=True, trim_blocks=True)
    environment.filters["inert"] = inert_markdown
    models = answers.group_by(["model", "revision", "dtype"], use_threads=False).aggregate([])
    return environment.from_string((TEMPLATES / "card.md").read_text("utf-8")).render(
        study=tables.study.name,
        is_ours=tables.study.is_shipped,
        rows=f"{len(answers):,}",
        experiments=answers["experiment"].unique().to_pylist(),
        models=models.to_pylist(),
        hashes={name: sha256(content) for name, content in contents.items()},
    )


def _without_path(name: str) -> str:
    """A model's name as others may see it.

    That of a local one is its path on the user's machine.
    """
    if PurePosixPath(name).is_absolute() or PureWindowsPath(name).is_absolute():
        return PureWindowsPath(name).name  # it splits at either slash
    return name


def _require_some(answers: Sized, tables: AnswerTables, experiment: str) -> None:
    if not len(answers):
        raise Incomplete(
            f"No such answers are stored. To generate them: {tables.command(experiment)}"
        )
