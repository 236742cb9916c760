"""A model that Stable-Baselines3 saved. Such a .zip is a pickle, so opening it can run code."""

import functools
import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.extras import needs_extra
from solitaire_agents.players.player import Entrant, Player, Profile
from solitaire_envs import Rules
from solitaire_envs.adapters.env import SolitaireEnv
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.errors import InputError

with needs_extra("train"):
    import torch
    from stable_baselines3.common.save_util import load_from_zip_file


class Sb3Agent:
    """Plays the policy's best action of those that the mask allows."""

    def __init__(self, name: str, archive: bytes, rules: Rules) -> None:
        # `Algorithm.load` would need to know the algorithm, and would reseed NumPy and torch.
        try:
            saved: Any = load_from_zip_file(io.BytesIO(archive), device="cpu")
            data, weights, _ = saved
            spaces = data["observation_space"], data["action_space"]
            with torch.random.fork_rng(devices=[]):
                self._policy = data["policy_class"](*spaces, lambda _: 0.0, **data["policy_kwargs"])
            self._policy.load_state_dict(weights["policy"])
        except Exception as error:  # Unpickling can raise anything.
            raise InputError(f"{name} cannot be read as an SB3 model: {error!r}") from error
        self._policy.set_training_mode(False)
        self.observation = _observation_for(name, spaces, rules)
        self.trained_with = {
            "env_steps": data.get("num_timesteps"),
            "observation": self.observation,
            "policy": data["policy_class"].__name__,
            "samples_moves": False,
        }

    def act_batch(self, observations: NDArray[Any], masks: NDArray[np.bool_]) -> NDArray[np.intp]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # Sums then round alike, and workers do not fight for cores.
        try:
            with torch.no_grad():
                scores = self._scores(torch.as_tensor(observations)).numpy()
        finally:
            torch.set_num_threads(threads)
        return np.asarray(np.where(masks, scores, -np.inf).argmax(axis=1))

    def _scores(self, observations: torch.Tensor) -> Any:
        if hasattr(self._policy, "q_net"):
            return self._policy.q_net(observations)
        return self._policy.get_distribution(observations).distribution.logits


def sb3_entrant(name: str, rules: Rules) -> Entrant:
    archive = Path(name).read_bytes()
    build = functools.partial(_player, name, archive, rules)
    identity = hashlib.sha256(archive).hexdigest()
    return Entrant(Profile(name, identity, trained_with=build().agent.trained_with), build)


def _player(name: str, archive: bytes, rules: Rules) -> Player:
    return Player(Sb3Agent(name, archive, rules))


def _observation_for(name: str, spaces: tuple[Any, Any], rules: Rules) -> str:
    for observation in OBSERVATIONS:
        env = SolitaireEnv(rules, observation=observation)
        if spaces == (env.observation_space, env.action_space):
            return observation
    raise InputError(
        f"{name} does not fit {rules.title}: it was trained on another game, or through a wrapper "
        "that changes the observation"
    )
