"""Imitation: solve some deals, then teach a network to pick the solver's afterstate.

This game hides nothing. With a stock, the solver would make moves that no observation can justify.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import torch

from solitaire_agents import evaluate, load_episodes, solve_deals
from solitaire_envs import Game, States

GAME, BATCH = "castle_mount_tiny", 256


class Imitator:
    trained_with = {"teacher": "the solver's wins"}  # noqa: RUF012

    def __init__(self, inputs):
        layers = torch.nn.Linear(inputs, 128), torch.nn.ReLU(), torch.nn.Linear(128, 1)
        self.network = torch.nn.Sequential(*layers)

    def logits(self, states):
        moves, logits = states.afterstates(), torch.full(states.masks().shape, -torch.inf)
        logits[moves.rows, moves.actions] = self.network(torch.as_tensor(moves.observe()))[:, 0]
        return logits

    def act_states(self, states, rng):
        return self.logits(states).argmax(1)


def lessons(deals):
    """Each state on the solver's winning lines, and the action that it took there."""
    states, actions = [], []
    with tempfile.TemporaryDirectory() as folder:
        solved = Path(folder, "solved.jsonl")
        solve_deals(GAME, range(1, deals + 1), out=solved)
        for episode in load_episodes(solved):
            state = States.from_games([Game(GAME, episode.deal)])
            for action in episode.actions:
                states.append(state)
                actions.append(action)
                state, _ = state.step([action])
    return States.concatenate(states), torch.tensor(actions)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", type=int, default=3000)
    parser.add_argument("--updates", type=int, default=2000)
    args = parser.parse_args()
    torch.manual_seed(0)

    states, actions = lessons(args.deals)
    agent, rng = Imitator(states[0].observe().size), np.random.default_rng(0)
    optimizer = torch.optim.Adam(agent.network.parameters(), 3e-3)
    for rows in rng.integers(len(states), size=(args.updates, BATCH)):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(agent.logits(states[rows]), actions[rows]).backward()
        optimizer.step()
    print(evaluate(GAME, {"imitator": agent, "random": "random"}, "validation:500"))
