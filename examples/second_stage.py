"""Give a trained move network a second stage, and train that alone. `pretrained-v4` was made so.

The algorithm is that of close_games.py. What is left to learn is faint against the noise in the
returns, so it makes many small updates, with an optimizer that undoes the gradients' correlations.

    solitaire-rl train --game castle_mount --init pretrained-v3 --policy-options sweeps=3 \\
        --learner examples.second_stage:SecondStage --steps 8192 --checks 1
"""

import torch
from examples.close_games import ROLLOUT, CloseGames

MOMENTUM, MEMORY, TINY = 0.95, 0.99, 1e-8
STEPS_BETWEEN_TURNS, LONGEST_TURNED = 40, 256


class SecondStage(CloseGames):
    dull, spared = 0.6, 0.06  # Most is to be gained early in a game, so it drops more of them.

    def __init__(self, policy, envs, rng, rate=0.002, batch=512, **options):
        super().__init__(policy, envs, rng, rate, **options)
        for name, weights in policy.module.named_parameters():
            weights.requires_grad_(name.startswith("sweeps."))
        self.optimizer = Soap([it for it in policy.parameters() if it.requires_grad], rate)
        self.minibatches = max(ROLLOUT * envs.num_envs // batch, 1)


class Soap(torch.optim.Optimizer):
    """Adam, with each matrix turned to the principal axes of its gradients (Vyas et al., 2024)."""

    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for weights in self.param_groups[0]["params"]:
            gradient, state = weights.grad, self.state[weights]
            if not state:
                zeros = torch.zeros_like(weights)
                state.update(steps=0, mean=zeros, square=zeros.clone())
            state["steps"] += 1
            state["mean"].lerp_(gradient, 1 - MOMENTUM)
            is_turned = weights.dim() == 2 and max(weights.shape) <= LONGEST_TURNED
            mean = state["mean"]
            if is_turned:
                left, right = axes(state, "left", gradient), axes(state, "right", gradient.T)
                gradient, mean = left.T @ gradient @ right, left.T @ mean @ right
            state["square"].lerp_(gradient.square(), 1 - MEMORY)
            change = mean / ((state["square"] / (1 - MEMORY ** state["steps"])).sqrt() + TINY)
            weights -= self.param_groups[0]["lr"] * (
                left @ change @ right.T if is_turned else change
            )


def axes(state, side, gradient):
    """The principal axes of the gradient's columns. They are found afresh only now and then."""
    spread = state.setdefault(f"{side} spread", gradient.new_zeros(len(gradient), len(gradient)))
    spread.addmm_(gradient, gradient.T, beta=MEMORY)
    if state["steps"] <= STEPS_BETWEEN_TURNS or state["steps"] % STEPS_BETWEEN_TURNS == 0:
        state[side] = torch.linalg.eigh(spread.double()).eigenvectors.float().contiguous()
    return state[side]
