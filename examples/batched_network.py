"""Your own network through `evaluate`, which hands it the positions of many games at once."""

import gymnasium as gym
import numpy as np

from solitaire_agents import evaluate


class LinearPolicy:
    """One untrained layer, to stand in for yours."""

    observation = "features"

    def __init__(self, env):
        shape = (env.observation_space.shape[0], env.action_space.n)
        self.weights = np.random.default_rng(0).normal(size=shape)

    def act_batch(self, observations, masks):
        scores = observations @ self.weights
        return np.where(masks, scores, -np.inf).argmax(axis=1)


if __name__ == "__main__":
    policy = LinearPolicy(gym.make("solitaire_envs:MountOlympus-v0"))
    print(evaluate("mount_olympus", {"linear": policy, "random": "random"}, deals="validation:50"))
