"""What any trained network can do, whatever its design."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.layers import Floats
from solitaire_envs.engine.records import Records


class Network(Protocol):
    observation: str

    def judge(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        """Each action's logit, which is -inf if the mask forbids it, and each position's value."""

    def worth(self, positions: Records) -> Floats:
        """The score that each engine position is expected to reach, if the stock acts next."""


def probabilities(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)  # type: ignore[no-any-return]


def layer(weights: Mapping[str, Floats], name: str) -> tuple[Floats, Floats]:
    """The arguments of `linear` for a layer that torch saved."""
    return np.ascontiguousarray(weights[f"{name}.weight"].T), weights[f"{name}.bias"]
