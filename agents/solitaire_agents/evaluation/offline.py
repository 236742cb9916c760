"""Saved games as data for imitation and offline RL."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.storage.files import as_path
from solitaire_agents.storage.games import start_of
from solitaire_envs import Rules
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.errors import InputError, reading
from solitaire_envs.text.saved_games import SavedGame, read_games


@dataclass(frozen=True, eq=False)
class Episode:
    """A game of T moves, as the env shows it. Its last step is a termination."""

    observations: NDArray[Any]
    """(T + 1, ...): before each move, and after the last."""
    masks: NDArray[np.bool_]
    """(T + 1, actions)."""
    actions: NDArray[np.int64]
    """(T,)."""
    rewards: NDArray[np.float32]
    """(T,)."""
    end: str
    deal: int | None
    agent: str | None
    """None for the solver, whose moves may rest on the stock's hidden order."""
    rules: Rules


def load_episodes(
    path: str | os.PathLike[str], *, observation: str = "features", reward: str = "cards"
) -> Iterator[Episode]:
    """Replay each game in a results folder, a games.jsonl or a solver file, one at a time.

    A game with no moves, such as a deal that the solver did not win, is left out.
    """
    envs: dict[Rules, SolitaireEnv] = {}
    for game in read_games(as_path("the saved games", path)):
        if game.rules not in envs:
            envs[game.rules] = SolitaireEnv(
                game.rules, observation=observation, reward=reward, illegal_action="raise"
            )
        if game.moves:
            with reading(game.where):
                episode = _replay(game, envs[game.rules])
            yield episode


def _replay(game: SavedGame, env: SolitaireEnv) -> Episode:
    observation, info = env.reset(options={"game": start_of(game)[0]})
    observations, masks, actions, rewards = [observation], [info["action_mask"]], [], []
    for move in game.moves:
        if info["end"]:
            raise InputError(f"its move {move} comes after the game's end")
        actions.append(env.game.move_to_action(move))
        observation, reward, _, _, info = env.step(actions[-1])
        observations.append(observation)
        masks.append(info["action_mask"])
        rewards.append(reward)
    # A forbidden move is not logged, so such a game stops while the env still plays.
    if (info["end"] or "illegal") != game.outcome:
        raise InputError(f'its moves do not end as "{game.outcome}"')
    return Episode(
        np.array(observations),
        np.array(masks, np.bool_),
        np.array(actions, np.int64),
        np.array(rewards, np.float32),
        game.outcome,
        game.deal,
        game.agent,
        game.rules,
    )
