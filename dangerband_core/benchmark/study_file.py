"""A study's file: finding it, and laying its fields over those of the study that it extends."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dangerband_core import paths
from dangerband_core.benchmark.arms import Model, given, locate
from dangerband_core.errors import DangerbandError
from dangerband_core.userfiles import read_yaml


def find_study(source: str | Path, beside: Path = Path()) -> Path:
    shipped = {path.stem: path for path in sorted((paths.root() / "params").glob("*.yaml"))}
    path = shipped.get(str(source), beside / os.path.expanduser(source))
    if not path.is_file():
        raise DangerbandError(f"No study {str(source)!r}. Give a YAML file or one of: {', '.join(shipped)}.")
    return path


def study_fields(path: Path, heirs: tuple[Path, ...] = ()) -> dict[str, Any]:
    if not isinstance(fields := read_yaml(path), dict):
        raise DangerbandError(f"{path}: a study is a mapping with a ladder, levels and experiments.")
    own = {"name": paths.safe_name(path.stem).strip(".-"), **given(fields)}
    # Paths are settled here, since an heir's file may lie elsewhere.
    own |= {name: locate(own[name], path.parent) for name in ("ladder", "other_models") if name in own}
    if isinstance(own.get("task_file"), str):
        own["task_file"] = (path.parent / os.path.expanduser(own["task_file"])).absolute()
    if "extends" not in own:
        return own
    if not isinstance(own["extends"], str):
        raise DangerbandError(f"{path}: extends takes one study, by its name or its file.")
    if (source := find_study(own["extends"], path.parent).resolve()) in (heirs := (*heirs, path.resolve())):
        raise DangerbandError(f"{path}: extends leads in a circle, back to {source}.")
    parent = study_fields(source, heirs)
    try:
        merged = parent | own | _models(parent, own) | {"experiments": _experiments(parent, own)}
    except (AttributeError, KeyError, TypeError, ValidationError):
        raise DangerbandError(
            f"{path}: here and in {source.name}, models must be lists of names, and experiments mappings of settings."
        ) from None
    return merged | {"extends": (parent["name"], *parent.get("extends", ()))}


def _models(parent: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """A label stands for the parent's model. A rung that is left off the ladder can still be named by an experiment."""
    inherited = [Model.model_validate(model) for model in (*parent["ladder"], *parent.get("other_models", ()))]
    known = {name: model.model_dump() for model in inherited for name in (model.name, model.label)}

    def named(models: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return [known.get(model["name"], model) if set(model) == {"name"} else model for model in models]

    ladder = named(own.get("ladder", parent["ladder"]))
    rungs = {Model(name=model["name"]).label for model in ladder}
    rest = [model.model_dump() for model in inherited if model.label not in rungs]
    return {"ladder": ladder, "other_models": named(own["other_models"]) if "other_models" in own else rest}


def _experiments(parent: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    merged = {}
    for name, fields in own.get("experiments", parent["experiments"]).items():
        fields, under = given(fields or {}), parent["experiments"].get(name, {})
        replaced = ("arms", "vary") if fields.keys() & {"arms", "vary"} else ()
        merged[name] = {key: value for key, value in under.items() if key not in replaced} | fields
    return merged
