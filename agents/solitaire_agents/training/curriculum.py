"""Easier games to learn from: some start with their low ranks already up."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs import Rules
from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.episode import Episode, begin, write_mask, write_observation
from solitaire_envs.engine.piles import card_in, count_foundations, push, rank_of
from solitaire_envs.engine.records import Records

_CURRICULUM_SHARE = 0.6  # Of the run. After it, every game is a whole one.


def head_start_at(first: float, share_done: float) -> float:
    return first * max(0.0, 1 - share_done / _CURRICULUM_SHARE)


class HeadStartVecEnv(SB3VecEnv):
    """Each game starts with from 0 to `head_start` ranks up, beyond those that always are."""

    def __init__(
        self, game: Rules, num_envs: int, rng: np.random.Generator, **options: Any
    ) -> None:
        super().__init__(game, num_envs, **options)
        self.head_start = 0.0
        self._rng = rng

    def reset(self) -> NDArray[Any]:
        observations = super().reset()
        self._give_head_starts(np.arange(self.num_envs), observations)
        return observations

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, ended, infos = super().step_wait()
        self._give_head_starts(np.flatnonzero(ended), observations)
        return observations, rewards, ended, infos

    def _give_head_starts(self, envs: NDArray[np.intp], observations: Any) -> None:
        if self.head_start == 0:
            return
        ranks = np.ceil(self._rng.uniform(-1, self.head_start, len(envs))).astype(np.int64)
        settings, episodes = self._envs._setup.settings, self._envs._episodes
        _restart(settings, episodes, envs, ranks, observations, self._masks.view(np.int8))


@kernel
def _restart(
    setups: Records,
    episodes: Records,
    envs: NDArray[np.intp],
    ranks: NDArray[np.int64],
    observations: NDArray[Any],
    masks: NDArray[np.int8],
) -> None:
    settings = setups[0]
    for index, env in enumerate(envs):
        episode = episodes[env]
        for pile in range(settings.rules.piles):
            _take_out_below(episode, pile, settings.rules.first_rank + ranks[index])
        count_foundations(settings.rules, episode.position)
        begin(settings, episode)
        write_observation(settings, episode, observations[env])
        write_mask(episode, masks[env])


@kernel
def _take_out_below(episode: Episode, pile: int, rank: int) -> None:
    position = episode.position
    height = position.height[pile]
    position.height[pile] = 0
    position.pile_hash[pile] = 0
    for level in range(height):
        cell = position.cells[pile, level]
        position.cells[pile, level] = 0
        if rank_of(card_in(cell)) >= rank:
            push(position, pile, cell)
