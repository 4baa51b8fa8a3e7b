"""A key-value cache with room to grow. The stock one copies all that it holds for every token decoded."""

from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

ROOM = 256


class _Layer(DynamicLayer):  # type: ignore[misc]
    keys: torch.Tensor
    values: torch.Tensor
    _buffers: tuple[torch.Tensor, ...] = ()

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        if not self.is_initialized:
            self.lazy_initialization(keys, values)
        start = self.get_seq_length()
        end = start + keys.shape[2]
        if not self._buffers or self._buffers[0].shape[2] < end:
            larger = tuple(new.new_empty(*new.shape[:2], end + ROOM, new.shape[3]) for new in (keys, values))
            for buffer, old in zip(larger, self._buffers, strict=False):
                buffer[:, :, :start] = old[:, :, :start]
            self._buffers = larger
        for buffer, new in zip(self._buffers, (keys, values), strict=True):
            buffer[:, :, start:end] = new
        self.keys, self.values = (buffer[:, :, :end] for buffer in self._buffers)
        return self.keys, self.values


def growing_cache() -> Any:
    cache = DynamicCache()
    cache.layer_class_to_replicate = _Layer
    return cache
