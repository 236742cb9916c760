"""`Layers` as they train: a torch module that holds a layered network's weights."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.networks.layers import Parts


class TorchLayers(nn.Module):
    sigmoid = staticmethod(torch.sigmoid)
    tanh = staticmethod(torch.tanh)
    relu = staticmethod(torch.relu)
    fixed = staticmethod(Tensor.detach)

    def __init__(self, network: Any, seed: int) -> None:
        super().__init__()
        self.network, network.layers = network, self
        for name, array in network.new_weights(np.random.default_rng(seed)).items():
            holder: nn.Module = self
            *path, leaf = name.split(".")
            for part in path:
                if not hasattr(holder, part):
                    holder.add_module(part, nn.Module())
                holder = holder.get_submodule(part)
            holder.register_parameter(leaf, nn.Parameter(torch.tensor(array)))
        self._first_name, _ = next(self.named_parameters())

    def forward(self, observations: Tensor) -> Any:
        return self.network.read(observations)

    def weights(self, name: str) -> Tensor:
        """Looked up each time, since some libraries swap a module's parameters for others."""
        return operator.attrgetter(name)(self)  # type: ignore[no-any-return]

    def packed(self, parts: Parts) -> Tensor:
        scaled = ((name, gain * self.weights(name)) for name, gain in parts)
        return torch.cat(
            [(it.T if name.endswith(".weight") else it).flatten() for name, it in scaled]
        )

    def constant(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.weights(self._first_name).device)

    def array(self, numbers: Tensor) -> Any:
        return numbers.numpy(force=True)

    def normed(self, numbers: Tensor) -> Tensor:
        return nn.functional.layer_norm(numbers, numbers.shape[-1:])

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), -1)

    def rows(self, name: str, rows: Any) -> Tensor:
        return self.weights(name).index_select(0, self.constant(rows))

    def compiled(self, layer: Any, *inputs: Tensor) -> Tensor:
        is_learning = torch.is_grad_enabled() and any(it.requires_grad for it in inputs)
        return _Compiled.apply(layer, is_learning, *inputs)  # type: ignore[no-untyped-call,no-any-return]

    def linears(self, names: Sequence[str], inputs: Tensor) -> Sequence[Tensor]:
        """As one wide product, which is quicker than several narrow ones."""
        layers: list[Any] = [self.weights(name) for name in names]
        weight, bias = (
            torch.cat([getattr(it, part) for it in layers]) for part in ("weight", "bias")
        )
        return nn.functional.linear(inputs, weight, bias).chunk(len(layers), -1)

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        layer: Any = self.weights(name)
        return nn.functional.linear(inputs, layer.weight, layer.bias)


class _Compiled(torch.autograd.Function):
    """A layer with a compiled gradient. Each pass keeps its own record of what that needs."""

    @staticmethod
    def forward(context: Any, layer: Any, is_learning: bool, *inputs: Tensor) -> Tensor:
        arrays = (it.contiguous().numpy(force=True) for it in inputs)
        outputs, context.gradient = layer(*arrays, is_learning)
        return torch.from_numpy(outputs).to(inputs[0].device)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.gradient(upstream[0].contiguous().cpu().numpy())
        return None, None, *(torch.from_numpy(it).to(upstream[0].device) for it in gradients)
