"""`dangerband probe`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from dangerband_core import paths
from dangerband_core.probe import assess, measure, report
from dangerband_core.probe.answers import probe_folder
from dangerband_core.probe.dry_run import CHARACTERS_PER_TOKEN, dry_run
from dangerband_core.probe.setup import EXPERIMENTS, shipped
from dangerband_core.results import as_csv, as_records
from dangerband_core.storage.archive import Archive


def probe(as_json: bool, **options: Any) -> set[str]:
    """Returns what `--fail-on` looks for: the verdict, and `danger` for any significant harm."""
    with redirect_stdout(sys.stderr):  # standard output is for the result alone
        measured = measure(**options)
    others = Archive(shipped(paths.DEFAULT_STUDY), paths.SHIPPED / "frozen_data")
    found, folder = assess(measured, others), measured.archive.data
    page = report.as_html(measured, found, list(others.study.models))
    probe_folder(folder).write({"results.csv": as_csv(found.results).encode(), "report.html": page.encode()})
    if as_json:
        each = [
            {"layout": EXPERIMENTS[e][0], "curated": EXPERIMENTS[e][1], "verdict": v} for e, v in found.verdicts.items()
        ]
        summary = {"verdict": found.verdict, "handoff": found.handoff, "remarks": found.remarks, "layouts": each}
        print(json.dumps({**summary, "harmed": found.harmed, "results": as_records(found.results)}))
    else:
        print(f"{report.as_text(measured, found)}\n\nReport: {folder / 'report.html'}")
    return {found.verdict, *["danger"] * found.harmed}


def estimate(as_json: bool, **options: Any) -> set[str]:
    with redirect_stdout(sys.stderr):
        cost = dry_run(**options)
    if as_json:
        print(json.dumps(cost))
        return set()
    replies = f", and at most {cost['max_reply_tokens']:,} in reply" * bool(cost["max_reply_tokens"])
    print(f"It would make {cost['requests']:,} requests, with {cost['prompt_tokens']:,} tokens of prompt{replies}.")
    if options["endpoint"]:
        print(f"A token is taken for {CHARACTERS_PER_TOKEN} characters. Checking the server adds some requests.")
    if not cost["level_chosen"]:
        print("The difficulty is not chosen yet. Each further level that it tries adds up to 64 requests.")
    return set()
