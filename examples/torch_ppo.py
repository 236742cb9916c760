"""Masked PPO in one file of plain torch, on the native vector env."""

import argparse

import gymnasium as gym
import numpy as np
import torch
from torch import nn
from torch.distributions import Categorical

NUM_ENVS, HORIZON, MINIBATCH, EPOCHS, WIDTH = 128, 32, 512, 2, 128
DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS, LEARNING_RATE = 0.99, 0.9, 0.2, 0.01, 1e-3
REWARD_SCALE = 10  # A card is worth about 0.01, too little beside a new critic's errors.


class ActorCritic(nn.Module):
    def __init__(self, inputs, actions):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(inputs, WIDTH), nn.ReLU())
        self.actor = nn.Linear(WIDTH, actions)
        self.critic = nn.Linear(WIDTH, 1)

    def forward(self, observations, masks):
        hidden = self.body(observations)
        logits = self.actor(hidden).masked_fill(~masks, -torch.inf)  # No mask is ever all False.
        return Categorical(logits=logits), self.critic(hidden).squeeze(-1)


def as_tensors(observations, info):
    return torch.as_tensor(observations), torch.as_tensor(info["action_mask"]).bool()


@torch.no_grad()
def collect(envs, network, state):
    """Play HORIZON steps from `state`. Return the batch, the next state and the mean reward."""
    steps = []
    for _ in range(HORIZON):
        policy, values = network(*state)
        actions = policy.sample()
        observations, rewards, ended, _, info = envs.step(actions.numpy())
        outcome = torch.as_tensor(rewards).float(), torch.as_tensor(ended)
        steps.append((*state, actions, policy.log_prob(actions), values, *outcome))
        state = as_tensors(observations, info)
    *choices, values, rewards, ended = map(torch.stack, zip(*steps, strict=True))

    advantages = torch.zeros_like(values)
    later_value, later_advantage = network(*state)[1], 0
    for step in reversed(range(HORIZON)):
        discount = DISCOUNT * ~ended[step]  # Every end is a termination, so none is bootstrapped.
        surprise = REWARD_SCALE * rewards[step] + discount * later_value - values[step]
        advantages[step] = surprise + discount * TRACE_DECAY * later_advantage
        later_value, later_advantage = values[step], advantages[step]
    batch = [column.flatten(0, 1) for column in (*choices, advantages, advantages + values)]
    return batch, state, rewards.mean().item()


def loss(network, observations, masks, actions, old_log_probs, advantages, returns):
    policy, values = network(observations, masks)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = (policy.log_prob(actions) - old_log_probs).exp()
    gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    return ((values - returns) ** 2 / 2 - gain - ENTROPY_BONUS * policy.entropy()).mean()


def main(steps):
    torch.manual_seed(0)
    # With a same-step reset, every step is a real move, and its mask is the new game's.
    envs = gym.make_vec("solitaire_envs:MountOlympus-v0", NUM_ENVS, autoreset_mode="SameStep")
    network = ActorCritic(envs.single_observation_space.shape[0], envs.single_action_space.n)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    state = as_tensors(*envs.reset(seed=0))
    batch_size = NUM_ENVS * HORIZON
    for done in np.arange(0, steps, batch_size) + batch_size:
        batch, state, mean_reward = collect(envs, network, state)
        for _ in range(EPOCHS):
            for rows in torch.randperm(batch_size).split(MINIBATCH):
                optimizer.zero_grad()
                loss(network, *(column[rows] for column in batch)).backward()
                optimizer.step()
        print(f"{done} steps: {mean_reward:.5f} reward a step")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    main(parser.parse_args().steps)
