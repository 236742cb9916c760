"""sb3-contrib's MaskablePPO, as it comes. It finds the env's `action_masks` by itself."""

import argparse

import gymnasium as gym
from sb3_contrib import MaskablePPO

from solitaire_agents import evaluate

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=20_000)
steps = parser.parse_args().steps

env = gym.make("solitaire_envs:MountOlympus-v0", reward="shaped")
model = MaskablePPO("MlpPolicy", env, seed=0, device="cpu").learn(steps)
model.save("maskable_ppo.zip")

print(evaluate("mount_olympus", ["maskable_ppo.zip", "random"], deals="validation:100"))
