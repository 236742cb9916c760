"""A network as the policy object that Stable-Baselines3 and its callbacks expect."""

from typing import Any

import numpy as np
import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule

from solitaire_agents.networks.network import Network, ObservationNetwork
from solitaire_agents.storage.runs import Arrays
from solitaire_envs.game.unpacking import states_from_cards

FORBIDDEN = -1e8  # A logit.
_ADAM_EPSILON = 1e-6
_OPTIMIZER = "optimizer/"


class NetworkPolicy(MaskableActorCriticPolicy):
    def __init__(
        self, *args: Any, network: Network, rng: np.random.Generator, **kwargs: Any
    ) -> None:
        self.network, self._rng = network, rng
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        self.module = self.network.prepare_training(self._rng)
        self.optimizer = new_optimizer(self.module, lr_schedule(1))

    @property
    def trained(self) -> list[torch.Tensor]:
        return [parameter for parameter in self.module.parameters() if parameter.requires_grad]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        """For `predict`. A network that reads afterstates is given "cards", and finds them."""
        network, observations = self.network, obs.cpu().numpy()
        if isinstance(network, ObservationNetwork):
            logits = network.read(observations)[0]
        else:
            states = states_from_cards(network.setup, observations)
            masks = states.masks()
            if action_masks is not None:
                masks &= np.asarray(action_masks, bool).reshape(masks.shape)
            live = np.flatnonzero(states.ends == "")
            rows, actions, listed, _ = network.forward(states[live], masks[live])
            logits = listed.new_full(
                masks.shape, FORBIDDEN / 2
            )  # Still above what the mask forbids.
            logits[live[rows], actions] = listed
        distribution = self.action_dist.proba_distribution(logits)
        distribution.apply_masking(action_masks)
        return distribution


def new_optimizer(module: torch.nn.Module, learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(module.parameters(), learning_rate, eps=_ADAM_EPSILON, fused=True)


def weights_of(module: torch.nn.Module) -> Arrays:
    return {name: _as_array(tensor) for name, tensor in module.state_dict().items()}


def state_of(module: torch.nn.Module, optimizer: torch.optim.Optimizer) -> Arrays:
    """The weights, and the optimizer's memory under names such as optimizer/0/exp_avg."""
    state = weights_of(module)
    for parameter, memory in optimizer.state_dict()["state"].items():
        state |= {f"{_OPTIMIZER}{parameter}/{name}": _as_array(it) for name, it in memory.items()}
    return state


def set_state(module: torch.nn.Module, optimizer: torch.optim.Optimizer, state: Arrays) -> None:
    """Any other entries whose names have a slash are passed over."""
    module.load_state_dict({key: torch.tensor(it) for key, it in state.items() if "/" not in key})
    memories: dict[int, dict[str, Any]] = {}
    for key in filter(lambda key: key.startswith(_OPTIMIZER), state):
        _, parameter, name = key.split("/")
        memories.setdefault(int(parameter), {})[name] = torch.tensor(state[key])
    optimizer.load_state_dict(optimizer.state_dict() | {"state": memories})


def _as_array(tensor: torch.Tensor) -> Any:
    return tensor.detach().cpu().numpy().copy()
