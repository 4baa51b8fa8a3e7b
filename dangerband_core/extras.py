"""The optional parts, and how to add one to this installation."""

import json
import shlex
from urllib.parse import unquote, urlsplit

EXTRAS = {
    **dict.fromkeys(("torch", "transformers", "huggingface_hub", "pyarrow"), "generate"),
    "openai": "endpoint",
    **dict.fromkeys(("agents", "langchain", "langchain_core", "langgraph", "langgraph_supervisor"), "frameworks"),
    "submitit": "cluster",
}


def install_command(extra: str) -> str:
    """From where this copy came: a package index may have another project of the same name."""
    from importlib.metadata import distribution

    origin = json.loads(distribution("dangerband").read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):
        return shlex.join(["pip", "install", "-e", f"{unquote(urlsplit(origin['url']).path)}[{extra}]"])
    source = f" @ {origin['url']}" if origin else ""
    if vcs := origin.get("vcs_info"):
        url = origin["url"].replace("file:///", "file://localhost/")  # an older pip needs a host here
        source = f" @ {vcs['vcs']}+{url}@{vcs['commit_id']}"
    return shlex.join(["pip", "install", f"dangerband[{extra}]{source}"])
