"""`load_agent`: any agent that `evaluate` takes by name, to play in a user's own loop."""

import functools
import os
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from solitaire_agents.networks.network import Floats
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import PolicyAgent
from solitaire_agents.players.lookup import PinnedAgent, game_of, runs_of_group
from solitaire_agents.players.turns import take_turn
from solitaire_agents.storage.runs import as_source
from solitaire_agents.workers.rng import fork_rng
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
    if runs := runs_of_group(agent):
        raise InputError(f"{agent} is a group of runs: load one of {', '.join(runs.values())}")
    return LoadedAgent(agent, game_of(as_source(agent)) if game is None else find_rules(game))


class LoadedAgent(PinnedAgent):
    """An agent for a user's own loop. With no game of its own, it plays whichever it is shown."""

    def __init__(self, source: str | os.PathLike[str], rules: Rules | None) -> None:
        with fork_rng():
            super().__init__(source, rules or MOUNT_OLYMPUS)
        self._rules = rules
        # By the deal and the position that each expects next.
        self._games_in_play: dict[tuple[bytes, int], list[Agent]] = {}
        if self.agent_for(rules or MOUNT_OLYMPUS).profile.is_untrained:
            warnings.warn(f"{self.__name__} is untrained: its weights equal new ones", stacklevel=3)

    def __repr__(self) -> str:
        return f"<agent {self.__name__}>"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_games_in_play": {}}

    def act_states(self, states: States, rng: np.random.Generator) -> Actions:
        """An action for each row: 0 for one that has ended. It never sees the stock's order."""
        agent, live, rows = self._prepared(states)
        actions = np.zeros(len(states), np.int64)
        if len(live):
            actions[rows] = self._play(agent, live, rng)
        return actions

    def probabilities(self, states: States) -> Floats:
        """Of shape (rows, actions). They are all 0 in a row that has ended."""
        agent, live, rows = self._prepared(states)
        probs = np.zeros((len(states), states.rules.actions), np.float32)
        if len(live) and isinstance(agent, PolicyAgent):
            probs[rows] = agent.probabilities(live)
            return probs
        fair = live.determinize(np.random.default_rng(0))
        for index, row in enumerate(rows):
            if (assessed := agent.assess(fair[index])) is None:
                raise InputError(f"{agent.name} gives no probabilities")
            probs[row] = assessed[0]
        return probs

    def _prepared(self, states: States) -> tuple[Agent, States, Rows]:
        """The agent, the unfinished states under the options that it wants, and their rows."""
        if not isinstance(states, States):
            raise InputError(
                f"give States, as in env.unwrapped.states, not {type(states).__name__}"
            )
        if self._rules is not None and not self._rules.is_same_game(states.rules):
            raise InputError(
                f"{self.__name__} was loaded for {self._rules.name}, and these states are of "
                f"{states.rules.name}: give load_agent that game"
            )
        agent = self.agent_for(states.rules)
        rows = np.flatnonzero(episodes_of(states)["end"] == PLAYING)
        live = states if len(rows) == len(states) else states[rows]
        setup = _setup_for(states.rules, agent.observation, agent.reward)
        return agent, States(setup, episodes_of(live)), rows

    def _play(self, agent: Agent, states: States, rng: np.random.Generator) -> Actions:
        """As in `evaluate`, an agent's memory is reset for a new game, or a new batch of them."""
        if agent.plays_batches and not agent.has_memory:
            return self._take_turn(agent, states, rng)
        expecting, self._games_in_play = self._games_in_play, {}
        found = [
            expecting[key].pop(0) if expecting.get(key) else None for key in _game_keys(states)
        ]
        if agent.plays_batches:
            if not any(found):
                agent.reset()
            players, actions = [agent] * len(states), self._take_turn(agent, states, rng)
        else:
            players = _with_newcomers(found, agent)
            turns = (
                self._take_turn(player, states[row], rng) for row, player in enumerate(players)
            )
            actions = np.concatenate(list(turns))
        for key, player in zip(_game_keys(step_unchecked(states, actions)), players, strict=True):
            self._games_in_play.setdefault(key, []).append(player)
        return actions

    def _take_turn(self, agent: Agent, states: States, rng: np.random.Generator) -> Actions:
        actions, moves = take_turn(agent, states, rng, [rng] * len(states))
        if None in moves or NO_ACTION in actions:
            raise InputError(f"{agent.name} chose a move that the mask forbids")
        return actions


def _with_newcomers(found: list[Agent | None], agent: Agent) -> list[Agent]:
    """A player for each game: the one that was found in it, or else one that starts afresh."""
    players = []
    for player in found:
        if player is None:
            is_free = not agent.has_memory or (agent not in found and agent not in players)
            player = agent if is_free else agent.for_another_game()
            player.reset()
        players.append(player)
    return players


def _game_keys(states: States) -> Iterator[tuple[bytes, int]]:
    deals = (deal.tobytes() for deal in episodes_of(states)["deal"])
    return zip(deals, states.keys().tolist(), strict=True)


@functools.lru_cache
def _setup_for(rules: Rules, observation: str, reward: str) -> Setup:
    return Setup(rules, observation=observation, reward=reward)
