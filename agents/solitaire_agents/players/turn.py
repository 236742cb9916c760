"""What an agent is shown, and what it may answer."""

from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_envs import Game, Move

Choice: TypeAlias = SupportsIndex | Move | str


@dataclass(frozen=True)
class Turn:
    """One decision. Nothing in it depends on the true order of the stock."""

    observation: NDArray[Any]
    mask: NDArray[np.bool_]
    game: Game
    """The agent's own copy of the position, with the stock reshuffled."""
    rng: np.random.Generator
    """The agent's random stream for this deal."""
