"""Afterstate TD learning on a small game: a network of one's own, and a learner for it."""

import argparse

import numpy as np
import torch

from solitaire_agents import TrainOptions, evaluate, train
from solitaire_envs import TOKEN_FIELDS

GAME, DISCOUNT, EXPLORING = "castle_mount_tiny", 0.98, 0.03
RANKS, DEPTHS, WIDTH = 14, 8, 32


class Values(torch.nn.Module):
    """Values a position by each card's rank with its depth, and with the rank under it."""

    observation, reads_afterstates = "tokens", True

    def __init__(self, rules, observation_space):
        super().__init__()
        self.by_depth = torch.nn.EmbeddingBag(RANKS * DEPTHS * 2, WIDTH, mode="sum")
        self.by_under = torch.nn.EmbeddingBag(RANKS * RANKS * 2, WIDTH, mode="sum")
        self.head = torch.nn.Linear(WIDTH, 1)
        for table in (self.by_depth, self.by_under):
            torch.nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens, reveals):
        card = dict(zip(TOKEN_FIELDS, tokens.long().unbind(-1), strict=True))
        with_depth = card["rank"] * DEPTHS + card["depth"].clamp(max=DEPTHS - 1)
        with_under = card["rank"] * RANKS + card["under"] // 4
        hidden = self.by_depth(2 * with_depth + card["goes_up"])
        hidden = hidden + self.by_under(2 * with_under + (card["where"] > 0))
        values = self.head(hidden.relu()).squeeze(1).sigmoid()
        return torch.zeros_like(values), values  # No preference: it plays by its values alone.


class TD:
    def __init__(self, policy, envs, rng, rate=0.01):
        self.policy, self.envs, self.rng, self.rate = policy, envs, rng, rate
        self.optimizer = torch.optim.Adam(policy.parameters(), rate)
        self.returns = None

    def advance(self, share_done):
        states = self.envs.states
        returns = self.expected(states) if self.returns is None else self.returns
        noise = self.rng.random(returns.shape) * (self.rng.random((len(states), 1)) < EXPLORING)
        actions = (returns + noise).argmax(axis=1)
        _, rewards, ended, _, _ = self.envs.step(actions)
        self.returns = self.expected(self.envs.states)
        targets = rewards + DISCOUNT * np.where(ended, 0, self.returns.max(axis=1).clip(0))
        made = self.policy(states, np.eye(returns.shape[1], dtype=bool)[actions])
        loss = (made.returns - made.returns.new_tensor(targets[made.rows])).square().mean()
        self.optimizer.param_groups[0]["lr"] = self.rate * (1 - share_done)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return {"env_steps": len(states), "td_loss": loss.item()}

    @torch.no_grad()
    def expected(self, states):
        """The return of each move, of shape (states, actions)."""
        rows, actions, _, listed = self.policy(states)
        returns = np.full((len(states), states.rules.actions), -np.inf)
        returns[rows, actions] = listed.cpu()
        return returns

    def state_dict(self):
        return {"optimizer": self.optimizer.state_dict(), "returns": self.returns}

    def load_state_dict(self, state):
        self.optimizer.load_state_dict(state["optimizer"])
        self.returns = state["returns"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3_000_000)
    options = {"reward": "cards", "max_idle_moves": 100, "steps": parser.parse_args().steps}
    run = train(TrainOptions(game=GAME, policy=Values, learner=TD, **options))
    print(evaluate(GAME, {"td": run, "heuristic": "heuristic"}, "209000-209999"))
