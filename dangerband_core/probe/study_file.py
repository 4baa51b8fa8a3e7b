"""A probe's `study.yaml`, which its owner may edit."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dangerband_core.benchmark.conditions import Handoff
from dangerband_core.records import sha256
from dangerband_core.storage import files

OPTIONS = {*Handoff.model_fields, "templates", "seed", "baselines"}
"""They decide what the probe's own experiments ask, so there they follow its options and not the file."""


def saved_budgets(path: Path) -> dict[str, Any]:
    """They hold for all of a study, so a folder keeps them until an option changes them."""
    with suppress(OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        return dict(yaml.safe_load(path.read_bytes())["budgets"])
    return {}


def saved_model(path: Path) -> dict[str, str]:
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return dict(yaml.safe_load(path.read_bytes())["ladder"][0])
    return {}


def save_study(path: Path, study: dict[str, Any]) -> None:
    """What the file adds to this study is kept, and so is a larger n. Before anything else is lost, it is copied."""
    before = path.read_bytes() if path.exists() else b""
    try:
        old = yaml.safe_load(before)
        if old["name"] == study["name"]:
            study = _merged(_without_options(old, study), study)
    except (yaml.YAMLError, KeyError, TypeError, AttributeError):
        old = None
    if study == old:
        return
    if before and (before != _dump(old) or _merged(study, old) != study):
        files.replace(copy := path.with_name(f"study-{sha256(before)[:8]}.yaml"), before)
        print(f"{path} is written again for this probe. What it held before is in {copy.name}.", file=sys.stderr)
    files.replace(path, _dump(study))


def _without_options(old: Any, new: dict[str, Any]) -> Any:
    """An option that is no longer given must not stay on in the file."""

    def kept(its: dict[str, Any], ours: dict[str, Any]) -> dict[str, Any]:
        return {key: value for key, value in its.items() if key in ours or key not in OPTIONS}

    ours = new["experiments"]
    experiments = {name: kept(its, ours[name]) if name in ours else its for name, its in old["experiments"].items()}
    return kept(old, new) | {"experiments": experiments}


def _merged(old: Any, new: Any, key: str = "") -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {name: _merged(old[name], value, name) if name in old else value for name, value in new.items()}
    return max(old, new) if key == "n" and isinstance(old, int) and isinstance(new, int) else new


def _dump(study: Any) -> bytes:
    return yaml.safe_dump(study, sort_keys=False, default_flow_style=None).encode()
