"""Fair Monte Carlo tree search, with a tree for each game of a batch, all grown in step.

Each simulation reshuffles the stocks, so a node stands for a line of moves and not for a position.
"""

import argparse
from collections import defaultdict

import numpy as np

from solitaire_agents import evaluate
from solitaire_envs import sample_actions

SIMULATIONS, DEPTH, DISCOUNT, EXPLORATION = 24, 6, 0.9, 0.03


class Node:
    def __init__(self):
        self.visits, self.total, self.children = 0, 0.0, defaultdict(Node)

    def select(self, mask):
        """By UCB1, among the actions that this simulation's mask allows."""

        def bound(action):
            child = self.children[action]
            if child.visits == 0:
                return np.inf
            bonus = EXPLORATION * np.sqrt(np.log(self.visits) / child.visits)
            return child.total / child.visits + bonus

        return max(mask.nonzero()[0].tolist(), key=bound)


class Mcts:
    reward = "shaped"

    def act_states(self, states, rng):
        roots = [Node() for _ in range(len(states))]
        for _ in range(SIMULATIONS):
            self.simulate(states.determinize(rng), roots, rng)
        return [max(root.children, key=lambda it: root.children[it].total) for root in roots]

    def simulate(self, states, roots, rng):
        paths, returns = [[root] for root in roots], np.zeros(len(roots))
        for depth in range(DEPTH):
            masks = states.masks()
            actions = sample_actions(masks, rng)  # Below the tree, play is random.
            for row in np.flatnonzero(states.ends == ""):
                node = paths[row][-1]
                if len(paths[row]) == depth + 1 and (depth == 0 or node.visits > 0):
                    actions[row] = node.select(masks[row])
                    paths[row].append(node.children[int(actions[row])])
            states, rewards = states.step(actions)
            returns += DISCOUNT**depth * rewards
        for path, value in zip(paths, returns + 1, strict=True):  # Totals must grow with visits.
            for node in path:
                node.visits += 1
                node.total += value


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", default="validation:200")
    print(evaluate("mount_olympus_small", [Mcts, "random"], parser.parse_args().deals))
