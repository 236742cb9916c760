"""Sums over fixed links between two sets of vectors, as in a graph network."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag


class Links:
    """Node `i` is linked to each row in `rows[i]`, of a table with `size` rows.

    Gathering and scattering are each other's gradients. On a CPU, `embedding_bag` does both much
    sooner than indexing does.
    """

    def __init__(self, rows: Tensor, size: int) -> None:
        self._rows, self._size = rows.flatten(0, -2).int(), size

    def gather(self, table: Tensor) -> Tensor:
        """For each node, the sum of its rows."""
        return _linear_map(table, self._sum_by_node, self._sum_by_row)

    def scatter(self, nodes: Tensor) -> Tensor:
        """For each row, the sum of its nodes."""
        return _linear_map(nodes, self._sum_by_row, self._sum_by_node)

    def _sum_by_node(self, table: Tensor) -> Tensor:
        return embedding_bag(self._rows, table.contiguous(), mode="sum")

    def _sum_by_row(self, nodes: Tensor) -> Tensor:
        in_order, starts = self._nodes_by_row
        return embedding_bag(in_order, nodes.contiguous(), starts, mode="sum")

    @functools.cached_property
    def _nodes_by_row(self) -> tuple[Tensor, Tensor]:
        rows = self._rows.flatten()
        counts = torch.bincount(rows, minlength=self._size)
        in_order = rows.argsort(stable=True).int() // self._rows.shape[1]
        return in_order, (counts.cumsum(0) - counts).int()


class _LinearMap(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, apply: Any, transposed: Any) -> Any:
        ctx.maps = transposed, apply
        return apply(inputs.detach())

    @staticmethod
    def backward(ctx: Any, *grad_output: Tensor) -> tuple[Tensor, None, None]:
        return _linear_map(grad_output[0], *ctx.maps), None, None


_linear_map: Callable[..., Tensor] = _LinearMap.apply
