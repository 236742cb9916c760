"""`load_agent`: any agent that `evaluate` takes by name, to play in a user's own loop."""

import os
from typing import Any

import numpy as np

from solitaire_agents.networks.network import Floats
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import PolicyAgent, SearchAgent
from solitaire_agents.players.lookup import NamedAgent, find_agent, game_of, members_of
from solitaire_agents.players.table import take_turn
from solitaire_agents.workers.generators import kept_generators
from solitaire_envs import MOUNT_OLYMPUS, Rules, States
from solitaire_envs.engine.episode import NO_ACTION, PLAYING
from solitaire_envs.engine.records import Actions, Rows
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup
from solitaire_envs.game.states import episodes_of, step_unchecked
from solitaire_envs.rules.games import find_rules


def load_agent(agent: str | os.PathLike[str], game: str | Rules | None = None) -> "LoadedAgent":
    """A run plays the game that it was trained on, unless `game` names another."""
    if not isinstance(agent, str | os.PathLike):
        raise InputError(f"load_agent takes an agent's name or path, not {agent!r}")
    if runs := members_of(agent):
        raise InputError(f"{agent} is a sweep: load one of {', '.join(runs.values())}")
    return LoadedAgent(agent, game_of(os.fspath(agent)) if game is None else find_rules(game))


class LoadedAgent(NamedAgent):
    """With no game of its own, it plays whichever it is shown."""

    def __init__(self, source: str | os.PathLike[str], rules: Rules | None) -> None:
        super().__init__(source)
        self._rules = rules
        self._seats: dict[Rules, tuple[Agent, Setup]] = {}
        self._under_way: dict[int, Agent] = {}  # By the key of the position that each expects.
        self._seat_for(rules or MOUNT_OLYMPUS)

    def __repr__(self) -> str:
        return f"<agent {self.__name__}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedAgent, (self.source, self._rules)

    def act_states(self, states: States, rng: np.random.Generator) -> Actions:
        """An action for each row: 0 for one that has ended. It never sees the stock's order."""
        agent, live, rows = self._seated(states)
        actions = np.zeros(len(states), np.int64)
        if len(live) and agent.plays_batches:
            actions[rows] = self._take_turn(agent, live, rng)
        elif len(live):
            actions[rows] = self._one_by_one(agent, live, rng)
        return actions

    def probabilities(self, states: States) -> Floats:
        """Of shape (rows, actions). They are all 0 in a row that has ended."""
        agent, live, rows = self._seated(states)
        chances = np.zeros((len(states), states.rules.actions), np.float32)
        if len(live) and isinstance(agent, PolicyAgent):
            chances[rows] = agent.probabilities(live)
            return chances
        fair = live.determinize(np.random.default_rng(0))
        for place, row in enumerate(rows):
            if (assessed := agent.assess(fair[place])) is None:
                raise InputError(f"{agent.name} gives no probabilities")
            chances[row] = assessed[0]
        return chances

    def _seat_for(self, rules: Rules) -> tuple[Agent, Setup]:
        if self._rules is not None and not self._rules.is_same_game(rules):
            raise InputError(
                f"{self.__name__} was loaded for {self._rules.name}, and these states are of "
                f"{rules.name}: give load_agent that game"
            )
        if rules not in self._seats:
            with kept_generators():
                agent = find_agent(self.source, rules)
            setup = Setup(rules, observation=agent.observation, reward=agent.reward)
            self._seats[rules] = agent, setup
        return self._seats[rules]

    def _seated(self, states: States) -> tuple[Agent, States, Rows]:
        """The agent, the unfinished states under the options that it wants, and their rows."""
        if not isinstance(states, States):
            raise InputError(
                f"give States, as in env.unwrapped.states, not {type(states).__name__}"
            )
        agent, setup = self._seat_for(states.rules)
        rows = np.flatnonzero(episodes_of(states)["end"] == PLAYING)
        return agent, States(setup, episodes_of(states[rows])), rows

    def _one_by_one(self, agent: Agent, states: States, rng: np.random.Generator) -> list[int]:
        """A search follows a plan, so each game keeps its own from one call to the next."""
        before, self._under_way, actions = self._under_way, {}, []
        for row, key in enumerate(states.keys().tolist()):
            player = before.pop(key, None)
            if player is None:
                player = agent.for_another_game() if isinstance(agent, SearchAgent) else agent
                player.reset()
            action = self._take_turn(player, states[row], rng)
            self._under_way[step_unchecked(states[row], action).keys().item()] = player
            actions.append(action.item())
        return actions

    def _take_turn(self, agent: Agent, states: States, rng: np.random.Generator) -> Actions:
        actions, moves = take_turn(agent, states, rng, [rng] * len(states))
        if None in moves or NO_ACTION in actions:
            raise InputError(f"{agent.name} chose a move that the mask forbids")
        return actions
