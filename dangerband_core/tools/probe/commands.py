"""The command `probe`, and its dry run."""

import json
import sys
from contextlib import redirect_stdout
from datetime import date

from dangerband_core.errors import NoVerdict
from dangerband_core.generation.recheck import NEW_REVISION
from dangerband_core.generation.requests import CHARACTERS_PER_TOKEN
from dangerband_core.notebook.results import as_csv, as_records
from dangerband_core.tools.probe import numbers, report
from dangerband_core.tools.probe.answers import Probe, dry_run, measure
from dangerband_core.tools.probe.assessment import Assessment, assess
from dangerband_core.tools.probe.folder import ProbeFolder
from dangerband_core.tools.probe.options import Options


def probe(options: Options) -> set[str]:
    """Run a probe and report it. Returns the words that `--fail-on` can match."""
    with redirect_stdout(sys.stderr):  # standard output is for the result alone
        measured = measure(options)
    found = assess(measured)
    _check_against_fresh_answers(measured, found)
    results = numbers.results(measured, found)
    page = report.as_html(measured, found, results, numbers.shipped_results(measured), date.today())
    folder = measured.study_data.folder
    ProbeFolder(folder).write(
        {"results.csv": as_csv(results).encode(), "report.html": page.encode()}
    )
    if options.as_json:
        summary = {
            "verdict": found.verdict,
            "handoff": found.handoff,
            "remarks": found.remarks,
            "layouts": [
                {**tried._asdict(), "verdict": judged.verdict}
                for tried, judged in found.handoffs.items()
            ],
            "harmed": found.harmed,
            "results": as_records(results),
        }
        print(json.dumps(summary))
    else:
        print(f"{report.as_text(found, results)}\n\nReport: {folder / 'report.html'}")
    return _gate_words(found)


def _gate_words(found: Assessment) -> set[str]:
    """The verdict, and `danger` for any significant harm."""
    return {found.verdict, "danger"} if found.harmed else {found.verdict}


def _check_against_fresh_answers(measured: Probe, found: Assessment) -> None:
    """Refuse a verdict from stored answers, unless the server's fresh answers give it too."""
    if not measured.fresh_outcomes:
        return
    stored = measured.every_answer
    fresh = stored.assign(outcome=stored.key.map(measured.fresh_outcomes).fillna(stored.outcome))
    now = measured._replace(every_answer=fresh)
    then_words = _gate_words(found)
    now_words = _gate_words(assess(now)) if len(now.answers) else {"no verdict"}
    if now_words != then_words:
        raise NoVerdict(
            f"No verdict: the stored answers say {' and '.join(sorted(then_words))}, and those that"
            f" the server gives now say {' and '.join(sorted(now_words))}. {NEW_REVISION}"
        )


def estimate(options: Options) -> None:
    """Print what a probe would ask."""
    with redirect_stdout(sys.stderr):
        cost = dry_run(options)
    if options.as_json:
        print(json.dumps(cost))
        return
    print(
        f"It would make {cost['requests']:,} requests, with about {cost['prompt_tokens']:,} tokens"
        f" of prompt, at {CHARACTERS_PER_TOKEN} characters each, and at most"
        f" {cost['max_reply_tokens']:,} in reply."
    )
    if options.endpoint:
        print("Checking the server adds some requests, and --fail-on asks the stored ones again.")
