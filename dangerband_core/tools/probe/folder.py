"""A probe's folder: its generated study, its answers, and the results that are made from them."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dangerband_core import files
from dangerband_core.tools.folders import Folder

STUDY = "study.yaml"
HEADER = (
    "# `dangerband probe` writes this file. Put your own experiments in a file that extends it.\n"
)
UNFINISHED = {"state": "unfinished"}
"""In the folder's mark, from when a probe begins to ask until it has a verdict."""


class ProbeFolder(Folder):
    """The folder of `probe --out`."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "probe")

    def adopted(self) -> Iterable[str] | None:
        """Stored answers must always open, so a folder with no mark is known by what it holds."""
        inside = {path.name for path in files.matching(self.path, "*")}
        studies = files.matching(self.path, "scenarios/*") + files.matching(
            self.path, "probe-*.jsonl"
        )
        has_scenarios = any(re.fullmatch("probe(-[0-9a-f]{8})?", path.stem) for path in studies)
        if inside - {"answers", "deliveries"} and not has_scenarios:
            return None
        signs = {
            "report.html": b"Made by <code>dangerband probe",
            "results.csv": b"\nmeasured,probe",
        }
        return [name for name, sign in signs.items() if sign in files.read(self.path / name)]

    @property
    def is_unfinished(self) -> bool:
        """Whether the last probe here was interrupted or refused."""
        return self.mark.parameters == UNFINISHED

    def begin(self) -> None:
        """Remove the last probe's results, which this one may prove out of date."""
        self.write({}, UNFINISHED)

    def last_study(self) -> dict[str, Any]:
        """The fields of the last probe's study. There are none if it cannot be read."""
        with suppress(OSError, yaml.YAMLError, TypeError, ValueError):
            return dict(yaml.safe_load((self.path / STUDY).read_bytes()))
        return {}


def write_study(folder: Path, fields: Mapping[str, Any]) -> Path:
    """Write a probe's study. Another that stands there is kept, since its answers open with it."""
    path = folder / STUDY
    content = (HEADER + yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)).encode()
    if files.read(path) not in (b"", content):
        files.set_aside(path)
    files.replace(path, content)
    return path
