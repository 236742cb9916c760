"""Having an agent take its turn, for the evaluator and for the page."""

import contextlib
import functools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from solitaire_agents.players.agent import Agent
from solitaire_envs import Game, Move, States
from solitaire_envs.engine.batch import read_actions
from solitaire_envs.engine.episode import NO_ACTION
from solitaire_envs.engine.records import MOVE, Actions
from solitaire_envs.errors import InputError
from solitaire_envs.game.states import episodes_of, setup_of

LIMITS: dict[str, Any] = {"mask_repeats": True, "max_idle_moves": 100}


class AnswerError(InputError):
    """An agent's answer for one row is no move at all."""

    def __init__(self, message: str, row: int = 0) -> None:
        super().__init__(message)
        self.row = row


def initial_states(agent: Agent, games: Sequence[Game]) -> States:
    """The start of some games, under the options that the agent wants."""
    return States.from_games(games, observation=agent.observation, reward=agent.reward, **LIMITS)


def take_turn(
    agent: Agent,
    states: States,
    stock_rng: np.random.Generator,
    rngs: Sequence[np.random.Generator],
) -> tuple[Actions, list[str | None]]:
    """The agent's action in each unfinished state, and its move: None if the mask forbids it."""
    choices = agent.choose(states.determinize(stock_rng), rngs)
    setup = setup_of(states)
    listed = choices.tolist() if isinstance(choices, np.ndarray) else choices
    if not all(type(choice) is int and 0 <= choice < setup.actions for choice in listed):
        listed = [_action(states, row, choice) for row, choice in enumerate(listed)]
    actions, moves = np.array(listed, np.int64), np.empty(len(states), MOVE)
    read_actions(setup.settings, episodes_of(states), actions, moves)
    return actions, [_notation(*move) for move in moves.tolist()]


def _action(states: States, row: int, choice: Any) -> int:
    """The action that an answer stands for, or NO_ACTION for a move against the rules."""
    if isinstance(choice, str | Move):
        try:
            move = Move.from_text(choice) if isinstance(choice, str) else choice
        except InputError as error:
            raise AnswerError(str(error), row) from None
        with contextlib.suppress(InputError):
            return states.game(row).move_to_action(move)
        return NO_ACTION
    count = states.rules.actions
    with contextlib.suppress(TypeError):
        if not isinstance(choice, bool) and 0 <= operator.index(choice) < count:
            return operator.index(choice)
    message = f"{choice!r} is not an action from 0 to {count - 1}, a Move or a move's text"
    raise AnswerError(message, row)


@functools.cache
def _notation(action: int, source: int, target: int, count: int) -> str | None:
    return None if action == NO_ACTION else str(Move(source, target, count))
