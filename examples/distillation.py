"""A network that reads only the cards learns from a teacher, on positions that it reaches itself.

That is DAgger, with a replay memory. It trains no value. `pretrained-tokens` was made this way.

    solitaire-rl train --game castle_mount --policy piles \\
        --learner examples.distillation:Distillation --steps 250000
"""

import numpy as np
import torch

from solitaire_agents import load_agent
from solitaire_envs import StateBuffer, States

TEMPERATURE = 3.0  # Softened, the teacher's probabilities also say how bad its second choices are.
FIRST_OWN_SHARE, LAST_OWN_SHARE = 0.5, 0.95  # Of the moves, the share that the student makes.
NARROWEST_FOR_MUON, WEIGHT_DECAY, WARM_UP = 24, 0.02, 0.02
FORBIDDEN = -1e4


class Distillation:
    """`bfloat16` is quicker on a CPU that has instructions for it, and far slower on others."""

    trained_with = {"teacher": "the probabilities of a trained move network"}  # noqa: RUF012

    def __init__(
        self, policy, envs, rng, teacher="pretrained-v2", rate=0.003, memory=50_000, bfloat16=False
    ):
        self.policy, self.envs, self.rng = policy, envs, rng
        self.teacher, self.rate, self.bfloat16 = load_agent(teacher, envs.rules), rate, bfloat16
        self.optimizers = new_optimizers(policy)
        self.memory = {
            "states": StateBuffer(envs.states, memory),
            "targets": np.zeros((memory, envs.rules.actions), np.float16),
            "steps": 0,
        }

    def advance(self, share_done):
        """One update, on the present positions and as many remembered ones, and one move."""
        states, count = self.envs.states, self.envs.num_envs
        taught = self.teacher.probabilities(states) ** (1 / TEMPERATURE)
        taught /= np.maximum(taught.sum(axis=1, keepdims=True), 1e-9)
        earlier, taught_earlier = self.remember(states, taught)
        logits = self.logits(States.concatenate([states, earlier]))
        targets = logits.new_tensor(np.concatenate([taught, taught_earlier]))
        loss = torch.nn.functional.cross_entropy(logits, targets)
        self.learn(loss, self.rate * min(share_done / WARM_UP, 1 - share_done))

        own, best = logits[:count].argmax(1).cpu().numpy(), taught.argmax(axis=1)
        own_share = np.interp(share_done, [0, 1], [FIRST_OWN_SHARE, LAST_OWN_SHARE])
        self.envs.step(np.where(self.rng.random(count) < own_share, own, best))
        return {"env_steps": count, "loss": loss.item(), "agreement": np.mean(own == best)}

    def remember(self, states, targets):
        """Store these, and draw as many from all that are stored."""
        memory, size = self.memory, len(self.memory["states"])
        rows = (memory["steps"] + np.arange(len(states))) % size
        memory["states"][rows], memory["targets"][rows] = states, targets
        memory["steps"] += len(states)
        drawn = self.rng.integers(min(memory["steps"], size), size=len(states))
        return memory["states"][drawn], memory["targets"][drawn]

    def logits(self, states):
        """Of shape (states, actions)."""
        device = next(self.policy.parameters()).device
        with torch.autocast(device.type, torch.bfloat16, enabled=self.bfloat16):
            rows, actions, listed, _ = self.policy(states)
        logits = listed.new_full((len(states), states.rules.actions), FORBIDDEN)
        logits[rows, actions] = listed
        return logits

    def learn(self, loss, rate):
        self.policy.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.policy.parameters(), 1.0)
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()

    def state_dict(self):
        return {"optimizers": [it.state_dict() for it in self.optimizers], "memory": self.memory}

    def load_state_dict(self, state):
        for optimizer, saved in zip(self.optimizers, state["optimizers"], strict=True):
            optimizer.load_state_dict(saved)
        self.memory = state["memory"]


def new_optimizers(policy):
    """Muon, which needs torch 2.9, for the wide linear layers, and Adam for the rest."""
    linear = [layer.weight for layer in policy.modules() if isinstance(layer, torch.nn.Linear)]
    wide = [weight for weight in linear if min(weight.shape) >= NARROWEST_FOR_MUON]
    rest = [it for it in policy.parameters() if all(it is not weight for weight in wide)]
    adam = torch.optim.Adam(rest, betas=(0.9, 0.99), fused=True)
    if not wide:
        return [adam]
    return [adam, torch.optim.Muon(wide, weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw")]
