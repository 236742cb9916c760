"""The optimizers that PPO may use, and how to make one for any network."""

from collections.abc import Mapping
from typing import Any

import torch
from pytorch_optimizer import SOAP

from solitaire_envs.errors import InputError

OPTIMIZERS: dict[str, tuple[type, dict[str, Any]]] = {
    "adam": (torch.optim.Adam, {"eps": 1e-6}),
    "soap": (
        SOAP,
        # With no decay, the noise in its updates piles up in the weights.
        {"betas": (0.95, 0.99), "weight_decay": 0.1}
        | {"precondition_frequency": 40, "max_precondition_dim": 256},
    ),
}


class _Soap(SOAP):
    # A copy of an optimizer keeps none of its instance's own attributes.
    maximize, data_format = False, "channels_first"

    def step(self, closure: Any = None) -> Any:
        if self.param_groups[0]["params"][0].is_mps:
            raise InputError("soap needs eigenvectors, which mps lacks: give --optimizer adam")
        return super().step(closure)


def new_optimizer(
    network: torch.nn.Module,
    optimizer_class: Any,
    keywords: Mapping[str, Any],
    learning_rate: float,
) -> torch.optim.Optimizer:
    parameters = list(network.parameters())
    if any(param.dtype == torch.float16 for param in parameters):
        raise InputError("Adam's sums underflow in float16: give the policy bfloat16 or float32")
    for layer in network.modules():
        if isinstance(layer, torch.nn.Embedding | torch.nn.EmbeddingBag):
            layer.sparse = False  # Neither Adam nor the clipping takes a sparse gradient.
    if optimizer_class is SOAP:
        optimizer_class = _Soap
    if optimizer_class is torch.optim.Adam:
        # The fused kernel is quicker, but it goes wrong in silence on any other layout.
        is_plain = all(
            param.is_contiguous() and param.dtype == torch.float32 for param in parameters
        )
        keywords = {"fused": is_plain, **keywords}
    return optimizer_class(parameters, lr=learning_rate, **keywords)  # type: ignore[no-any-return]
