"""A model whose weights are loaded here, and only once an answer is wanted."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from tqdm import tqdm

from dangerband_core.errors import DangerbandError
from dangerband_core.generation import loading
from dangerband_core.generation.chat import chat_frames
from dangerband_core.generation.decoding import encode
from dangerband_core.generation.engine import Engine
from dangerband_core.requests import Answer, Identity, Request
from dangerband_core.storage.archive import Archive


class LocalModel:
    def __init__(self, archive: Archive, label: str) -> None:
        name, dtype = archive.study.models[label].name, archive.study.dtype
        self.identity = archive.identity(label) or Identity(
            model=name, revision=loading.latest_revision(name), dtype=dtype
        )
        self._tokenizer = loading.load_tokenizer(self.identity)
        if self._tokenizer.eos_token_id is None:
            raise DangerbandError(f"{name}'s tokenizer has no end token.")
        self.frames = chat_frames(self._tokenizer)

    @cached_property
    def _engine(self) -> Engine:
        engine = loading.best_engine(loading.load_model(self.identity), self._tokenizer)
        if engine.settings["engine"] == "plain":
            tqdm.write(f"{self.identity.model} does not compute a token tree exactly, so it runs on the plain engine.")
        return engine

    def start(self) -> dict[str, str | int]:
        return loading.provenance(self._engine)

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        return self._engine.answer(requests)

    def count_tokens(self, prompt: str) -> int:
        return len(encode(self._tokenizer, prompt))
