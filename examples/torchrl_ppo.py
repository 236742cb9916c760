"""PPO in TorchRL, with our network. Needs `pip install torchrl`."""

import argparse

import gymnasium as gym
import torch
from tensordict.nn import TensorDictModule
from torchrl.envs import ExplorationType, GymWrapper
from torchrl.modules import ProbabilisticActor
from torchrl.objectives import ClipPPOLoss
from torchrl.objectives.value import GAE

from solitaire_agents import ActorCritic, evaluate
from solitaire_envs import MaskInObservation

ENV = "solitaire_envs:MountOlympus-v0"
NUM_ENVS, HORIZON, MINIBATCH, CHECKS, LEARNING_RATE = 256, 16, 512, 5, 3e-3
SEEN = ["observation", "action_mask"]


class AnyBatch(torch.nn.Module):
    """Our network takes one batch dimension, and TorchRL may give several."""

    def __init__(self, network):
        super().__init__()
        self.network = network

    def forward(self, observations, masks):
        logits, values = self.network(observations.flatten(0, -2), masks.flatten(0, -2))
        return logits.view(masks.shape), values.view(*masks.shape[:-1], 1)


def main(steps):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The network is too small to gain from more.
    options = {"observation": "cards", "reward": "shaped", "max_idle_moves": 12}
    # TorchRL resets the finished games itself.
    envs = gym.make_vec(ENV, NUM_ENVS, autoreset_mode="Disabled", **options)
    env = GymWrapper(MaskInObservation(envs, "torchrl"), categorical_action_encoding=True)
    env.set_seed(0)

    network = ActorCritic(envs)
    actor = ProbabilisticActor(
        TensorDictModule(AnyBatch(network), SEEN, ["logits", "_"]),
        in_keys=["logits"],
        distribution_class=torch.distributions.Categorical,
        default_interaction_type=ExplorationType.RANDOM,
        return_log_prob=True,
    )
    critic = TensorDictModule(AnyBatch(network), SEEN, ["_", "state_value"])
    # The network lists its moves in compiled code, which torch.vmap cannot trace.
    add_advantages = GAE(gamma=1.0, lmbda=0.5, value_network=critic, deactivate_vmap=True)
    weights = {"critic_coeff": 100.0, "entropy_coeff": 0.002, "loss_critic_type": "l2"}
    objective = ClipPPOLoss(actor, critic, normalize_advantage=True, functional=False, **weights)
    optimizer = torch.optim.Adam(network.parameters(), LEARNING_RATE)

    state, batch_size = env.reset(), NUM_ENVS * HORIZON
    rounds = max(steps // batch_size, CHECKS)
    for done in range(rounds):
        if done % (rounds // CHECKS) == 0:
            score = evaluate(ENV, {"ppo": network}, "validation:200", progress=False)["ppo"]
            print(f"{done * batch_size} steps: {score.win_rate:.1%} won")
        with torch.no_grad():
            played = []
            for _ in range(HORIZON):
                step, state = env.step_and_maybe_reset(actor(state))
                played.append(step)
            batch = add_advantages(torch.stack(played, 1)).flatten()
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * (1 - done / rounds)
        for rows in torch.randperm(batch_size).split(MINIBATCH):
            losses = objective(batch[rows])
            optimizer.zero_grad()
            (losses["loss_objective"] + losses["loss_critic"] + losses["loss_entropy"]).backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 0.5)
            optimizer.step()
    print(evaluate(ENV, {"ppo": network, "heuristic": "heuristic"}, "209000-209999"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=400_000)
    main(parser.parse_args().steps)
