"""Asking an agent what it would play. It sees what it would see in an evaluation, and no more."""

import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_agents.players.agent import Agent
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.players.turns import initial_states, take_turn
from solitaire_agents.viewer.frames import ENDINGS
from solitaire_envs import Game, Move, Rules, States
from solitaire_envs.errors import InputError

Advice = dict[str, Any]


class Adviser:
    """An agent that follows the game on the page. It keeps its plan while its advice is taken."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._agents: dict[Rules, Agent] = {}
        self._refusals: dict[Rules, str] = {}
        self._one_at_a_time = threading.Lock()
        self._start = ""
        self._moves: list[str] = []
        self._advice: Advice = {}

    def refusal(self, rules: Rules) -> str | None:
        """Why it cannot play this game, or None if it can."""
        if rules not in self._agents and rules not in self._refusals:
            try:
                self._agents[rules] = find_agent(self._name, rules)
            except InputError as error:
                self._refusals[rules] = str(error)
        return self._refusals.get(rules)

    def advise(self, game: Game, line: Sequence[Move]) -> Advice:
        """Its view after the moves of `line` have been made from `game`."""
        rules, start, moves = game.rules, game.to_text(), [str(move) for move in line]
        if refusal := self.refusal(rules):
            raise InputError(refusal)
        with self._one_at_a_time:
            agent, is_same_game = self._agents[rules], start == self._start
            if is_same_game and moves == self._moves:
                return self._advice
            self._start = ""  # If the agent fails, the next request begins afresh.
            is_taken = is_same_game and moves == [*self._moves, self._advice["move"]]
            if not is_taken:
                agent.reset()
                self._rng, self._shuffler = np.random.default_rng(0).spawn(2)
                self._states = initial_states(agent, [game])
            for move in line[-1:] if is_taken else line:
                self._states = _after(agent, self._states, move)
            self._advice = self._ask(agent)
            self._start, self._moves = start, moves
            return self._advice

    def _ask(self, agent: Agent) -> Advice:
        """Where an evaluation would have ended the game, a person may still want a hint."""
        game, end = self._states.game(0), self._states.ends[0]
        advice: Advice = {
            "agent": self._name,
            "trainedOn": agent.profile.facts.trained_on,
            "move": None,
            "end": ENDINGS.get(end),
        }
        self._states = states = initial_states(agent, [game]) if end else self._states
        if states.ends[0]:
            return advice
        _, [advice["move"]] = take_turn(agent, states, self._shuffler, [self._rng])
        if agent.is_text_agent:  # Even when every reply is refused, a person wants to read them.
            return advice | {"replies": agent.replies[0]}
        if advice["move"] is None:
            raise InputError("the agent chose a move that its mask forbids")
        if assessment := agent.assess(states.determinize(np.random.default_rng(0))):
            chances, value = assessment
            allowed = sorted(np.flatnonzero(states.masks()).tolist(), key=lambda it: -chances[it])
            advice["value"], advice["reward"] = float(value), agent.reward
            advice["chances"] = [(str(game.action_to_move(a)), float(chances[a])) for a in allowed]
        return advice


def _after(agent: Agent, states: States, move: Move) -> States:
    game = states.game(0)
    action = game.move_to_action(move)
    if not states.ends[0] and states.masks()[0, action] and game.action_to_move(action) == move:
        return states.step([action])[0]
    game.play(move)  # A person may repeat a position, or use any empty pile. An episode cannot.
    return initial_states(agent, [game])
