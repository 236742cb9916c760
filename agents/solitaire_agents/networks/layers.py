"""The arithmetic of our own networks, so that each is written once and plays with no torch.

`Layers` plays. It works each row alone, so no result depends on its batch. `TorchLayers` trains.
"""

import itertools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from solitaire_agents.networks.network import Floats, Network, Numbers
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.machine import (
    add_floats,
    copy_items,
    fill_floats,
    multiply_floats,
    scratch,
)

# From the gradient of a layer's outputs to that of each array that it was given.
Gradient: TypeAlias = Callable[[Floats], tuple[Floats, ...]]
# It takes arrays, and then whether a gradient will be wanted.
CompiledLayer: TypeAlias = Callable[..., tuple[Floats, Gradient]]

_NORM_FLOOR = 1e-5  # As in torch.
_CACHE_LINE_FLOATS = _BLOCK_UNITS = 16
_BLOCK = np.dtype([("units", np.float32, _BLOCK_UNITS)])


class Layers:
    positions_at_once = 64  # For layers with large outputs. More would not fit in the cache.
    sigmoid = staticmethod(expit)
    tanh = staticmethod(np.tanh)

    def __init__(self, weights: Arrays) -> None:
        self._weights = {
            name: aligned(array.T if name.endswith(".weight") else array)
            for name, array in weights.items()
        }

    def weights(self, name: str) -> Numbers:
        return self._weights[name]

    def constant(self, array: Floats) -> Numbers:
        return array

    def array(self, numbers: Numbers) -> Floats:
        return np.asarray(numbers)

    def fixed(self, numbers: Numbers) -> Numbers:
        """The same numbers, through which no gradient flows."""
        return numbers

    def relu(self, numbers: Numbers) -> Numbers:
        return np.maximum(numbers, 0)

    def normed(self, numbers: Numbers) -> Numbers:
        """This, and each layer below, works along the last axis."""
        centred = numbers - numbers.mean(-1, keepdims=True)
        return centred / np.sqrt(np.square(centred).mean(-1, keepdims=True) + _NORM_FLOOR)

    def joined(self, parts: Sequence[Numbers]) -> Numbers:
        return np.concatenate(parts, -1) if len(parts) > 1 else parts[0]

    def split(self, numbers: Numbers, sizes: list[int]) -> Sequence[Numbers]:
        edges = itertools.accumulate(sizes, initial=0)
        return [numbers[..., start:end] for start, end in itertools.pairwise(edges)]

    def linear(self, name: str, inputs: Numbers) -> Numbers:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        outputs = np.empty((*inputs.shape[:-1], len(bias)), np.float32)
        _linear(inputs.reshape(-1, len(weight)), weight, bias, outputs.reshape(-1, len(bias)))
        return outputs

    def rows(self, name: str, rows: Any) -> Numbers:
        return self._weights[name][rows]

    def compiled(self, layer: CompiledLayer, *inputs: Numbers) -> Numbers:
        return layer(*inputs, False)[0]


class LayeredNetwork(Network):
    """A network that is written in `self.layers`."""

    layers: Layers

    @abstractmethod
    def new_weights(self, rng: np.random.Generator) -> Arrays: ...

    def any_weights(self) -> Arrays:
        """Of the right shapes."""
        return self.new_weights(np.random.default_rng(0))

    def load(self, weights: Arrays) -> None:
        if _forms(self.upgraded(weights)) != _forms(self.any_weights()):
            raise ValueError("its arrays are not those of the policy and game in the config")
        self.layers = Layers(weights)

    def prepare_training(self, rng: np.random.Generator) -> Any:
        from solitaire_agents.networks.torch_layers import TorchLayers

        self.layers = TorchLayers(self.new_weights(rng))  # type: ignore[assignment]
        return self.layers


def _forms(weights: Arrays) -> dict[str, object]:
    return {name: (array.shape, array.dtype) for name, array in weights.items()}


def linear_weights(name: str, weight: Any, bias: Any) -> Arrays:
    return {
        f"{name}.weight": np.array(weight, np.float32),
        f"{name}.bias": np.array(bias, np.float32),
    }


def random_linear(name: str, inputs: int, outputs: int, rng: np.random.Generator) -> Arrays:
    drawn = rng.uniform(-1, 1, (outputs, inputs + 1)) / np.sqrt(inputs)
    return linear_weights(name, drawn[:, 1:], drawn[:, 0])


def aligned(array: Floats) -> Floats:
    """A copy that starts on a cache line: a vector that straddles two is slow to load or store."""
    padded = np.empty(array.size + _CACHE_LINE_FLOATS, np.float32)
    start = -padded.ctypes.data // padded.itemsize % _CACHE_LINE_FLOATS
    copy = padded[start : start + array.size].reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def _linear(inputs: Floats, weight: Floats, bias: Floats, outputs: Floats) -> None:
    """`inputs @ weight + bias`. A block of units at a time, so that its sums stay in registers."""
    sums, terms = scratch(_BLOCK).units, scratch(_BLOCK).units
    width = len(bias)
    past_blocks = width - width % _BLOCK_UNITS
    for index in range(len(inputs)):
        for first in range(0, past_blocks, _BLOCK_UNITS):
            copy_items(sums, 0, bias, first, _BLOCK_UNITS)
            for source in range(len(weight)):
                fill_floats(terms, inputs[index, source], _BLOCK_UNITS)
                multiply_floats(terms, 0, weight, source * width + first, _BLOCK_UNITS)
                add_floats(sums, 0, terms, 0, _BLOCK_UNITS)
            copy_items(outputs, index * width + first, sums, 0, _BLOCK_UNITS)
        for unit in range(past_blocks, width):
            total = bias[unit]
            for source in range(len(weight)):
                total += inputs[index, source] * weight[source, unit]
            outputs[index, unit] = total
