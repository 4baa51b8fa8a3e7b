"""Float32 linear layers through oneDNN.

torch sends float32 matrix products to MKL, which leaves the wide vector units of AMD processors idle.
oneDNN ships in the same wheel and uses them. The precision is the same.
"""

import platform
from typing import Any

import torch


class _Linear(torch.nn.Module):
    def __init__(self, layer: torch.nn.Linear, repack: bool) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(weight, None) if repack else weight
        self.bias = layer.bias

    def forward(self, x: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")


def accelerate(model: Any) -> None:
    """Swap the model's linear layers in place, one at a time, where the hardware and torch allow it."""
    if (model.device.type, model.dtype) != ("cpu", torch.float32):
        return
    # The two operators are not public, so a later torch may lack them.
    operators = all(hasattr(torch.ops.mkldnn, op) for op in ("_linear_pointwise", "_reorder_linear_weight"))
    if not operators or platform.machine().lower() not in ("x86_64", "amd64"):
        return
    embeddings = model.get_input_embeddings().weight
    for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
        layer = model.get_submodule(name)
        # Repacking a tied output layer would hold the embeddings twice.
        model.set_submodule(name, _Linear(layer, repack=layer.weight is not embeddings))
