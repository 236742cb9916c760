"""Afterstate TD learning on a small game: learn the chance to win after each move."""

import argparse

import gymnasium as gym
import numpy as np
import torch

from solitaire_agents import evaluate
from solitaire_envs import TOKEN_FIELDS

ENVS, DISCOUNT, EXPLORING = 256, 0.99, 0.02
RANKS, DEPTHS, UNDER_RANKS = 14, 8, 14


class Greedy(torch.nn.Module):
    """Adds up a number for each card's rank and depth, and for its rank and the rank under it."""

    observation = "tokens"

    def __init__(self):
        super().__init__()
        self.by_depth = torch.nn.Parameter(torch.zeros(RANKS, DEPTHS, 2))
        self.by_under = torch.nn.Parameter(torch.zeros(RANKS, UNDER_RANKS, 2))

    def forward(self, tokens):
        card = dict(zip(TOKEN_FIELDS, torch.as_tensor(tokens).long().unbind(-1), strict=True))
        rank, under = card["rank"], card["under"]
        lies = self.by_depth[rank, card["depth"].clamp(max=DEPTHS - 1), card["goes_up"]]
        links = self.by_under[rank, under // 4, (under % 4 == card["suit"]).long()]
        return (lies + links).sum(-1)

    @torch.no_grad()
    def chances(self, states):
        """The chance to win after each action, or -1 where the mask forbids it."""
        moves, chances = states.afterstates(), np.full(states.masks().shape, -1.0)
        chances[moves.rows, moves.actions] = self(moves.observe()).sigmoid()
        return chances

    def act_states(self, states, rng):
        return self.chances(states).argmax(axis=1)


def learn(agent, steps):
    envs = gym.make_vec("CastleMountTiny-v0", ENVS, observation="tokens", max_idle_moves=20)
    optimizer, rng = torch.optim.Adam(agent.parameters(), 0.01), np.random.default_rng(0)
    # This game has no stock, so the next observation is the afterstate.
    seen, info = envs.reset(seed=0)
    for _ in range(steps // ENVS):
        chances = agent.chances(envs.unwrapped.states)
        targets = np.where(info["end"] == "", DISCOUNT * chances.max(axis=1), info["is_success"])
        loss = torch.nn.BCEWithLogitsLoss()(agent(seen), torch.tensor(targets).float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        noise = rng.random(chances.shape) * (rng.random((ENVS, 1)) < EXPLORING)
        seen, *_, info = envs.step((chances + noise).argmax(axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=500_000)
    agent = Greedy()
    learn(agent, parser.parse_args().steps)
    print(evaluate("castle_mount_tiny", {"td": agent, "heuristic": "heuristic"}, "validation:1000"))
