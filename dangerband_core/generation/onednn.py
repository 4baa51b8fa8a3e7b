"""Float32 linear layers through oneDNN.

torch sends float32 matrix products to MKL, which leaves the wide vector units of AMD processors idle.
oneDNN ships in the same wheel and uses them. The precision is the same.
"""

import platform
from typing import Any

import torch


class _Linear(torch.nn.Linear):
    def forward(self, input: torch.Tensor) -> Any:
        return torch.ops.mkldnn._linear_pointwise(input, self.weight, self.bias, "none", [], "")


def accelerate(model: Any, repack: bool) -> None:
    """Reroute the model's linear layers in place, where the hardware and torch allow it.

    Repacked weights are faster for a few tokens at a time, but only the layer itself can read them.
    """
    if (model.device.type, model.dtype) != ("cpu", torch.float32):
        return
    # The two operators are not public, so a later torch may lack them.
    operators = all(hasattr(torch.ops.mkldnn, op) for op in ("_linear_pointwise", "_reorder_linear_weight"))
    if not operators or platform.machine().lower() not in ("x86_64", "amd64"):
        return
    embeddings = model.get_input_embeddings().weight
    for layer in model.modules():
        if type(layer) is torch.nn.Linear:
            layer.__class__ = _Linear
            # Repacking a tied output layer would hold the embeddings twice.
            if repack and layer.weight is not embeddings:
                packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
                del layer.weight
                layer.weight = packed
