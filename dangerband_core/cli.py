"""The `dangerband` command. Imports are late, so `--help` is quick and analysis needs no torch."""

import gc
import io
import json
import os
import shlex
import sys
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import urlsplit

import typer

from dangerband_core.errors import DangerbandError
from dangerband_core.paths import DATA_SET_VARIABLES, DEFAULT_STUDY, REPORT, data_folder, root
from dangerband_core.tools.probe.options import Options

if TYPE_CHECKING:
    from dangerband_core.generation.study_data import StudyData

EXTRAS = {
    **dict.fromkeys(("torch", "transformers", "huggingface_hub"), "generate"),
    "openai": "endpoint",
    **dict.fromkeys(
        ("agents", "langchain", "langchain_core", "langgraph", "langgraph_supervisor"), "frameworks"
    ),
    "submitit": "cluster",
}
"""The extra that brings each optional package."""


def install_command(extra: str) -> str:
    """The command that adds an extra, from where this copy came. An index may have a namesake."""
    from importlib.metadata import distribution
    from urllib.request import url2pathname

    origin = json.loads(distribution("dangerband").read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        folder = url2pathname(urlsplit(origin["url"]).path)
        return shlex.join(["pip", "install", "-e", f"{folder}[{extra}]"])
    source = f" @ {origin['url']}" if origin else ""
    vcs = origin.get("vcs_info")
    if vcs:
        url = origin["url"].replace("file:///", "file://localhost/")  # an older pip needs a host
        source = f" @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    return shlex.join(["pip", "install", f"dangerband[{extra}]{source}"])


app = typer.Typer(
    help="Replicate The Delegation Danger Band (arXiv:2610.00041).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

STUDY_HELP = "A study in params/, by name, or a YAML file."
StudyArgument = Annotated[str, typer.Argument(help=STUDY_HELP)]
StudyOption = Annotated[str, typer.Option(help=STUDY_HELP)]
Data = Annotated[
    Path | None,
    typer.Option(help="The folder of answers, instead of frozen_data/.", file_okay=False),
]
OnlyModel = Annotated[str | None, typer.Option(help="Only this model, by name or label.")]

Musique = Annotated[
    Path | None,
    typer.Option(
        help="The MuSiQue-Ans dev set.",
        envvar=DATA_SET_VARIABLES["musique"],
        exists=True,
        dir_okay=False,
    ),
]
Hotpotqa = Annotated[
    Path | None,
    typer.Option(
        help="The HotpotQA distractor dev set.",
        envvar=DATA_SET_VARIABLES["hotpotqa"],
        exists=True,
        dir_okay=False,
    ),
]


def _study_data(
    study: str, data: Path | None, running: bool = False, **files: Path | None
) -> "StudyData":
    from dangerband_core.benchmark.study import load_study
    from dangerband_core.generation.study_data import StudyData

    return StudyData(load_study(study), data_folder(data), files, running)


@app.command()
def reproduce(
    notebooks: Annotated[list[str] | None, typer.Argument(help="By name. By default, all.")] = None,
    study: Annotated[
        str | None, typer.Option(help="A name or a YAML file. By default, the folder's own.")
    ] = None,
    into: Annotated[
        Path | None, typer.Option(help="Lay out a working copy here first.", file_okay=False)
    ] = None,
    data: Data = None,
    n: Annotated[
        int | None, typer.Option("--n", min=1, help="Scenarios per arm, after a run with --limit.")
    ] = None,
) -> None:
    """Execute the notebooks in place, regenerating their tables and figures."""
    from dangerband_core.tools.reproduce import reproduce

    reproduce(notebooks or [], study, into, data, n)


@app.command()
def run(
    study: StudyArgument = DEFAULT_STUDY,
    experiment: Annotated[
        list[str] | None, typer.Option(help="Only this one. May be repeated.")
    ] = None,
    model: OnlyModel = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the first N scenarios.")] = None,
    data: Data = None,
    musique: Musique = None,
    hotpotqa: Hotpotqa = None,
    shards: Annotated[
        int | None, typer.Option(min=1, max=256, help="Jobs that share a model's scenarios.")
    ] = None,
    gpus: Annotated[
        str | None, typer.Option(help="Local GPUs, such as 0,1,2,3. Each takes a shard.")
    ] = None,
    slurm: Annotated[
        str | None, typer.Option(help='Submit to Slurm, with options: "gres=gpu:1 mem=64G".')
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only count the prompts, tokens and weights.")
    ] = False,
) -> None:
    """Generate the answers that are missing. Safe to interrupt: the next run resumes."""
    from dangerband_core.tools.commands import run

    study_data = _study_data(study, data, running=True, musique=musique, hotpotqa=hotpotqa)
    if dry_run:
        from dangerband_core.tools.dry_run import print_estimate

        return print_estimate(study_data, experiment or [], model, limit)
    cluster = None
    if (shards, gpus, slurm) != (None, None, None):
        from dangerband_core.tools.cluster import Cluster

        cluster = Cluster.from_options(shards, gpus, slurm)
    run(study_data, experiment or [], model, limit, cluster)


# The probe's options, and its help, are the fields and the docstring of `Options`.
@app.command("probe")
@wraps(Options, updated=())
def probe(**options: Any) -> None:
    from dangerband_core.tools.probe.commands import estimate, probe

    given = Options(**options)
    if given.dry_run:
        estimate(given)
    elif probe(given) & set(given.fail_on or ()):
        raise typer.Exit(3)


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(help="Of probes.", exists=True, file_okay=False)],
    as_json: Annotated[bool, typer.Option("--json", help="Print the numbers as JSON.")] = False,
) -> None:
    """Set probes side by side, and pair each with the first on the scenarios that they share."""
    from dangerband_core.tools.probe.compare import compare

    compare(folders, as_json)


