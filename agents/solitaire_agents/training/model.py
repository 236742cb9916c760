"""Setting up MaskablePPO, and getting its state in and out."""

from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO

from solitaire_agents.networks.layers import Floats
from solitaire_agents.runs import NETWORKS
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.policy import MovePolicy
from solitaire_agents.training.vec_env import SB3VecEnv
from solitaire_envs.errors import InputError

_RECENT_GAMES = 2000  # How many games the training win rate is taken over.
_OPTIMIZER = "optimizer"


def build_model(options: TrainOptions, steps_done: int) -> MaskablePPO:
    tuned: Any = options  # Settled, so none of its options is None.
    rules = options.rules()
    # Env i is seeded with seed + i, so nearby seeds would share their deals. These lie far apart,
    # and a resumed run gets new ones.
    rng = np.random.default_rng([options.seed, steps_done])
    env = SB3VecEnv(
        rules,
        options.envs,
        observation=NETWORKS[options.policy].observation,
        reward=options.reward,
        max_idle_moves=options.max_idle_moves,
    )
    reads_moves = options.policy == "moves"
    model = MaskablePPO(
        MovePolicy if reads_moves else "MlpPolicy",
        env,
        policy_kwargs={"rules": rules, "reward": options.reward} if reads_moves else None,
        n_steps=options.rollout_steps,
        batch_size=options.batch_size,
        n_epochs=options.epochs,
        gamma=tuned.gamma,
        gae_lambda=tuned.gae_lambda,
        ent_coef=tuned.entropy,
        vf_coef=tuned.value_weight,
        stats_window_size=_RECENT_GAMES,
        seed=int(rng.integers(2**32)),
        device=_checked_device(options.device),
    )
    env.seed(int(rng.integers(2**62)))
    model.num_timesteps = steps_done
    return model


def _checked_device(name: str) -> torch.device:
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"cannot train on the device {name!r}: {cause}") from None


def weights_of(model: MaskablePPO) -> dict[str, Floats]:
    return {name: _as_array(tensor) for name, tensor in model.policy.state_dict().items()}


def set_weights(model: MaskablePPO, weights: dict[str, Floats]) -> None:
    model.policy.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def state_of(model: MaskablePPO) -> dict[str, Floats]:
    """The weights, and the optimizer's memory under names such as optimizer/0/exp_avg."""
    state = weights_of(model)
    for parameter, memory in model.policy.optimizer.state_dict()["state"].items():
        for name, tensor in memory.items():
            state[f"{_OPTIMIZER}/{parameter}/{name}"] = _as_array(tensor)
    return state


def set_state(model: MaskablePPO, state: dict[str, Floats]) -> None:
    weights = {}
    memories: dict[int, dict[str, Any]] = {}
    for key, array in state.items():
        if key.startswith(_OPTIMIZER):
            _, parameter, name = key.split("/")
            memories.setdefault(int(parameter), {})[name] = torch.tensor(array)
        else:
            weights[key] = array
    set_weights(model, weights)
    optimizer = model.policy.optimizer
    optimizer.load_state_dict(optimizer.state_dict() | {"state": memories})


def _as_array(tensor: torch.Tensor) -> Floats:
    return tensor.detach().cpu().numpy().copy()
