"""`Layers` as they train."""

from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents.storage.weights import Arrays


class TorchLayers(nn.Module):
    sigmoid = staticmethod(torch.sigmoid)
    tanh = staticmethod(torch.tanh)
    relu = staticmethod(torch.relu)
    fixed = staticmethod(Tensor.detach)

    def __init__(self, weights: Arrays) -> None:
        super().__init__()
        for name, array in weights.items():
            holder: nn.Module = self
            *path, leaf = name.split(".")
            for part in path:
                if not hasattr(holder, part):
                    holder.add_module(part, nn.Module())
                holder = holder.get_submodule(part)
            holder.register_parameter(leaf, nn.Parameter(torch.tensor(array)))
        self._by_name = dict(self.named_parameters())

    def constant(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(next(iter(self._by_name.values())).device)

    def rows(self, name: str, rows: Any) -> Tensor:
        return self._by_name[name].index_select(0, self.constant(rows))

    def compiled(self, name: str, layer: Any) -> Tensor:
        return _Compiled.apply(self._by_name[name], layer, torch.is_grad_enabled())  # type: ignore[no-untyped-call,no-any-return]

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        weights = self._by_name
        return nn.functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])


class _Compiled(torch.autograd.Function):
    """A layer with a compiled gradient. Each pass keeps its own record of what that needs."""

    @staticmethod
    def forward(context: Any, weights: Tensor, layer: Any, is_learning: bool) -> Tensor:
        outputs, context.gradient = layer(weights.detach().cpu().numpy(), is_learning)
        return torch.from_numpy(outputs).to(weights.device)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor, None, None]:
        gradient = context.gradient(upstream[0].contiguous().cpu().numpy())
        return torch.from_numpy(gradient).to(upstream[0].device), None, None
