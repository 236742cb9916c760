"""One face for every kind of agent: a function, or an object with `act` or `act_batch`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from solitaire_agents.players.turn import Choice, Turn
from solitaire_envs.errors import InputError


class Player:
    """An agent, with defaults for the parts of the protocol that it leaves out."""

    def __init__(self, agent: Any, default_observation: str = "features") -> None:
        self.agent = agent
        self.observation: str = getattr(agent, "observation", default_observation)
        self.plays_batches = hasattr(agent, "act_batch")
        self._act: Callable[[Turn], Choice] = getattr(agent, "act", agent)

    def reset(self) -> None:
        if hasattr(self.agent, "reset"):
            self.agent.reset()

    def choose(self, turn: Turn) -> Choice:
        if self.plays_batches:
            batch = self.agent.act_batch(turn.observation[np.newaxis], turn.mask[np.newaxis])
            return batch[0]  # type: ignore[no-any-return]
        return self._act(turn)


@dataclass(frozen=True)
class Profile:
    """What a result says about an agent, besides its score."""

    name: str
    identity: str = ""
    """Differs between agents that share a name but not their weights or code."""
    budget: int | None = None
    """A search's budget, in positions."""
    trained_with: Mapping[str, Any] = field(default_factory=dict)
    curve: list[tuple[int, float]] = field(default_factory=list)
    """The validation win rate against env steps."""
    recipe: str = ""
    """Equal for runs that differ only in their seed."""
    training_seed: int | None = None


@dataclass(frozen=True)
class Entrant:
    """A named agent that can be sent to another process, and built there."""

    profile: Profile
    build: Callable[[], Player]

    @property
    def name(self) -> str:
        return self.profile.name


def check_name(name: object) -> None:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"a name is one line of printable text, not {name!r}")
