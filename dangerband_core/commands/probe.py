"""`dangerband probe`."""

import json
import sys
from contextlib import redirect_stdout
from typing import Any

from dangerband_core import paths
from dangerband_core.probe import assess, measure, report
from dangerband_core.results import as_csv, as_records
from dangerband_core.storage import files
from dangerband_core.storage.archive import Archive
from dangerband_core.study import load_study


def probe(as_json: bool, **options: Any) -> None:
    with redirect_stdout(sys.stderr):  # standard output is for the result alone
        measured = measure(**options)
    shipped = Archive(load_study(paths.SHIPPED / "params" / "smollm.yaml"), paths.SHIPPED / "frozen_data")
    found, folder = assess(measured, shipped), measured.archive.data
    files.replace(folder / "results.csv", as_csv(found.results).encode())
    files.replace(folder / "report.html", report.as_html(measured, found, list(shipped.study.models)).encode())
    if as_json:
        print(
            json.dumps(
                {
                    "verdict": found.verdict,
                    "handoff": found.handoff,
                    "remarks": found.remarks,
                    "results": as_records(found.results),
                }
            )
        )
    else:
        print(f"{report.as_text(measured, found)}\n\nReport: {folder / 'report.html'}")