@app.command()
def site(
    out: Annotated[Path, typer.Option(help="The folder to write.", file_okay=False)] = Path("site"),
) -> None:
    """Build the executed notebooks and the docs into linked pages that open offline."""
    from dangerband_core.tools.site import site

    site(out)


@app.command()
def report(
    out: Annotated[Path, typer.Option(help="The file to write.", dir_okay=False)] = Path(REPORT),
) -> None:
    """Build the replication report, as a PDF, from what the notebooks saved."""
    from dangerband_core.tools.report import write_report

    write_report(root(), out.expanduser())
    print(f"Wrote {out}")


@app.command()
def status(study: StudyArgument = DEFAULT_STUDY, data: Data = None) -> None:
    """Show what is done and what is missing, per experiment and model."""
    from dangerband_core.tools.commands import status

    status(_study_data(study, data))


@app.command()
def calibrate(study: StudyArgument = DEFAULT_STUDY, data: Data = None) -> None:
    """Pick each task's difficulty level by the effortfulness gate, on development seeds."""
    from dangerband_core.tools.commands import calibrate

    calibrate(_study_data(study, data))


@app.command()
def verify(
    replay: Annotated[
        int, typer.Option(min=0, help="Ask the real models N stored prompts again.")
    ] = 0,
    seed: Annotated[int, typer.Option(help="Picks the prompts to replay.")] = 0,
    study: StudyOption = DEFAULT_STUDY,
    model: Annotated[str | None, typer.Option(help="Replay only this model.")] = None,
    data: Data = None,
    musique: Musique = None,
    hotpotqa: Hotpotqa = None,
) -> None:
    """Check the hashes of all stored scenarios and answers."""
    from dangerband_core.tools.verify import verify

    verify(_study_data(study, data, musique=musique, hotpotqa=hotpotqa), replay, seed, model)


@app.command()
def export(
    experiment: Annotated[
        str | None, typer.Option(help="Only this experiment. JSON Lines need one.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write a data set into this folder.", file_okay=False)
    ] = None,
    study: StudyOption = DEFAULT_STUDY,
    model: OnlyModel = None,
    prompts: Annotated[
        bool, typer.Option("--prompts", help="Add the exact text that was tokenized.")
    ] = False,
    data: Data = None,
    musique: Musique = None,
    hotpotqa: Hotpotqa = None,
) -> None:
    """Print an experiment's answers as JSON Lines, or with --out write a whole data set."""
    from dangerband_core.benchmark.study import load_study
    from dangerband_core.scoring.table import AnswerTables
    from dangerband_core.tools.export import export, export_data_set

    tables = AnswerTables(load_study(study), data_folder(data))
    if out:
        export_data_set(tables, experiment, model, out.expanduser())
    elif experiment:
        export(tables, experiment, model, prompts, {"musique": musique, "hotpotqa": hotpotqa})
    else:
        raise DangerbandError("Give --experiment for JSON Lines, or --out for a data set.")


def main() -> None:
    """Run the command, and show any error that a user can act on as one line."""
    # Libraries and tables are millions of objects, and hardly any is garbage.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A user's names may not fit the terminal's encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except ModuleNotFoundError as error:
        if error.name not in EXTRAS:
            raise
        sys.exit(
            f"error: This needs {error.name}. Install it with:"
            f" {install_command(EXTRAS[error.name])}"
        )
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if error.filename else ""
        sys.exit(f"error: {where}{error.strerror or error}. Answers already stored are safe.")
    except DangerbandError as error:
        sys.exit(f"error: {error}")
