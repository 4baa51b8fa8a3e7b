"""In the last layer, a token whose logits are not wanted has only its key and value left to give."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch

ROW_BY_ROW = ("self_attn.q_proj", "self_attn.o_proj", "mlp")
"""The parts that treat each token alone, as most decoders name them. A part that a model lacks is not skipped."""


@contextmanager
def only_at(model: Any, rows: torch.Tensor, length: int) -> Iterator[None]:
    """For the calls inside, those parts compute only these rows of `length`, and give zeros for the others."""

    def pick(_: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return inputs[0].index_select(1, rows), *inputs[1:]

    def spread(_: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(1, length, output.shape[2]).index_copy_(1, rows, output)

    with ExitStack() as hooks:
        for name in ROW_BY_ROW if len(rows) < length else ():
            with suppress(AttributeError):
                part = model.base_model.layers[-1].get_submodule(name)
                # A mixture of experts may return more than its output, so only plain linear layers qualify.
                if all(isinstance(m, torch.nn.Linear) for m in part.modules() if list(m.parameters(recurse=False))):
                    hooks.enter_context(part.register_forward_pre_hook(pick))
                    hooks.enter_context(part.register_forward_hook(spread))
        yield
