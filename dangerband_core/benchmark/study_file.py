"""A study's file: finding it, and laying its fields over those of the study that it extends."""

import os
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dangerband_core import files, paths
from dangerband_core.benchmark.arms import Model, given, locate
from dangerband_core.errors import DangerbandError
from dangerband_core.userfiles import read_yaml

Fields = dict[str, Any]


def find_study(source: str | Path, beside: Path = Path()) -> Path:
    """The file of a study that is given by its name in `params/`, or by its path."""
    by_name = {path.stem: path for path in files.matching(paths.root() / "params", "*.yaml")}
    path = by_name.get(str(source), beside / os.path.expanduser(source))
    if not path.is_file():
        raise DangerbandError(
            f"No study {str(source)!r}. Give a YAML file or one of: {', '.join(by_name)}."
        )
    return path


def study_fields(path: Path) -> Fields:
    """The fields of a study's file, laid over those of all the studies that it extends."""
    lineage = _lineage(path)
    fields = lineage.popitem()[1]
    for heir_path, heir in reversed(lineage.items()):
        try:
            fields = _inherit(fields, heir)
        except (AttributeError, KeyError, TypeError, ValidationError):
            raise DangerbandError(
                f"{heir_path}: here and in the study that it extends, models must be lists of "
                "names, and experiments mappings of settings."
            ) from None
    return given(fields)


def _lineage(path: Path) -> dict[Path, Fields]:
    """The file's own fields, then its parent's, and so on."""
    lineage: dict[Path, Fields] = {}
    while True:
        fields = lineage[path.resolve()] = _own_fields(path)
        parent = fields.pop("extends", None)
        if parent is None:
            return lineage
        if not isinstance(parent, str):
            raise DangerbandError(f"{path}: extends takes one study, by its name or its file.")
        source = find_study(parent, path.parent).resolve()
        if source in lineage:
            raise DangerbandError(f"{path}: extends leads in a circle, back to {source}.")
        path = source


def _own_fields(path: Path) -> Fields:
    """What one file says. Its paths are settled here, since an heir's file may lie elsewhere."""
    fields = read_yaml(path)
    if not isinstance(fields, dict):
        raise DangerbandError(
            f"{path}: a study is a mapping with a ladder, levels and experiments."
        )
    fields["name"] = fields.get("name") or paths.safe_name(path.stem).strip(".-")
    fields["files"] = (path.absolute(),)
    for name in fields.keys() & {"ladder", "other_models"}:
        fields[name] = locate(fields[name], path.parent)
    if isinstance(fields.get("task_file"), str):
        fields["task_file"] = (path.parent / os.path.expanduser(fields["task_file"])).absolute()
    return fields


def _inherit(parent: Fields, heir: Fields) -> Fields:
    return {
        **_merged(parent, heir),
        **_models(given(parent), given(heir)),
        "experiments": _experiments(parent, heir),
        "extends": (parent["name"], *parent.get("extends", ())),
        "files": (*heir["files"], *parent["files"]),
    }


def _merged(parent: Fields, heir: Fields) -> Fields:
    """Mappings are merged all the way down. A list or a value replaces, and a null takes away."""
    merged = dict(parent)
    for key, value in heir.items():
        if isinstance(value, dict) and isinstance(parent.get(key), dict):
            merged[key] = _merged(parent[key], value)
        else:
            merged[key] = value
    return given(merged)


def _models(parent: Fields, heir: Fields) -> Fields:
    """The heir's models, in which a label stands for the parent's model of that label.

    A rung that is left off the ladder can still be named by an experiment.
    """
    inherited = [
        Model.model_validate(m) for m in (*parent["ladder"], *parent.get("other_models", ()))
    ]
    known = {name: model.model_dump() for model in inherited for name in (model.name, model.label)}

    def in_full(models: list[Fields]) -> list[Fields]:
        return [known.get(m["name"], m) if set(m) == {"name"} else m for m in models]

    ladder = in_full((parent | heir)["ladder"])
    if "other_models" in heir:
        return {"ladder": ladder, "other_models": in_full(heir["other_models"])}
    rungs = {Model(name=model["name"]).label for model in ladder}
    rest = [model.model_dump() for model in inherited if model.label not in rungs]
    return {"ladder": ladder, "other_models": rest}


def _experiments(parent: Fields, heir: Fields) -> Fields:
    """Only the experiments that the heir names, each with its own fields over the parent's."""
    inherited = parent["experiments"]
    if heir.get("ladder") is not None:
        inherited = {name: {**fields, "beside_ladder": None} for name, fields in inherited.items()}
    if heir.get("experiments") is None:
        return dict(inherited)
    merged = {}
    for name, fields in heir["experiments"].items():
        fields = fields or {}
        under = inherited.get(name, {})
        if given(fields).keys() & {"arms", "vary"}:
            under = {key: value for key, value in under.items() if key not in ("arms", "vary")}
        merged[name] = given(under | fields)
    return merged
