"""DQN in Tianshou, whose policy obeys a mask in the observation. Needs `pip install tianshou`."""

import argparse

import gymnasium as gym
from tianshou.algorithm import DQN
from tianshou.algorithm.modelfree.dqn import DiscreteQLearningPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OffPolicyTrainerParams
from tianshou.utils.net.common import Net

from solitaire_envs import MaskInObservation

NUM_ENVS = 8


def make_env():
    return MaskInObservation(gym.make("solitaire_envs:MountOlympus-v0"), "tianshou")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=10_000)
steps = parser.parse_args().steps

env = make_env()
network = Net(
    state_shape=env.observation_space["obs"].shape,
    action_shape=env.action_space.n,
    hidden_sizes=[128],
)
policy = DiscreteQLearningPolicy(model=network, action_space=env.action_space, eps_training=0.2)
dqn = DQN(policy=policy, optim=AdamOptimizerFactory(lr=1e-3), target_update_freq=100)

envs = DummyVectorEnv([make_env] * NUM_ENVS)
collector = Collector(dqn, envs, VectorReplayBuffer(steps, NUM_ENVS), exploration_noise=True)
dqn.run_training(
    OffPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=steps,
        collection_step_num_env_steps=10 * NUM_ENVS,
        update_step_num_gradient_steps_per_sample=0.1,
    )
)
games = Collector(dqn, envs).collect(n_episode=2 * NUM_ENVS, reset_before_collect=True)
print(f"{games.returns.sum() / games.lens.sum():.5f} reward a step")
