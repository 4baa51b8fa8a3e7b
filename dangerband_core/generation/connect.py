"""The backend for a model. Each needs an extra of its own, so neither is imported before it is wanted."""

from dangerband_core.generation.backend import Answerer, Backend
from dangerband_core.requests import Identity
from dangerband_core.storage.archive import Archive


def reference(archive: Archive, identity: Identity) -> Answerer:
    """What a replay asks: the endpoint, or plain `generate` on the unmodified weights."""
    label = archive.study.label(identity.model)
    if archive.study.models[label].endpoint:
        return connect(archive, label)
    from dangerband_core.generation.loading import load_model, load_tokenizer
    from dangerband_core.generation.plain import PlainEngine

    return PlainEngine(load_model(identity), load_tokenizer(identity), batch_size=1)


def connect(archive: Archive, label: str) -> Backend:
    if archive.study.models[label].endpoint:
        from dangerband_core.generation.endpoint import Endpoint

        return Endpoint(archive, label)
    from dangerband_core.generation.local import LocalModel

    return LocalModel(archive, label)
