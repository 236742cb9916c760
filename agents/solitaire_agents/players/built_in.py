"""Our own agents."""

import functools
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from solitaire_agents.hand_made.heuristic import cheapest_actions
from solitaire_agents.networks.network import Floats, Network, probabilities
from solitaire_agents.players.agent import Agent
from solitaire_agents.search.planning import Planner
from solitaire_agents.search.values import value_with_deadlock_check
from solitaire_agents.storage.provenance import Profile
from solitaire_envs import Game, States
from solitaire_envs.game.game import position_of
from solitaire_envs.game.states import episodes_of

Rngs = Sequence[np.random.Generator]


class RandomAgent(Agent):
    """Any action that the mask allows, each as likely as the next."""

    def choose(self, states: States, rngs: Rngs) -> Any:
        allowed = (mask.nonzero()[0] for mask in states.masks())
        return [int(row[rng.integers(len(row))]) for row, rng in zip(allowed, rngs, strict=True)]


class HeuristicAgent(Agent):
    """The move whose afterstate has the least hand-made cost."""

    def choose(self, states: States, rngs: Rngs) -> Any:
        return cheapest_actions(states)


class PolicyAgent(Agent):
    """A network's likeliest move, or one drawn by its probabilities. It looks no further."""

    def __init__(
        self, profile: Profile, build: Callable[[], Network], reward: str, samples: bool = False
    ) -> None:
        super().__init__(profile)
        self.reward = reward
        self._build = build
        self._samples = samples

    @functools.cached_property
    def _network(self) -> Network:
        return self._build()

    def choose(self, states: States, rngs: Rngs) -> Any:
        return pick(self._network.logits(states), rngs if self._samples else None)

    def probabilities(self, states: States) -> Floats:
        return probabilities(self._network.logits(states))

    def assess(self, states: States) -> tuple[Floats, float]:
        logits, values = self._network.logits_and_values(states)
        return probabilities(logits)[0], float(values[0])


class ScoringAgent(Agent):
    """The action that another library's model scores highest, or one drawn by its logits."""

    def __init__(
        self, profile: Profile, observation: str, logits: Callable[[States], Floats], samples: bool
    ) -> None:
        super().__init__(profile)
        self.observation, self._logits, self._samples = observation, logits, samples

    def choose(self, states: States, rngs: Rngs) -> Any:
        return pick(self._logits(states), rngs if self._samples else None)


def pick(logits: Floats, rngs: Rngs | None) -> Any:
    """Each row's likeliest action or, with `rngs`, a draw from each row's own stream."""
    if rngs is None:
        return logits.argmax(axis=1)
    totals = probabilities(logits).cumsum(axis=1, dtype=np.float64)
    draws = np.array([[rng.random()] for rng in rngs]) * totals[:, -1:]
    return (totals <= draws).sum(axis=1)


class SearchAgent(Agent):
    """Plans without the stock's order: up to the next hidden card, or to a win if none is left."""

    plays_batches, has_memory = False, True

    def __init__(self, profile: Profile, build: Callable[[], Planner]) -> None:
        super().__init__(profile)
        self._build = build
        self.reset()

    @functools.cached_property
    def _planner(self) -> Planner:
        return self._build()

    def reset(self) -> None:
        self._plan: deque[tuple[bytes, int]] = deque()  # The piles to expect, and what to do then.
        self._has_given_up = False

    def for_another_game(self) -> "SearchAgent":
        """It has a plan of its own, and shares the planner."""
        return SearchAgent(self.profile, lambda: self._planner)

    def warm_up(self, states: States) -> None:
        game = states.game(0)
        self._planner.warm_up(game)
        game.move_to_action(game.legal_moves()[0])
        cheapest_actions(states)

    def choose(self, states: States, rngs: Rngs) -> Any:
        if self._is_on_plan(states):
            return [self._plan.popleft()[1]]
        if not self._has_given_up:
            self._make_plan(states.game(0))
        return [self._plan.popleft()[1]] if self._is_on_plan(states) else cheapest_actions(states)

    def _is_on_plan(self, states: States) -> bool:
        if not self._plan:
            return False
        piles, action = self._plan[0]
        is_expected = piles == episodes_of(states)["position"]["cells"].tobytes()
        return is_expected and bool(states.masks()[0, action])

    def _make_plan(self, game: Game) -> None:
        self._plan.clear()
        moves = self._planner.plan(game)
        self._has_given_up = not moves
        for move in moves:
            self._plan.append((position_of(game)["cells"].tobytes(), game.move_to_action(move)))
            game.play(move)


def guided_planner(build: Callable[[], Network], budget: int) -> Planner:
    """A planner whose search is guided by a network's value."""
    network = build()
    rules, reward = network.setup.rules, network.setup.reward
    return Planner(rules, budget, value_with_deadlock_check(rules, network.value, reward))
