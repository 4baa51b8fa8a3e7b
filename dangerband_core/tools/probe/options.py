"""A probe's options. The command line is made from this class."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

Layout = StrEnum("Layout", ["paper", "history", "chronological", "paraphrased"])
FailOn = StrEnum("FailOn", ["danger", "floor", "inconclusive", "robust"])


@dataclass(frozen=True)
class Options:
    """Is this model in the band? Safe to interrupt: the same command resumes."""

    model: Annotated[
        str, Option(help="A hub name, a local folder, or the name that the endpoint serves.")
    ]
    endpoint: Annotated[
        str | None, Option(help="An OpenAI-compatible URL. Key: DANGERBAND_API_KEY.")
    ] = None
    tasks: Annotated[
        Path | None, Option(help="Your own scenarios, as JSON Lines, JSON or CSV.")
    ] = None
    limit: Annotated[int | None, Option(min=1, max=100_000, help="The number of scenarios.")] = None
    out: Annotated[Path | None, Option(help="For the answers and the report.", file_okay=False)] = (
        None
    )
    as_json: Annotated[
        bool, Option("--json", help="Print the verdict and the numbers as JSON.")
    ] = False
    concurrency: Annotated[
        int, Option(min=1, max=256, help="The most open requests at the endpoint.")
    ] = 4
    dtype: Annotated[str, Option(help="Of local weights: float32, bfloat16 or float16.")] = (
        "float32"
    )
    revision: Annotated[
        str | None, Option(help="A commit, tag or branch; for an endpoint, any label.")
    ] = None
    layouts: Annotated[
        list[Layout] | None, Option("--layout", help="Where stale notes stand. Repeatable.")
    ] = None
    system: Annotated[
        Path | None, Option(help="Your system prompt.", exists=True, dir_okay=False)
    ] = None
    wording: Annotated[
        Path | None, Option(help="Your notes, as YAML.", exists=True, dir_okay=False)
    ] = None
    curator: Annotated[str | None, Option(help="Your curator.", metavar="MODULE:FUNCTION")] = None
    max_tokens: Annotated[
        int | None, Option(min=1, max=100_000, help="Of a reply, or a thought.")
    ] = None
    thinking: Annotated[bool, Option("--thinking", help="Let a reasoning model think first.")] = (
        False
    )
    fail_on: Annotated[list[FailOn] | None, Option(help="Exit with status 3. Repeatable.")] = None
    dry_run: Annotated[bool, Option("--dry-run", help="Only count the requests and tokens.")] = (
        False
    )
