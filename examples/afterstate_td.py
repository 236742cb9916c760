"""Afterstate TD learning on a small game: learn the reward still to come after each move."""

import argparse

import gymnasium as gym
import numpy as np
import torch

from solitaire_agents import evaluate
from solitaire_envs import TOKEN_FIELDS

ENVS, DISCOUNT, EXPLORING = 256, 0.98, 0.03
RANKS, DEPTHS, WIDTH = 14, 8, 32


class Greedy(torch.nn.Module):
    """Values a position by each card's rank with its depth, and with the rank under it."""

    observation, reward = "tokens", "cards"

    def __init__(self):
        super().__init__()
        self.by_depth = torch.nn.EmbeddingBag(RANKS * DEPTHS * 2, WIDTH, mode="sum")
        self.by_under = torch.nn.EmbeddingBag(RANKS * RANKS * 2, WIDTH, mode="sum")
        self.head = torch.nn.Linear(WIDTH, 1)
        for table in (self.by_depth, self.by_under):
            torch.nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens):
        card = dict(zip(TOKEN_FIELDS, torch.as_tensor(tokens).long().unbind(-1), strict=True))
        with_depth = card["rank"] * DEPTHS + card["depth"].clamp(max=DEPTHS - 1)
        with_under = card["rank"] * RANKS + card["under"] // 4
        hidden = self.by_depth(2 * with_depth + card["goes_up"])
        hidden = hidden + self.by_under(2 * with_under + (card["where"] > 0))
        return self.head(hidden.relu()).squeeze(1).sigmoid()

    @torch.no_grad()
    def action_values(self, states):
        moves, values = states.afterstates(), np.full(states.masks().shape, -np.inf)
        values[moves.rows, moves.actions] = moves.rewards + DISCOUNT * self(moves.observe()).numpy()
        return values

    def act_states(self, states, rng):
        return self.action_values(states).argmax(axis=1)


def learn(agent, updates):
    envs = gym.make_vec("CastleMountTiny-v0", ENVS, observation="tokens", reward=agent.reward)
    optimizer, rng = torch.optim.Adam(agent.parameters(), 0.01), np.random.default_rng(0)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, updates)
    # This game has no stock, so the next observation is the afterstate.
    seen, info = envs.reset(seed=0)
    for _ in range(updates):
        values = agent.action_values(envs.unwrapped.states)
        targets = np.where(info["end"] == "", values.max(axis=1), 0)
        loss = torch.nn.functional.mse_loss(agent(seen), torch.tensor(targets).float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        noise = rng.random(values.shape) * (rng.random((ENVS, 1)) < EXPLORING)
        seen, *_, info = envs.step((values + noise).argmax(axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    torch.manual_seed(0)
    agent = Greedy()
    learn(agent, parser.parse_args().steps // ENVS)
    print(evaluate("castle_mount_tiny", {"td": agent, "heuristic": "heuristic"}, "validation:1000"))
