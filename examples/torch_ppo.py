"""Masked PPO in one file of plain torch, with our network, on the native vector env."""

import argparse

import gymnasium as gym
import torch
from torch.distributions import Categorical

from solitaire_agents import ActorCritic, evaluate

ENV = "solitaire_envs:MountOlympus-v0"
NUM_ENVS, HORIZON, MINIBATCH, CHECKS = 256, 16, 512, 5
DISCOUNT, TRACE_DECAY, CLIP, ENTROPY_BONUS, LEARNING_RATE = 1.0, 0.5, 0.2, 0.002, 3e-3
VALUE_WEIGHT = 100  # The network chooses mostly by its values, so they matter most.


def judge(network, observations, masks):
    logits, values = network(observations, masks)
    return Categorical(logits=logits, validate_args=False), values


def as_tensors(observations, info):
    return torch.as_tensor(observations), torch.as_tensor(info["action_mask"])


@torch.no_grad()
def collect(envs, network, state):
    """Play HORIZON steps from `state`. Return the batch and the next state."""
    steps = []
    for _ in range(HORIZON):
        policy, values = judge(network, *state)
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
        surprise = rewards[step] + discount * later_value - values[step]
        advantages[step] = surprise + discount * TRACE_DECAY * later_advantage
        later_value, later_advantage = values[step], advantages[step]
    return [column.flatten(0, 1) for column in (*choices, advantages, advantages + values)], state


def loss(network, observations, masks, actions, old_log_probs, advantages, returns):
    policy, values = judge(network, observations, masks)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    ratio = (policy.log_prob(actions) - old_log_probs).exp()
    gain = torch.min(ratio * advantages, ratio.clamp(1 - CLIP, 1 + CLIP) * advantages)
    return (VALUE_WEIGHT * (values - returns) ** 2 - gain - ENTROPY_BONUS * policy.entropy()).mean()


def main(steps):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    options = {"observation": "cards", "reward": "shaped", "max_idle_moves": 12}
    # With a same-step reset, every step is a real move, and its mask is the new game's.
    envs = gym.make_vec(ENV, NUM_ENVS, autoreset_mode="SameStep", **options)
    network = ActorCritic(envs)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)
    state = as_tensors(*envs.reset(seed=0))
    batch_size = NUM_ENVS * HORIZON
    rounds = max(steps // batch_size, CHECKS)
    for done in range(rounds):
        if done % (rounds // CHECKS) == 0:
            score = evaluate(ENV, {"ppo": network}, "validation:200", progress=False)["ppo"]
            print(f"{done * batch_size} steps: {score.win_rate:.1%} won")
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / rounds)
        batch, state = collect(envs, network, state)
        for rows in torch.randperm(batch_size).split(MINIBATCH):
            optimizer.zero_grad()
            loss(network, *(column[rows] for column in batch)).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
    print(evaluate(ENV, {"ppo": network, "heuristic": "heuristic"}, "209000-209999"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    main(parser.parse_args().steps)
