"""AlphaZero as a learner: a tree search improves on the network, and the network learns from it.

Every game has its own tree, and all grow in step. The search is fair: it starts from a reshuffled
stock, and grows no node past a move that lets the stock act. As in Gumbel AlphaZero, the policy's
target adds the values that the search found to the logits, which works with few simulations.
"""

import argparse

import numpy as np
import torch

from solitaire_agents import TrainOptions, evaluate, train
from solitaire_envs import StateBuffer

GAME = "castle_mount_tiny"
DISCOUNT = 0.97
EXPLORATION = 0.1  # Of a move's prior against its value, in choosing where to search.
SHARPNESS = 40.0  # How many logits a move gains for each unit of value.
VALUE_WEIGHT = 1000.0
UNTRIED = -1
FORBIDDEN = -1e9


class Trees:
    """A tree for each game. Node n of game g is row `g * size + n` of every array."""

    def __init__(self, policy, states, simulations):
        self.policy, self.simulations = policy, simulations
        self.roots = np.arange(len(states)) * (simulations + 1)
        shape = (len(states) * (simulations + 1), states.rules.actions)
        self.states = StateBuffer(states, shape[0])
        self.logits, self.values = np.full(shape, FORBIDDEN), np.zeros(shape)
        self.children, self.visits = np.full(shape, UNTRIED), np.zeros(shape)
        self.rewards, self.is_open = np.zeros(shape), np.zeros(shape, bool)
        self.add(self.roots, states)
        for simulation in range(1, simulations + 1):
            self.simulate(self.roots + simulation)

    @torch.no_grad()
    def add(self, nodes, states):
        """Until a move is tried, it is worth what the network expects."""
        self.states[nodes] = states
        rows, actions, logits, returns = self.policy(states)
        self.logits[nodes[rows], actions] = logits.cpu()
        self.values[nodes[rows], actions] = returns.cpu()
        moves = states.afterstates()  # A move that lets the stock act stays a leaf.
        self.is_open[nodes[moves.rows], moves.actions] = ~moves.reveals

    def simulate(self, new_nodes):
        """Walk down each tree to a move that is untried, try it, and back up its value."""
        path, nodes = [], self.roots
        while len(nodes):
            path.append((nodes, actions := self.select(nodes)))
            nodes = self.children[nodes, actions]
            nodes = nodes[nodes != UNTRIED]
        parents, actions = np.concatenate(path, axis=1)
        is_new = (self.children[parents, actions] == UNTRIED) & self.is_open[parents, actions]
        parents, actions = parents[is_new], actions[is_new]
        children = new_nodes[parents // (self.simulations + 1)]
        after, self.rewards[parents, actions] = self.states[parents].step(actions)
        self.children[parents, actions] = children
        self.add(children, after)
        for nodes, actions in reversed(path):
            self.back_up(nodes, actions)

    def select(self, nodes):
        priors, visits = softmax(self.logits[nodes]), self.visits[nodes]
        bonus = np.sqrt(priors) * np.sqrt(1 + visits.sum(axis=1, keepdims=True)) / (1 + visits)
        scores = self.values[nodes] + EXPLORATION * bonus
        return np.where(self.logits[nodes] > FORBIDDEN, scores, -np.inf).argmax(axis=1)

    def back_up(self, nodes, actions):
        self.visits[nodes, actions] += 1
        has_child = self.children[nodes, actions] != UNTRIED
        nodes, actions = nodes[has_child], actions[has_child]
        later = self.worth(self.children[nodes, actions])
        self.values[nodes, actions] = self.rewards[nodes, actions] + DISCOUNT * later

    def improved_policy(self, nodes):
        return softmax(self.logits[nodes] + SHARPNESS * self.values[nodes])

    def worth(self, nodes):
        """0 where the game has ended, since such a node has no moves."""
        return (self.improved_policy(nodes) * self.values[nodes]).sum(axis=1)


def softmax(logits):
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


class AlphaZero:
    trained_with = {"teacher": "its own fair tree search"}  # noqa: RUF012

    def __init__(self, policy, envs, rng, simulations=8, rate=0.003, updates=4, memory=2000):
        self.policy, self.envs, self.rng = policy.eval(), envs, rng
        self.simulations, self.rate, self.updates = simulations, rate, updates
        self.optimizer = torch.optim.Adam(policy.parameters(), rate)
        shape = (memory, envs.single_action_space.n)
        # Each state that was played, with the search's policy, and the value of each move tried.
        self.memory = {
            "states": StateBuffer(envs.states, memory),
            "policies": np.zeros(shape, np.float32),
            "values": np.zeros(shape, np.float32),
            "steps": 0,
        }

    def advance(self, share_done):
        self.play()
        self.optimizer.param_groups[0]["lr"] = self.rate * (1 - share_done)
        for _ in range(self.updates):
            policy_loss, value_loss = self.learn()
        figures = {"policy_loss": policy_loss.item(), "value_loss": value_loss.item()}
        return {"env_steps": self.envs.num_envs} | figures

    def play(self):
        states, memory = self.envs.states.determinize(self.rng), self.memory
        trees = Trees(self.policy, states, self.simulations)
        policies = trees.improved_policy(trees.roots)
        is_tried = trees.children[trees.roots] != UNTRIED
        values = np.where(is_tried, trees.values[trees.roots], np.nan)
        actions = (policies / self.rng.exponential(size=policies.shape)).argmax(axis=1)  # A draw.
        _, rewards, ended, _, _ = self.envs.step(actions)
        # The real game values a move that the search did not try, such as one that reveals a card.
        untried = np.flatnonzero(~is_tried[np.arange(len(states)), actions])
        if len(untried):
            after = Trees(self.policy, self.envs.states[untried], simulations=0)
            later = np.where(ended[untried], 0, after.worth(after.roots))
            values[untried, actions[untried]] = rewards[untried] + DISCOUNT * later
        rows = (memory["steps"] + np.arange(len(states))) % len(memory["states"])
        memory["states"][rows], memory["policies"][rows] = states, policies
        memory["values"][rows] = values
        memory["steps"] += len(states)

    def learn(self):
        memory = self.memory
        batch = self.rng.integers(
            min(memory["steps"], len(memory["states"])), size=self.envs.num_envs
        )
        rows, actions, logits, returns = self.policy(memory["states"][batch])
        policies = torch.tensor(memory["policies"][batch], device=logits.device)
        values = torch.tensor(memory["values"][batch[rows], actions], device=logits.device)
        by_row = torch.full_like(policies, FORBIDDEN)
        by_row[rows, actions] = logits
        policy_loss = torch.nn.functional.cross_entropy(by_row, policies)
        is_known = ~values.isnan()
        value_loss = (returns[is_known] - values[is_known]).square().mean()
        self.optimizer.zero_grad()
        (policy_loss + VALUE_WEIGHT * value_loss).backward()
        self.optimizer.step()
        return policy_loss, value_loss

    def state_dict(self):
        return {"optimizer": self.optimizer.state_dict(), "memory": self.memory}

    def load_state_dict(self, state):
        self.optimizer.load_state_dict(state["optimizer"])
        self.memory = state["memory"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="AlphaZero and PPO, with one network and budget.")
    parser.add_argument("--steps", type=int, default=10_240)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--deals", default="209000-209999")
    args = parser.parse_args()
    alike = {
        "game": GAME,
        "policy": "tokens",
        "steps": args.steps,
        "seeds": args.seeds,
        "envs": 64,
        "checks": 2,
    }
    sweeps = {
        "alphazero": train(TrainOptions(learner=AlphaZero, **alike)),
        "ppo": train(TrainOptions(**alike)),
    }
    print(evaluate(GAME, sweeps, args.deals))
    for name, sweep in sweeps.items():
        tables = (
            np.genfromtxt(it, delimiter=",", names=True) for it in sweep.glob("*/metrics.csv")
        )
        print(f"{name} took {np.mean([it['cpu_seconds'][-1] for it in tables]):.0f} CPU-s a seed.")
