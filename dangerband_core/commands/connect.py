"""The backend for a model. Each needs an extra of its own, so neither is imported before it is wanted."""

from dangerband_core.generation.backend import Backend
from dangerband_core.storage.archive import Archive


def connect(archive: Archive, label: str) -> Backend:
    if archive.study.models[label].endpoint:
        from dangerband_core.commands.endpoint import Endpoint

        return Endpoint(archive, label)
    from dangerband_core.generation.local import LocalModel

    return LocalModel(archive, label)
