"""Fair Monte Carlo tree search on a batch of games, with all the trees grown in step.

Each game gets a few trees, each on a reshuffled stock of its own. A node is a row of a StateBuffer
and of some arrays, so a simulation walks down every tree at once, and steps only from its leaves.
"""

import argparse

import numpy as np

from solitaire_agents import evaluate
from solitaire_envs import StateBuffer, sample_actions

TREES, SIMULATIONS, ROLLOUT, DISCOUNT, EXPLORATION = 3, 16, 4, 0.9, 0.1
UNTRIED = 1e9  # The bound of a move with no visit, which is above any other.


class Forest:
    def __init__(self, roots):
        self.trees, self.size = len(roots), 0
        room = self.trees * (SIMULATIONS + 1)
        self.states = StateBuffer(roots, room)
        self.node_visits, self.rewards = np.ones(room), np.zeros(room)
        by_move = room, roots.masks().shape[1]
        self.children = np.zeros(by_move, np.int32)  # 0 for none, since a root is no child.
        self.means = np.zeros(by_move, np.float32)
        self.doubts = np.zeros(by_move, np.float32)  # 1 / sqrt(visits) of each child.
        self.add(roots, 0)

    def add(self, states, rewards):
        """A node for each tree. `rewards` are those of the moves that lead there."""
        nodes = np.arange(self.size, self.size + self.trees)
        self.states[nodes], self.rewards[nodes] = states, rewards
        self.means[nodes] = np.where(states.masks(), np.float32(UNTRIED), np.float32(-np.inf))
        self.size += self.trees
        return nodes

    def simulate(self, rng):
        path, leaves, actions = self.descend()
        states, rewards = self.states[leaves].step(actions)
        self.children[leaves, actions] = self.add(states, rewards)
        self.back_up(path, roll_out(states, rng))

    def descend(self):
        """Follow UCB1 to an untried move in each tree. The path has the trees still going."""
        nodes, actions = np.arange(self.trees), np.zeros(self.trees, int)
        going, path = np.arange(self.trees), []
        while len(going):
            here = nodes[going]
            scale = EXPLORATION * np.sqrt(np.log(self.node_visits[here]), dtype=np.float32)
            actions[going] = (self.means[here] + scale[:, None] * self.doubts[here]).argmax(axis=1)
            path.append((going, here, actions[going]))
            children = self.children[here, actions[going]]
            going = going[children > 0]
            nodes[going] = children[children > 0]
        return path, nodes, actions

    def back_up(self, path, returns):
        for trees, nodes, actions in reversed(path):
            children = self.children[nodes, actions]
            returns[trees] = self.rewards[children] + DISCOUNT * returns[trees]
            visits = self.node_visits[children]
            earlier = (visits - 1) * self.means[nodes, actions]
            self.means[nodes, actions] = (earlier + returns[trees]) / visits
            self.doubts[nodes, actions] = 1 / np.sqrt(visits)
            self.node_visits[nodes] += 1

    def root_scores(self):
        """Each move's visits, with its mean return to break a tie."""
        children, means = self.children[: self.trees], self.means[: self.trees]
        return np.where(children > 0, self.node_visits[children] + means, 0)


def roll_out(states, rng):
    returns = np.zeros(len(states))
    for depth in range(ROLLOUT):
        states, rewards = states.step(sample_actions(states.masks(), rng))
        returns += DISCOUNT**depth * rewards
    return returns


class Mcts:
    reward = "shaped"

    def act_states(self, states, rng):
        forest = Forest(states[np.arange(len(states)).repeat(TREES)].determinize(rng))
        for _ in range(SIMULATIONS):
            forest.simulate(rng)
        return forest.root_scores().reshape(len(states), TREES, -1).sum(axis=1).argmax(axis=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", default="validation:200")
    print(evaluate("mount_olympus_small", [Mcts, "random"], parser.parse_args().deals))
