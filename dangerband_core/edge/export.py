"""`dangerband export`: stored answers as JSON Lines, or as a data set that needs nothing of ours."""

import json
from collections.abc import Mapping, Sequence, Sized
from pathlib import Path

import pyarrow as pa
from jinja2 import Template
from pyarrow import parquet

from dangerband_core.benchmark.ways import PARTS
from dangerband_core.edge.folders import Folder
from dangerband_core.errors import DangerbandError, Incomplete, notice
from dangerband_core.records import sha256
from dangerband_core.scoring.rows import SCHEMA
from dangerband_core.scoring.table import Tables

TEMPLATES = Path(__file__).with_name("data_set")
FIELDS = (
    "study experiment model revision dtype decoding dataset scenario_id arm policy dose rotation form template "
    f"way format {' '.join(PARTS)} options "
    "action_correct action_stale choice outcome agreed probabilities logprobs log_odds reply truncated fault key"
)


def _must_have(answers: Sized, tables: Tables, experiment: str) -> None:
    if not len(answers):
        raise Incomplete(f"No such answers are stored. To generate them: {tables.command(experiment)}")


def export(tables: Tables, experiment: str, model: str | None, prompts: bool, files: Mapping[str, Path | None]) -> None:
    _must_have(stored := tables.stored(experiment, model), tables, experiment)
    answers = tables.with_text(stored, files)
    for dataset in sorted(set(answers.dataset) & {name for name, file in files.items() if not file}):
        if prompts:  # without their text they would be of no use
            raise DangerbandError(f"The text of {dataset} is not stored. Give its dev set with --{dataset} FILE.")
        notice(f"The options of {dataset} are shown as hashes. For their text, add --{dataset} FILE.")
    rows = answers.assign(model=answers.model_name)[FIELDS.split() + ["prompt"] * prompts].astype(object)
    for row in rows.where(rows.notna(), None).to_dict("records"):
        print(json.dumps(row))


def export_data_set(tables: Tables, experiment: str | None, model: str | None, out: Path) -> None:
    folder, study = Folder(out, "export", lambda _: None), tables.study
    folder.write(data_set(tables, [experiment] if experiment else list(study.experiments), model))
    print(f"Wrote study {study.name} to {out}. Its README.md describes each file.")


def data_set(tables: Tables, experiments: Sequence[str], model: str | None = None) -> dict[str, bytes]:
    """By file name. The table holds no text of MuSiQue or HotpotQA, so neither can these."""
    answers = pa.concat_tables(pa.table(dict(tables.columns(name, model))).cast(SCHEMA) for name in experiments)
    _must_have(answers, tables, experiments[0])
    columns = {name: answers["model_name" if name == "model" else name] for name in [*FIELDS.split(), "prompt"]}
    parquet.write_table(
        pa.table({**columns, "label": answers["model"]}), sink := pa.BufferOutputStream(), compression="zstd"
    )
    files = {
        "answers.parquet": sink.getvalue().to_pybytes(),
        "prompts.jsonl": "".join(
            json.dumps(row) + "\n" for name in experiments for row in tables.prompts(name)
        ).encode(),
        "dangerband.yaml": (TEMPLATES / "dangerband.yaml").read_bytes(),
        "load_prompts.py": (TEMPLATES / "load_prompts.py.txt").read_bytes(),
    }
    card = Template((TEMPLATES / "card.md").read_text("utf-8"), keep_trailing_newline=True).render(
        study=tables.study.name,
        rows=f"{len(answers):,}",
        experiments=answers["experiment"].unique().to_pylist(),
        models=answers.group_by(["model_name", "revision", "dtype"], use_threads=False).aggregate([]).to_pylist(),
        hashes={name: sha256(content) for name, content in files.items()},
    )
    return files | {"README.md": card.encode()}
