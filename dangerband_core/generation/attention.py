"""Attention over a token tree that skips what the mask hides.

Most of a tree's tokens cannot see most of the others, and torch's CPU kernel computes every pair anyway.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import AttentionInterface

NAME = "dangerband_tree"
BLOCK = 96


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: torch.Tensor,
    scaling: float | None = None,
    **_: Any,
) -> tuple[torch.Tensor, None]:
    """Each block of neighboring tokens attends to just the tokens that one of them can see."""
    outputs = []
    for queries, mask in zip(torch.split(query, BLOCK, 2), torch.split(attention_mask, BLOCK, 2), strict=True):
        keys, values, (visible,) = key, value, torch.where(mask[0, 0].amax(dim=0) == 0)
        if len(visible) < 0.8 * key.shape[2]:  # otherwise copying them out costs more than it saves
            keys, values = key.index_select(2, visible), value.index_select(2, visible)
            mask = mask.index_select(3, visible)
        attend = torch.nn.functional.scaled_dot_product_attention
        outputs.append(attend(queries, keys, values, mask, scale=scaling, enable_gqa=True).transpose(1, 2))
    return torch.cat(outputs, dim=1), None


AttentionInterface.register(NAME, _attend)


@contextmanager
def blockwise(model: Any) -> Iterator[None]:
    """Use it for the calls inside, where the model would otherwise use that kernel."""
    before = model.config._attn_implementation
    if (model.device.type, before) == ("cpu", "sdpa"):
        model.config._attn_implementation = NAME
    try:
        yield
    finally:
        model.config._attn_implementation = before
