"""A model whose weights are loaded here, and only once an answer is wanted."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from dangerband_core.errors import DangerbandError, notice
from dangerband_core.generation import loading
from dangerband_core.generation.chat import chat_frames, conversation_markup
from dangerband_core.generation.choice import best_engine
from dangerband_core.generation.decoding import encode
from dangerband_core.generation.engine import Engine
from dangerband_core.requests import Answer, Identity, Request
from dangerband_core.storage.archive import Archive


class LocalModel:
    def __init__(self, archive: Archive, label: str) -> None:
        name, dtype = archive.study.models[label].name, archive.study.dtype
        if identity := archive.identity(label):
            loading.check_format(name, identity.revision)
        self.identity = identity or Identity(model=name, revision=loading.resolve_revision(name), dtype=dtype)
        self._tokenizer = loading.load_tokenizer(self.identity)
        if self._tokenizer.eos_token_id is None:
            raise DangerbandError(f"{name}'s tokenizer has no end token.")
        self.frames = chat_frames(self._tokenizer)

    @cached_property
    def _engine(self) -> Engine:
        engine = best_engine(loading.load_model(self.identity), self._tokenizer)
        if engine.settings["engine"] == "plain":
            notice(f"{self.identity.model} is not known to compute a token tree exactly, so it takes the plain engine.")
        return engine

    def markup(self, roles: Sequence[str]) -> tuple[str, ...]:
        return conversation_markup(self._tokenizer, roles)

    def check(self) -> None:
        loading.read_weights(self.identity)

    def start(self) -> dict[str, str | int]:
        return loading.provenance(self._engine)

    def answer(self, requests: Sequence[Request]) -> Iterator[dict[Request, Answer]]:
        return self._engine.answer(requests)

    def count_tokens(self, prompt: str) -> int:
        return len(encode(self._tokenizer, prompt))
