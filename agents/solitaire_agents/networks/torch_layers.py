"""The torch twin of `NumpyLayers`: a module that holds a portable network's weights."""

import copy
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from solitaire_agents.networks.layers import Parts
from solitaire_envs import States
from solitaire_envs.errors import InputError


class TorchLayers(nn.Module):
    sigmoid = staticmethod(torch.sigmoid)
    tanh = staticmethod(torch.tanh)
    relu = staticmethod(torch.relu)
    detach = staticmethod(Tensor.detach)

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
        return self._network_here().forward(observations)

    def score_moves(self, states: States, finalists: int) -> Any:
        """For a network with compiled layers, which work only in float32."""
        first = self.weights(self._first_name)
        if first.dtype != torch.float32:
            raise InputError(f"the moves network is compiled for float32, and not {first.dtype}")
        with torch.autocast(first.device.type, enabled=False):
            return self._network_here().score_moves(states, finalists)

    def _network_here(self) -> Any:
        """The network, on these weights. A shallow copy, as in `DataParallel`, has its own."""
        if self.network.layers is not self:
            self.network = copy.copy(self.network)
            self.network.layers = self
        return self.network

    def weights(self, name: str) -> Tensor:
        """A parameter or layer, looked up each time: some libraries swap parameters for others."""
        return operator.attrgetter(name)(self)  # type: ignore[no-any-return]

    def packed(self, parts: Parts) -> Tensor:
        flat = []
        for name, gain in parts:
            scaled = gain * self.weights(name)
            flat.append((scaled.T if name.endswith(".weight") else scaled).flatten())
        return torch.cat(flat)

    def as_tensor(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(self.weights(self._first_name).device)

    def to_numpy(self, inputs: Tensor) -> Any:
        return inputs.numpy(force=True)

    def layer_norm(self, inputs: Tensor) -> Tensor:
        return nn.functional.layer_norm(inputs, inputs.shape[-1:])

    def cat(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), -1)

    def embedding(self, name: str, rows: Any) -> Tensor:
        return self.weights(name).index_select(0, self.as_tensor(rows))

    def compiled(self, layer: Any, *inputs: Tensor) -> Tensor:
        needs_grad = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in inputs)
        return _Compiled.apply(layer, needs_grad, *inputs)  # type: ignore[no-untyped-call,no-any-return]

    def linears(self, names: Sequence[str], inputs: Tensor) -> Sequence[Tensor]:
        """As one wide product, which is quicker than several narrow ones."""
        layers: list[Any] = [self.weights(name) for name in names]
        weight = torch.cat([layer.weight for layer in layers])
        bias = torch.cat([layer.bias for layer in layers])
        return nn.functional.linear(inputs, weight, bias).chunk(len(layers), -1)

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        layer: Any = self.weights(name)
        return nn.functional.linear(inputs, layer.weight, layer.bias)


class _Compiled(torch.autograd.Function):
    """A layer with a compiled gradient. Each pass keeps its own record of what that needs."""

    @staticmethod
    def forward(ctx: Any, layer: Any, needs_grad: bool, *inputs: Tensor) -> Tensor:
        arrays = (tensor.contiguous().numpy(force=True) for tensor in inputs)
        outputs, ctx.backward = layer(*arrays, needs_grad)
        return torch.from_numpy(outputs).to(inputs[0].device)

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise InputError("the moves network has a compiled gradient, so no create_graph=True")
        grad_inputs = ctx.backward(grad_outputs[0].contiguous().cpu().numpy())
        return (
            None,
            None,
            *(torch.from_numpy(grad).to(grad_outputs[0].device) for grad in grad_inputs),
        )
