"""What an agent is, and what it is shown."""

import copy
import functools
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.networks.network import Floats
from solitaire_agents.storage.provenance import Identity, Profile
from solitaire_envs import Game, Move, States
from solitaire_envs.adapters.dialogue import allowed_moves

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
    states: States = None  # type: ignore[assignment]
    """The same position with its history, as a batch of one. Left out, it starts from `game`."""

    def __post_init__(self) -> None:
        if self.states is None and isinstance(self.game, Game):
            object.__setattr__(self, "states", States.from_games([self.game]))

    @property
    def moves(self) -> list[Move]:
        """The moves that the mask allows, in the order of their actions."""
        return allowed_moves(self.states, self.mask)


class Agent(ABC):
    """Anything that chooses moves. In another process, it builds its cached properties again."""

    observation = "cards"
    reward = "cards"
    """The observation and the reward of the states that it is shown."""
    plays_batches = True
    """Whether it takes many games in lock-step. If not, it is shown one at a time."""
    has_memory = False
    """Whether it keeps anything from one turn to the next, until `reset`."""
    is_text_agent = False
    """Whether it is prompted with text and replies in text, as a language model does."""
    replies: Sequence[Sequence[str]] = ()
    """For a text agent, what it last said in each game: any refused replies come first."""

    def __init__(self, profile: Profile) -> None:
        self.profile = profile

    def __getstate__(self) -> dict[str, Any]:
        def is_cached(name: str) -> bool:
            return isinstance(getattr(type(self), name, None), functools.cached_property)

        return {name: value for name, value in vars(self).items() if not is_cached(name)}

    @property
    def name(self) -> str:
        return self.profile.name

    @abstractmethod
    def choose(self, states: States, rngs: Sequence[np.random.Generator]) -> Sequence[Choice]:
        """A move for each of some unfinished, determinized states. Each game has its own `rng`."""

    def reset(self) -> None:  # noqa: B027
        """Called before each game, or each batch of games."""

    def snapshot(self) -> Identity:
        """For a user's own agent, its code and settings as they now stand."""
        return {}

    def for_another_game(self) -> "Agent":
        """A copy to play another game at the same time, with a memory of its own."""
        return copy.deepcopy(self)

    def warm_up(self, states: States) -> None:
        """Compile all that playing will need, given a state that has not ended."""
        self.choose(states, [np.random.default_rng(0)])

    def assess(self, states: States) -> tuple[Floats, float] | None:
        """For a batch of one, each action's probability and the return that the agent expects."""
        return None
