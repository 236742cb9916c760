"""`Layers` as they train."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from solitaire_agents.storage.weights import Arrays


class TorchLayers(nn.Module):
    positions_at_once = 1024  # Each call of torch costs more than one of NumPy.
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

    def weights(self, name: str) -> Tensor:
        return self._by_name[name]

    def constant(self, array: Any) -> Tensor:
        return torch.from_numpy(array).to(next(iter(self._by_name.values())).device)

    def array(self, numbers: Tensor) -> Any:
        return numbers.numpy(force=True)

    def normed(self, numbers: Tensor) -> Tensor:
        return nn.functional.layer_norm(numbers, numbers.shape[-1:])

    def joined(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), -1) if len(parts) > 1 else parts[0]

    def split(self, numbers: Tensor, sizes: list[int]) -> Sequence[Tensor]:
        return numbers.split_with_sizes(sizes, -1)

    def rows(self, name: str, rows: Any) -> Tensor:
        return self._by_name[name].index_select(0, self.constant(rows))

    def compiled(self, layer: Any, *inputs: Tensor) -> Tensor:
        is_learning = torch.is_grad_enabled() and any(it.requires_grad for it in inputs)
        return _Compiled.apply(layer, is_learning, *inputs)  # type: ignore[no-untyped-call,no-any-return]

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        weights = self._by_name
        return nn.functional.linear(inputs, weights[f"{name}.weight"], weights[f"{name}.bias"])


class _Compiled(torch.autograd.Function):
    """A layer with a compiled gradient. Each pass keeps its own record of what that needs."""

    @staticmethod
    def forward(context: Any, layer: Any, is_learning: bool, *inputs: Tensor) -> Tensor:
        outputs, context.gradient = layer(*(it.numpy(force=True) for it in inputs), is_learning)
        return torch.from_numpy(outputs).to(inputs[0].device)

    @staticmethod
    def backward(context: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients = context.gradient(upstream[0].contiguous().cpu().numpy())
        return None, None, *(torch.from_numpy(it).to(upstream[0].device) for it in gradients)
