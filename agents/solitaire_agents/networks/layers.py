"""Networks that are written once, and run on NumPy to play or on torch to train.

Such a network calls the operations of its `layers`: the `NumpyLayers` here, or `TorchLayers`.
`NumpyLayers` works each row alone, so no result depends on its batch.
"""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import expit

from solitaire_agents.networks import dense
from solitaire_agents.networks.network import Array, Floats, Network
from solitaire_agents.storage.weights import Arrays
from solitaire_envs import Rules
from solitaire_envs.game.setup import Setup

# From `grad_output` to the gradient of each of a layer's inputs.
Backward: TypeAlias = Callable[[Floats], tuple[Floats, ...]]
# It takes arrays, and then whether a gradient will be wanted.
CompiledLayer: TypeAlias = Callable[..., tuple[Floats, Backward]]
Parts: TypeAlias = tuple[tuple[str, float], ...]  # The names of some weights, each with a gain.

_CACHE_LINE_FLOATS = 16


class NumpyLayers:
    """A network's weights, and the operations on them, under torch's names."""

    sigmoid = staticmethod(expit)
    tanh = staticmethod(np.tanh)

    def __init__(self, weights: Arrays) -> None:
        self._weights = {
            name: aligned(array.T if name.endswith(".weight") else array)
            for name, array in weights.items()
        }
        self._packed: dict[Parts, Floats] = {}

    def weights(self, name: str) -> Array:
        return self._weights[name]

    def packed(self, parts: Parts) -> Array:
        """Some weights, scaled, in one flat array. A linear layer's has shape (inputs, outputs)."""
        if parts not in self._packed:
            scaled = [gain * self._weights[name].ravel() for name, gain in parts]
            self._packed[parts] = aligned(np.concatenate(scaled))
        return self._packed[parts]

    def as_tensor(self, array: Floats) -> Array:
        return array

    def to_numpy(self, inputs: Array) -> Floats:
        return np.asarray(inputs)

    def detach(self, inputs: Array) -> Array:
        return inputs

    def relu(self, inputs: Array) -> Array:
        return np.maximum(inputs, 0)

    def layer_norm(self, inputs: Array) -> Array:
        outputs = np.empty(inputs.shape, np.float32)
        dense.normalize(np.ascontiguousarray(inputs), outputs)
        return outputs

    def cat(self, parts: Sequence[Array]) -> Array:
        return np.concatenate(parts, -1)

    def linear(self, name: str, inputs: Array) -> Array:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        outputs = np.empty((len(inputs), len(bias)), np.float32)
        dense.linear(np.ascontiguousarray(inputs), weight, bias, outputs, len(inputs))
        return outputs

    def linears(self, names: Sequence[str], inputs: Array) -> Sequence[Array]:
        """Layers of one width that read the same inputs."""
        return [self.linear(name, inputs) for name in names]

    def embedding(self, name: str, rows: Any) -> Array:
        return self._weights[name][rows]

    def compiled(self, layer: CompiledLayer, *inputs: Array) -> Array:
        return layer(*inputs, False)[0]


class PortableNetwork(Network):
    """A network that is written in `self.layers`. It has none until it is given weights."""

    layers: NumpyLayers

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    @staticmethod
    def default_options(rules: Rules) -> dict[str, Any]:
        """The options of a new network. A run stores them, so they may change in a release."""
        return {}

    @abstractmethod
    def new_weights(self, rng: np.random.Generator) -> Arrays: ...

    def any_weights(self) -> Arrays:
        """Weights of the right shapes, whatever their values."""
        return self.new_weights(np.random.default_rng(0))

    def init_weights(self, weights: Arrays, new: Arrays) -> Arrays:
        """Its weights under `init`: those given, and from `new` any layers that they lack."""
        return weights

    def with_weights(self, weights: Arrays) -> Self:
        """Run on NumPy, with these weights. Raise ValueError if they do not fit."""
        if _shapes(weights) != _shapes(self.any_weights()):
            raise ValueError("its arrays are not those of the policy and game in the config")
        self.layers = NumpyLayers(weights)
        return self


def _shapes(weights: Arrays) -> dict[str, object]:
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
