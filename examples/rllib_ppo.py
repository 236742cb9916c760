"""Masked PPO in RLlib, with no remote runners. Needs `pip install "ray[rllib]"`.

With RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 in the environment, Ray keeps to the loopback address.
"""

import argparse

import gymnasium as gym
import ray
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
from ray.tune.registry import register_env

from solitaire_envs import MaskInObservation

BATCH = 512

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=10_000)
steps = parser.parse_args().steps


def make_env(_):
    env = gym.make("solitaire_envs:MountOlympus-v0", illegal_action="raise")
    return MaskInObservation(env, "rllib")


ray.init(num_cpus=1, include_dashboard=False)
register_env("mount_olympus", make_env)
config = (
    PPOConfig()
    .environment("mount_olympus", disable_env_checking=True)  # Its check ignores the mask.
    .env_runners(num_env_runners=0)
    .training(train_batch_size_per_learner=BATCH, num_epochs=2, lr=1e-3)
    .rl_module(rl_module_spec=RLModuleSpec(module_class=ActionMaskingTorchRLModule))
    .debugging(seed=0)
)
algorithm = config.build_algo()
for done in range(BATCH, steps + BATCH, BATCH):
    games = algorithm.train()["env_runners"]
    reward = games["episode_return_mean"] / games["episode_len_mean"]
    print(f"{done} steps: {reward:.5f} reward a step")
algorithm.stop()
ray.shutdown()
