"""Masked PPO in RLlib, with our network and no remote runners. Needs `pip install "ray[rllib]"`.

With RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0 in the environment, Ray keeps to the loopback address.
"""

import argparse

import gymnasium as gym
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune.registry import register_env

from solitaire_agents import ActorCritic, evaluate
from solitaire_envs import MaskInObservation

ENV = "solitaire_envs:MountOlympus-v0"
NUM_ENVS, BATCH, MINIBATCH, CHECKS, LEARNING_RATE = 64, 2048, 256, 5, 3e-3


def make_env(_=None):
    env = gym.make(ENV, observation="cards", reward="shaped", max_idle_moves=12)
    return MaskInObservation(env, "rllib")


class OurModule(TorchRLModule, ValueFunctionAPI):
    def setup(self):
        self.network = ActorCritic(make_env())

    def judge(self, batch):
        return self.network(batch[Columns.OBS]["observations"], batch[Columns.OBS]["action_mask"])

    def _forward(self, batch, **_):
        logits, values = self.judge(batch)
        return {Columns.ACTION_DIST_INPUTS: logits, Columns.EMBEDDINGS: values}

    def compute_values(self, batch, embeddings=None):
        return self.judge(batch)[1] if embeddings is None else embeddings


def main(steps):
    torch.set_num_threads(1)  # The network is too small to gain from more.
    ray.init(num_cpus=1, include_dashboard=False)
    register_env("mount_olympus", make_env)
    algorithm = (
        PPOConfig()
        .environment("mount_olympus", disable_env_checking=True)  # Its check ignores the mask.
        .env_runners(num_env_runners=0, num_envs_per_env_runner=NUM_ENVS)
        .rl_module(rl_module_spec=RLModuleSpec(module_class=OurModule))
        .training(train_batch_size_per_learner=BATCH, minibatch_size=MINIBATCH, num_epochs=1)
        .training(lr=[[0, LEARNING_RATE], [steps, 0]], grad_clip=0.5, gamma=1.0, lambda_=0.5)
        .training(vf_loss_coeff=100.0, entropy_coeff=0.002, clip_param=0.2, use_kl_loss=False)
        .debugging(seed=0)
        .build_algo()
    )
    network = algorithm.get_module().network
    rounds = max(steps // BATCH, CHECKS)
    for done in range(rounds):
        if done % (rounds // CHECKS) == 0:
            score = evaluate(ENV, {"ppo": network}, "validation:200", progress=False)["ppo"]
            print(f"{done * BATCH} steps: {score.win_rate:.1%} won")
        algorithm.train()
    print(evaluate(ENV, {"ppo": network, "heuristic": "heuristic"}, "209000-209999"))
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=300_000)
    main(parser.parse_args().steps)
