"""`dangerband probe`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from dangerband_core import paths
from dangerband_core.probe import assess, measure, report
from dangerband_core.probe.dry_run import CHARACTERS_PER_TOKEN, dry_run
from dangerband_core.probe.setup import EXPERIMENTS, shipped
from dangerband_core.results import as_csv, as_records
from dangerband_core.storage import files
from dangerband_core.storage.archive import Archive


def probe(as_json: bool, **options: Any) -> str:
    """Returns the verdict."""
    with redirect_stdout(sys.stderr):  # standard output is for the result alone
        measured = measure(**options)
    others = Archive(shipped("smollm"), paths.SHIPPED / "frozen_data")
    found, folder = assess(measured, others), measured.archive.data
    files.replace(folder / "results.csv", as_csv(found.results).encode())
    files.replace(folder / "report.html", report.as_html(measured, found, list(others.study.models)).encode())
    if as_json:
        each = [
            {"layout": EXPERIMENTS[e][0], "curated": EXPERIMENTS[e][1], "verdict": v} for e, v in found.verdicts.items()
        ]
        summary = {"verdict": found.verdict, "handoff": found.handoff, "remarks": found.remarks, "layouts": each}
        print(json.dumps({**summary, "results": as_records(found.results)}))
    else:
        print(f"{report.as_text(measured, found)}\n\nReport: {folder / 'report.html'}")
    return found.verdict


def estimate(as_json: bool, **options: Any) -> None:
    with redirect_stdout(sys.stderr):
        cost = dry_run(**options)
    if as_json:
        print(json.dumps(cost))
        return
    replies = f", and at most {cost['max_reply_tokens']:,} in reply" * bool(cost["max_reply_tokens"])
    print(f"It would make {cost['requests']:,} requests, with {cost['prompt_tokens']:,} tokens of prompt{replies}.")
    if options["endpoint"] and cost["requests"]:
        print(f"A token is taken for {CHARACTERS_PER_TOKEN} characters. Checking the server adds a few requests.")
    if not cost["level_chosen"]:
        print("The difficulty is not chosen yet. Each further level that it tries adds up to 64 requests.")
