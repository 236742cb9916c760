"""A callback that spends PPO's steps on the openings, in which Castle Mount is won or lost.

A win takes some 280 moves, and most of them decide nothing. So between rollouts, where PPO has
already valued every position, most games are dropped once they look lost, or else by chance.

    solitaire-rl train --game castle_mount --callback examples.openings:Openings --gamma 0.9985
"""

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

PLAYED_OUT = 0.3  # The share of envs whose games go on, to keep the later values true.
DROPPED = 0.18  # The chance to drop any other game, after each rollout.
LOST = 0.02  # The return expected from a game that looks lost.


class Openings(BaseCallback):
    def __init__(self, seed):
        super().__init__()

    def _on_step(self):
        return True

    def _on_rollout_end(self):
        values, envs = self.model.rollout_buffer.values[-1], self.training_env.native
        looks_lost = (values < LOST) & ~self.locals["dones"]
        # A run seeds the global generator, and restores it on resume.
        is_dropped = np.random.random(envs.num_envs) < DROPPED  # noqa: NPY002
        is_dropped[: int(PLAYED_OUT * envs.num_envs)] = False
        envs.reset(options={"reset_mask": looks_lost | is_dropped})
