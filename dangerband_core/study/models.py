"""How a study names a model."""

import os
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, ValidationInfo, model_validator

from dangerband_core.records import Record

AZURE = "For Azure, give the URL that ends in /openai/v1, and the deployment's name as the model"


class Model(Record):
    name: Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f]*\w[^\x00-\x1f]*$", max_length=1000)]
    """A hub name, a local folder, or the name that an endpoint knows it by."""
    revision: Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{40}$")] | None = None
    endpoint: str | None = None
    """The base URL of an OpenAI-compatible server."""
    concurrency: Annotated[int, Field(ge=1, le=256)] = 4
    """The most requests that are open at the endpoint at once."""

    @model_validator(mode="before")
    @classmethod
    def _plain_url(cls, fields: Any) -> Any:
        # Checked on the whole record, whose value no error message repeats: the URL may hold a secret.
        if not isinstance(fields, dict) or fields.get("endpoint") is None:
            return fields
        url = urlsplit(str(fields["endpoint"]).strip())
        if "api-version=" in url.query:
            raise ValueError(f"endpoint must hold no query. {AZURE}")
        if "@" in url.netloc + url.path or url.query or url.fragment:
            raise ValueError("endpoint must hold no password or query. A key goes in DANGERBAND_API_KEY")
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0:
            raise ValueError("endpoint must be a URL such as http://127.0.0.1:8080/v1")
        path = url.path.rstrip("/").removesuffix("/chat/completions") or "/v1"
        return {**fields, "endpoint": f"{url.scheme}://{url.netloc}{path}"}

    @cached_property
    def label(self) -> str:
        return Path(self.name).name.removesuffix("-Instruct")


def locate(models: Any, info: ValidationInfo) -> Any:
    """A bare name is a model too. A folder is found from the study's file, wherever the reader stands."""
    if not isinstance(models, list):
        return models
    models = [{"name": model} if isinstance(model, str) else copy(model) for model in models]
    for model in models:
        name = model.get("name") if isinstance(model, dict) else None
        if (
            name
            and isinstance(name, str)
            and "endpoint" not in model
            and len(name) < 256
            and (folder := Path(info.context or "", os.path.expanduser(name))).is_dir()
        ):
            model["name"] = os.path.abspath(folder)
    return models
