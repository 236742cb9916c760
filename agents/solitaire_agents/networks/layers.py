"""The arithmetic of our own networks, so that each is written once and plays with no torch.

`Layers` plays. It works each row alone, so no result depends on its batch. `TorchLayers` trains.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from scipy.special import expit

from solitaire_agents.networks.network import Floats, Network, Numbers
from solitaire_agents.storage.weights import Arrays
from solitaire_envs.engine.compiling import kernel

# From weights, and whether a gradient will be wanted, to outputs and the function that gives it.
CompiledLayer: TypeAlias = Callable[[Floats, bool], tuple[Floats, Callable[[Floats], Floats]]]

_CACHE_LINE_FLOATS = 16


class Layers:
    sigmoid = staticmethod(expit)
    tanh = staticmethod(np.tanh)

    def __init__(self, weights: Arrays) -> None:
        self._by_input = {name: aligned(array.T) for name, array in weights.items() if "." in name}
        self._aligned = {name: aligned(array) for name, array in weights.items() if "." not in name}

    def constant(self, array: Floats) -> Numbers:
        return array

    def fixed(self, numbers: Numbers) -> Numbers:
        """The same numbers, through which no gradient flows."""
        return numbers

    def relu(self, numbers: Numbers) -> Numbers:
        return np.maximum(numbers, 0)

    def rows(self, name: str, rows: Any) -> Numbers:
        return self._aligned[name][rows]

    def compiled(self, name: str, layer: CompiledLayer) -> Numbers:
        return layer(self._aligned[name], False)[0]

    def linear(self, name: str, inputs: Numbers) -> Numbers:
        bias = self._by_input[f"{name}.bias"]
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        _linear(inputs, self._by_input[f"{name}.weight"], bias, outputs)
        return outputs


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


def aligned(array: Floats) -> Floats:
    """A copy that starts on a cache line: a vector that straddles two is slow to load or store."""
    padded = np.empty(array.size + _CACHE_LINE_FLOATS, np.float32)
    start = -padded.ctypes.data // padded.itemsize % _CACHE_LINE_FLOATS
    copy = padded[start : start + array.size].reshape(array.shape)
    copy[:] = array
    return copy


@kernel
def _linear(inputs: Floats, weight: Floats, bias: Floats, outputs: Floats) -> None:
    """`inputs @ weight + bias`."""
    for index in range(len(inputs)):
        output = outputs[index]
        for unit in range(len(bias)):
            output[unit] = bias[unit]
        for source in range(len(weight)):
            strength, row = inputs[index, source], weight[source]
            if strength == 0:  # Most rectified units are.
                continue
            for unit in range(len(bias)):
                output[unit] += strength * row[unit]
