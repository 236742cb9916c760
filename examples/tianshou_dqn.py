"""DQN in Tianshou, with our network. Needs `pip install tianshou`.

It steps our vector env itself. Tianshou's `Collector` works too, on single envs in
`MaskInObservation`, but makes half as many steps a second, and DQN needs many.
"""

import argparse

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Batch, VectorReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step

from solitaire_agents import ActorCritic, evaluate
from solitaire_envs import MaskInObservation

ENV = "solitaire_envs:MountOlympus-v0"
NUM_ENVS, MEMORY, BATCH, CHECKS = 128, 30_000, 512, 8
LEARNING_RATE, TEMPERATURE = 3e-3, 0.01


class ActionValues(torch.nn.Module):
    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, observations, state, info):
        return self.network.action_values(observations, info.masks), state


class MaskedPolicy(DiscreteQLearningPolicy):
    """Tianshou applies the mask after the network, and ours needs it to list its moves."""

    def forward(self, batch, state=None, model=None):
        return super().forward(Batch(obs=batch.obs, info={"masks": batch.obs.mask}), state, model)


@torch.no_grad()
def play_a_step(envs, network, seen, memory):
    """It explores by Boltzmann's rule, since a uniform move is often a blunder."""
    values = network.action_values(seen["obs"], seen["mask"])
    actions = (values / TEMPERATURE).softmax(1).multinomial(1)[:, 0].numpy()
    seen_next, rewards, terminated, truncated, _ = envs.step(actions)
    outcome = {"rew": rewards, "terminated": terminated, "truncated": truncated}
    memory.add(Batch(obs=seen, act=actions, obs_next=seen_next, **outcome))
    return seen_next


def learn(env_id, steps, seed):
    """Yield the steps so far and the network: at the start, and after each part of the steps."""
    np.random.seed(seed)  # noqa: NPY002 Tianshou samples its memory with the global generator.
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    options = {"observation": "cards", "reward": "shaped", "max_idle_moves": 12}
    # Every end is a termination, so it does no harm that the next game's start follows it.
    native = gym.make_vec(env_id, NUM_ENVS, autoreset_mode="SameStep", **options)
    envs = MaskInObservation(native, "tianshou")
    network = ActorCritic(envs, sweeps=0)  # A second stage learns little under Adam.
    policy = MaskedPolicy(model=ActionValues(network), action_space=envs.single_action_space)
    rounds = max(steps // BATCH // CHECKS, 1) * CHECKS
    falling = LRSchedulerFactoryLinear(1, rounds * BATCH, BATCH)
    optimizer = AdamOptimizerFactory(lr=LEARNING_RATE).with_lr_scheduler_factory(falling)
    dqn = DQN(policy=policy, optim=optimizer, gamma=1.0, n_step_return_horizon=2, is_double=False)
    memory = VectorReplayBuffer(MEMORY, NUM_ENVS)
    seen, _ = envs.reset(seed=seed * NUM_ENVS)  # Env i takes that seed plus i.
    yield 0, network
    for done in range(1, rounds + 1):
        for _ in range(BATCH // NUM_ENVS):
            seen = play_a_step(envs, network, seen, memory)
        with policy_within_training_step(policy):
            dqn.update(memory, BATCH)
        if done % (rounds // CHECKS) == 0:
            yield done * BATCH, network


def method(task, seed):
    """As an entry in the benchmark."""
    return learn(task.env_id, task.steps, seed)


def main(budget):
    for steps, network in learn(ENV, budget, seed=0):
        score = evaluate(ENV, {"dqn": network}, "validation:200", progress=False)["dqn"]
        print(f"{steps} steps: {score.win_rate:.1%} won")
    print(evaluate(ENV, {"dqn": network, "heuristic": "heuristic"}, "209000-209999"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    main(parser.parse_args().steps)
