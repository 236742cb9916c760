"""A network that reads only the cards learns from a teacher, on positions that it reaches itself.

That is DAgger, with a replay memory. Judging every move of a position is costly, so an update
judges only those that the teacher or the student likes best.

    solitaire-rl train --game castle_mount --policy tokens --policy-options width=64 \\
        --learner examples.distillation:Distillation --envs 128 --steps 64000
"""

import numpy as np
import torch

from solitaire_agents import load_agent
from solitaire_envs import StateBuffer

TEMPERATURE = 4.0  # Softened, the teacher's probabilities also say how bad its second choices are.
TEACHERS_MOVES, STUDENTS_MOVES = 3, 3
FORBIDDEN = -1e9


class Distillation:
    trained_with = {"teacher": "the probabilities of a trained move network"}  # noqa: RUF012

    def __init__(
        self, policy, envs, rng, teacher="pretrained-v2", rate=0.004, updates=2, memory=50_000
    ):
        self.policy, self.envs, self.rng = policy.eval(), envs, rng
        self.teacher, self.rate, self.updates = load_agent(teacher, envs.rules), rate, updates
        self.optimizer = torch.optim.Adam(policy.parameters(), rate)
        shape = (memory, envs.single_action_space.n)
        self.memory = {
            "states": StateBuffer(envs.states, memory),
            "targets": np.zeros(shape, np.float32),
            "rivals": np.zeros(shape, bool),
            "steps": 0,
        }

    def advance(self, share_done):
        agreement = self.play(own_share=0.5 + 0.45 * share_done)
        self.optimizer.param_groups[0]["lr"] = self.rate * (1 - share_done)
        losses = [self.learn() for _ in range(self.updates)]
        return {"env_steps": self.envs.num_envs, "loss": np.mean(losses), "agreement": agreement}

    @torch.no_grad()
    def play(self, own_share):
        states, memory = self.envs.states, self.memory
        taught = self.teacher.probabilities(states) ** (1 / TEMPERATURE)
        own = self.logits(states).cpu().numpy()
        rivals = (best(taught, TEACHERS_MOVES) & (taught > 0)) | best(own, STUDENTS_MOVES)
        targets = taught * rivals
        rows = (memory["steps"] + np.arange(len(states))) % len(memory["states"])
        memory["states"][rows], memory["rivals"][rows] = states, rivals
        memory["targets"][rows] = targets / np.maximum(targets.sum(axis=1, keepdims=True), 1e-9)
        memory["steps"] += len(states)
        plays_own = self.rng.random(len(states)) < own_share
        self.envs.step(np.where(plays_own, own.argmax(axis=1), taught.argmax(axis=1)))
        return np.mean(own.argmax(axis=1) == taught.argmax(axis=1))

    def learn(self):
        memory = self.memory
        rows = self.rng.integers(
            min(memory["steps"], len(memory["states"])), size=self.envs.num_envs
        )
        logits = self.logits(memory["states"][rows], memory["rivals"][rows])
        targets = torch.tensor(memory["targets"][rows], device=logits.device)
        loss = torch.nn.functional.cross_entropy(logits, targets)
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()

    def logits(self, states, masks=None):
        """Of shape (states, actions)."""
        rows, actions, listed, _ = self.policy(states, masks)
        logits = listed.new_full((len(states), states.rules.actions), FORBIDDEN)
        logits[rows, actions] = listed
        return logits

    def state_dict(self):
        return {"optimizer": self.optimizer.state_dict(), "memory": self.memory}

    def load_state_dict(self, state):
        self.optimizer.load_state_dict(state["optimizer"])
        self.memory = state["memory"]


def best(scores, count):
    """Whether each entry is among the highest of its row."""
    is_best = np.zeros(scores.shape, bool)
    np.put_along_axis(is_best, np.argpartition(-scores, count)[:, :count], True, axis=1)
    return is_best
