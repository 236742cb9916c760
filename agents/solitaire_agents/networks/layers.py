"""The arithmetic of our own networks, so that each is written once and plays with no torch.

`Layers` plays. It works each row alone, so no result depends on its batch. `TorchLayers` trains.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import expit

from solitaire_agents.networks import dense
from solitaire_agents.networks.network import Floats, Network, Numbers
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules
from solitaire_envs.game.setup import Setup

# From the gradient of a layer's outputs to that of each array that it was given.
Gradient: TypeAlias = Callable[[Floats], tuple[Floats, ...]]
# It takes arrays, and then whether a gradient will be wanted.
CompiledLayer: TypeAlias = Callable[..., tuple[Floats, Gradient]]
Parts: TypeAlias = tuple[tuple[str, float], ...]  # The names of some weights, each with a gain.

_CACHE_LINE_FLOATS = 16


class Layers:
    sigmoid = staticmethod(expit)
    tanh = staticmethod(np.tanh)

    def __init__(self, weights: Arrays) -> None:
        self._weights = {
            name: aligned(array.T if name.endswith(".weight") else array)
            for name, array in weights.items()
        }
        self._packed: dict[Parts, Floats] = {}

    def weights(self, name: str) -> Numbers:
        return self._weights[name]

    def packed(self, parts: Parts) -> Numbers:
        """End to end. The weight of a linear layer goes in with shape (inputs, outputs)."""
        if parts not in self._packed:
            scaled = [gain * self._weights[name].ravel() for name, gain in parts]
            self._packed[parts] = aligned(np.concatenate(scaled))
        return self._packed[parts]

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
        """This, and each layer below, works on each row."""
        outputs = np.empty(numbers.shape, np.float32)
        dense.normalize(np.ascontiguousarray(numbers), outputs)
        return outputs

    def joined(self, parts: Sequence[Numbers]) -> Numbers:
        return np.concatenate(parts, -1)

    def linear(self, name: str, inputs: Numbers) -> Numbers:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        dense.linear(np.ascontiguousarray(inputs), weight, bias, outputs, len(inputs))
        return outputs

    def linears(self, names: Sequence[str], inputs: Numbers) -> Sequence[Numbers]:
        """Layers of one width that read the same inputs."""
        return [self.linear(name, inputs) for name in names]

    def rows(self, name: str, rows: Any) -> Numbers:
        return self._weights[name][rows]

    def compiled(self, layer: CompiledLayer, *inputs: Numbers) -> Numbers:
        return layer(*inputs, False)[0]


class LayeredNetwork(Network):
    """A network that is written in `self.layers`. It has none until it is given weights."""

    layers: Layers

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @staticmethod
    def default_options(rules: Rules) -> dict[str, Any]:
        """A run stores them, so they may change from release to release."""
        return {}

    @abstractmethod
    def new_weights(self, rng: np.random.Generator) -> Arrays: ...

    def any_weights(self) -> Arrays:
        """Of the right shapes."""
        return self.new_weights(np.random.default_rng(0))

    def grown(self, weights: Arrays, new: Arrays) -> Arrays:
        """Its first weights, from those of a network of its kind and its own `new` ones."""
        return weights

    def with_weights(self, weights: Arrays) -> Self:
        """To play. Raise ValueError if they are not its own kind."""
        if _forms(weights) != _forms(self.any_weights()):
            raise ValueError("its arrays are not those of the policy and game in the config")
        self.layers = Layers(weights)
        return self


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
