"""PPO in TorchRL. Needs `pip install torchrl`."""

import argparse

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import ActionMask, GymWrapper, TransformedEnv
from torchrl.modules import MLP, MaskedCategorical, ProbabilisticActor, ValueOperator
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from solitaire_envs import MaskInObservation

BATCH, EPOCHS, HIDDEN = 512, 4, [128]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--steps", type=int, default=10_000)
steps = parser.parse_args().steps

solitaire = MaskInObservation(gym.make("solitaire_envs:MountOlympus-v0"), "torchrl")
env = TransformedEnv(GymWrapper(solitaire, categorical_action_encoding=True), ActionMask())
env.set_seed(0)
torch.manual_seed(0)

inputs, actions = solitaire.observation_space["observation"].shape[0], int(solitaire.action_space.n)
actor = ProbabilisticActor(
    TensorDictModule(MLP(inputs, actions, num_cells=HIDDEN), ["observation"], ["logits"]),
    in_keys={"logits": "logits", "mask": "action_mask"},
    distribution_class=MaskedCategorical,
    return_log_prob=True,
)
critic = ValueOperator(MLP(inputs, 1, num_cells=HIDDEN))
add_advantages = GAE(gamma=0.99, lmbda=0.9, value_network=critic, average_gae=True)
objective = ClipPPOLoss(actor, critic)
optimizer = torch.optim.Adam(objective.parameters(), 1e-3)

for done in range(BATCH, steps + BATCH, BATCH):
    with torch.no_grad():
        batch = add_advantages(env.rollout(BATCH, actor, break_when_any_done=False))
    for _ in range(EPOCHS):
        losses = objective(batch)
        optimizer.zero_grad()
        (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
        optimizer.step()
    print(f"{done} steps: {batch['next', 'reward'].mean():.5f} reward a step")
