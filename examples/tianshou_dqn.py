"""DQN in Tianshou, with our network. Needs `pip install tianshou`.

It steps our vector env itself. Tianshou's `Collector` works too, on single envs in
`MaskInObservation`, but makes half as many steps a second, and DQN needs many.
"""

import argparse
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from pytorch_optimizer import SOAP
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import LRSchedulerFactoryLinear, TorchOptimizerFactory
from tianshou.data import Batch, VectorReplayBuffer
from tianshou.utils.torch_utils import policy_within_training_step

from solitaire_agents import ActorCritic, evaluate
from solitaire_envs import MaskInObservation

ENV = "solitaire_envs:MountOlympus-v0"
NUM_ENVS, BATCH, CHECKS = 256, 256, 8
LEARNING_RATE, TEMPERATURE = 3e-3, 0.003
FINALISTS = 2  # In training, only so many of a state's best moves are scored in full.
# The network's second stage learns little under Adam.
SOAP_SETTINGS = {"betas": (0.95, 0.99), "precondition_frequency": 40, "max_precondition_dim": 256}


class Tuned(NamedTuple):
    gamma: float
    n_steps: int
    memory: int
    decay: float  # Of the weights.


WITH_A_STOCK = Tuned(gamma=1.0, n_steps=2, memory=8192, decay=0.0)
WITH_NO_STOCK = Tuned(gamma=0.99, n_steps=4, memory=30_000, decay=0.1)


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
def action_values(network, seen):
    return network.action_values(seen["obs"], seen["mask"])


def narrowed(seen, actions):
    """Allow only these actions in each row, so that an update scores no others."""
    is_kept = np.zeros_like(seen["mask"])
    np.put_along_axis(is_kept, actions.numpy(), True, axis=1)
    return {"obs": seen["obs"], "mask": seen["mask"] & is_kept}


def play(envs, network, seed):
    """Yield transitions. It explores by Boltzmann's rule: a uniform move is often a blunder."""
    seen, _ = envs.reset(seed=seed * NUM_ENVS)  # Env i takes that seed plus i.
    values = action_values(network, seen)
    while True:
        actions = (values / TEMPERATURE).softmax(1).multinomial(1)
        before, made = narrowed(seen, actions), actions[:, 0].numpy()
        seen, rewards, terminated, truncated, _ = envs.step(made)
        values = action_values(network, seen)
        after = narrowed(seen, values.topk(FINALISTS).indices)
        outcome = {"rew": rewards, "terminated": terminated, "truncated": truncated}
        yield Batch(obs=before, act=made, obs_next=after, **outcome)


def learn(env_id, steps, seed):
    """Yield the steps so far and the player: at the start, and after each part of the steps."""
    np.random.seed(seed)  # noqa: NPY002 Tianshou samples its memory with the global generator.
    torch.manual_seed(seed)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    options = {"observation": "cards", "reward": "shaped", "max_idle_moves": 12}
    # Every end is a termination, so it does no harm that the next game's start follows it.
    native = gym.make_vec(env_id, NUM_ENVS, autoreset_mode="SameStep", **options)
    envs = MaskInObservation(native, "tianshou")
    tuned = WITH_A_STOCK if native.unwrapped.rules.stock else WITH_NO_STOCK
    player = ActorCritic(envs)
    network = ActorCritic(envs, finalists=FINALISTS, dueling=True)
    network.load_state_dict(player.state_dict(), assign=True)  # They now share their weights.
    policy = MaskedPolicy(model=ActionValues(network), action_space=envs.single_action_space)
    rounds = max(steps // BATCH // CHECKS, 1) * CHECKS
    falling = LRSchedulerFactoryLinear(1, rounds * BATCH, BATCH)
    soap = TorchOptimizerFactory(SOAP, lr=LEARNING_RATE, weight_decay=tuned.decay, **SOAP_SETTINGS)
    soap.with_lr_scheduler_factory(falling)
    dqn = DQN(policy=policy, optim=soap, gamma=tuned.gamma, n_step_return_horizon=tuned.n_steps)
    memory = VectorReplayBuffer(tuned.memory, NUM_ENVS)
    transitions = play(envs, network, seed)
    yield 0, player
    for done in range(1, rounds + 1):
        for _ in range(BATCH // NUM_ENVS):
            memory.add(next(transitions))
        with policy_within_training_step(policy):
            dqn.update(memory, BATCH)
        if done % (rounds // CHECKS) == 0:
            yield done * BATCH, player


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
