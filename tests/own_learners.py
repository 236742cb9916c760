"""Learners as users would write them, in a module that other processes can import."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from solitaire_envs import StateBuffer, sample_actions

SMALL = {"game": "castle_mount_tiny", "steps": 96, "envs": 8, "validation_deals": 4, "checks": 3}


class Replaying:
    """It uses all that a run must restore: envs, starts, an optimizer, a buffer and any draws."""

    def __init__(self, policy, envs, rng, rate=0.01):
        self.policy, self.envs, self.rng = policy, envs, rng
        self.optimizer = torch.optim.Adam(policy.parameters(), rate)
        self.memory, self.kept = StateBuffer(envs.states, 1000), 0

    def advance(self, share_done):
        if self.kept == 0:
            self.envs.set_starts([self.envs.states[:2], 7], [1, 2, 3])
        self.envs.reset(options={"reset_mask": self.rng.random(self.envs.num_envs) < 0.3})
        self.memory[self.kept + np.arange(self.envs.num_envs)] = self.envs.states
        self.kept += self.envs.num_envs
        returns = self.policy(self.memory[self.rng.integers(self.kept, size=8)]).returns
        loss = (returns - torch.rand(()) - share_done).square().mean()
        loss.backward()
        if self.kept % (3 * self.envs.num_envs) == 0:  # So a checkpoint falls between updates.
            self.optimizer.step()
            self.optimizer.zero_grad()
        masks = self.envs.action_masks()
        drawn = self.envs.action_space.sample(tuple(masks.view(np.int8)))
        self.envs.step(np.maximum(drawn, sample_actions(masks, self.rng.spawn(1)[0])))
        return {"env_steps": self.envs.num_envs, "loss": loss, "kept": self.kept}

    def state_dict(self):
        return {"optimizer": self.optimizer.state_dict(), "memory": (self.memory, self.kept)}

    def load_state_dict(self, state):
        self.optimizer.load_state_dict(state["optimizer"])
        self.memory, self.kept = state["memory"]


class Troubled(Replaying):
    """Halfway through, the last process or the "first" does what a file named "trouble" says."""

    def advance(self, share_done):
        group = torch.distributed
        is_chosen = not group.is_initialized() or (group.get_rank() == 0) == Path("first").exists()
        if share_done == 0.5 and is_chosen and Path("trouble").exists():
            match Path("trouble").read_text():
                case "raise":
                    self.envs.step([-1])
                case "die":
                    os.kill(os.getpid(), signal.SIGKILL)
                case "hang":
                    Path(f"waiting-{os.getpid()}").touch()
                    time.sleep(600)
                case "grow":
                    self.extra = torch.nn.Linear(1, 1)
                case "sigterm":
                    signal.raise_signal(signal.SIGTERM)
                case "ctrl-c" | "ctrl-c twice" as presses:
                    for _ in presses.split():
                        signal.raise_signal(signal.SIGINT)
        return super().advance(share_done)


class Reporting(Replaying):
    def __init__(self, policy, envs, rng, **report):
        super().__init__(policy, envs, rng)
        self.report = report

    def advance(self, share_done):
        return self.report


class Hoarding(Replaying):
    def state_dict(self):
        return {"parts": [1, self.policy(self.envs.states)]}


class Forgetful:
    def advance(self, share_done):
        return {"env_steps": 1}


class Noting(BaseCallback):
    def __init__(self, seed):
        super().__init__()
        self.seed = seed

    def _on_step(self):
        return True

    def _on_training_end(self):
        with Path(self.logger.dir, "noted").open("a") as file:
            file.write(f"seed {self.seed}, {self.num_timesteps} steps")


class Averaging(Replaying):
    """A round adds 1 to some weights in the first process, 2 in the second, and so on."""

    def __init__(self, policy, envs, rng):
        super().__init__(policy, envs, rng)
        self.others = {"critics": [torch.nn.Linear(1, 1)]}
        self.others["critics"][0].bias.data.zero_()

    def advance(self, share_done):
        rank = torch.distributed.get_rank() if torch.distributed.is_initialized() else 0
        Path(f"deals-{rank}").write_text(str(self.envs.states.keys()))
        own = self.others["critics"][0].bias
        Path(f"own-{rank}").write_text(str(own.item()))
        report = {"env_steps": 1, "own": own.item()}
        for tensor in (self.policy.module.heads.bias, own, *self.policy.buffers()):
            tensor.data += rank + 1
        return report


class Converging(Replaying):
    def advance(self, share_done):
        return super().advance(share_done) | {"stop": self.kept == 24}


class Idle(Replaying):
    def advance(self, share_done):
        time.sleep(0.02)
        return {"env_steps": 1}
