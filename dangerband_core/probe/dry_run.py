"""What a probe would ask, counted on a copy of its folder. No endpoint is called and no weights are loaded."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from dangerband_core.errors import Incomplete
from dangerband_core.generation.connect import connect
from dangerband_core.plan import trials, unanswered
from dangerband_core.probe.answers import conduct, own_folder, valid_answers
from dangerband_core.probe.setup import EXPERIMENTS, Setup
from dangerband_core.requests import SERVED_FRAMES, Request
from dangerband_core.storage.archive import Archive
from dangerband_core.study import Arm

CHARACTERS_PER_TOKEN = 3.5
"""For an endpoint, whose tokenizer is not known."""


def dry_run(model: str, out: Path | None = None, **options: Any) -> dict[str, Any]:
    setup, tokens, searching = Setup(model, dry=True, **options), dict[Request, float](), list[str]()

    def count(archive: Archive, experiment: str) -> pd.DataFrame | None:
        try:
            return valid_answers(archive, experiment)
        except Incomplete:
            searching.extend({experiment} - set(EXPERIMENTS))
        (label,) = archive.study.rungs
        local = None if setup.endpoint else connect(archive, label)
        identity = local.identity if local else archive.identity(label)
        assert identity
        archive.open_for_writing(label, identity, local.frames if local else SERVED_FRAMES)
        for _, missing in unanswered(archive, trials(archive, experiment, Arm.planned)):
            if request := missing.request:
                prompt = request.prompt
                tokens[request] = local.count_tokens(prompt) if local else len(prompt) / CHARACTERS_PER_TOKEN
        return None

    with TemporaryDirectory() as scratch:
        for part in (folder := own_folder(setup, out).path).glob("answers"):
            shutil.copytree(part, Path(scratch, part.name))
        for part in folder.glob("study.yaml"):
            shutil.copy(part, scratch)
        conduct(setup, Path(scratch), count, setup.instrument(folder))
    return {
        "requests": len(tokens),
        "prompt_tokens": round(sum(tokens.values())),
        "max_reply_tokens": sum(request.decoding.max_new_tokens for request in tokens),
        "level_chosen": not searching,
    }
