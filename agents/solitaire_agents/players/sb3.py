"""A model that Stable-Baselines3 saved. Such a .zip is a pickle, so opening it can run code."""

import functools
import hashlib
import io
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.modules import torch_threads
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.built_in import pick
from solitaire_agents.storage.results import Profile
from solitaire_envs import Rules, States, unpack_cards
from solitaire_envs.adapters.wrapper import LAYOUTS, Layout
from solitaire_envs.engine.observations import COPY_BLOCK, OBSERVATIONS, PILE_BLOCK
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import observation_space

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy
    from sb3_contrib.qrdqn.policies import QRDQNPolicy
    from stable_baselines3.common.policies import ActorCriticPolicy
    from stable_baselines3.common.save_util import load_from_zip_file
    from stable_baselines3.common.vec_env import VecNormalize
    from stable_baselines3.dqn.policies import DQNPolicy

_WITH_PROBABILITIES = (ActorCriticPolicy, MaskableActorCriticPolicy)
_THE_WAY = "wrap it in an agent of your own, with act(turn), and give that as module:name"


class Sb3Agent(Agent):
    """Plays the policy's best action of those that the mask allows, or draws one."""

    def __init__(
        self, name: str, model: str, statistics: str | None, samples: bool, rules: Rules
    ) -> None:
        """`statistics` is the file that `VecNormalize.save` wrote, if there is one."""
        self._model, self._samples = model, samples
        self._archive = Path(model).read_bytes()
        self._statistics = b"" if statistics is None else Path(statistics).read_bytes()
        data, policy = self._saved
        if samples and not isinstance(policy, _WITH_PROBABILITIES):
            raise InputError(f"{model} holds action values and no probabilities: drop +sample")
        self.observation, self._layout = _observation_for(model, data, rules)
        self._check_inputs(data, statistics, rules)
        facts = {
            "env_steps": data.get("num_timesteps"),
            "observation": self.observation,
            "policy": type(policy).__name__,
            "samples_moves": samples,
        }
        identity = hashlib.sha256(self._archive + self._statistics + b"+" * samples).hexdigest()
        super().__init__(Profile(name, identity, trained_with=facts))

    @functools.cached_property
    def _saved(self) -> tuple[dict[str, Any], Any]:
        # `Algorithm.load` would need to know the algorithm, and would reseed NumPy and torch.
        try:
            saved: Any = load_from_zip_file(io.BytesIO(self._archive), device="cpu")
            data, weights, _ = saved
            kind = data["policy_class"]
            is_known = issubclass(kind, (*_WITH_PROBABILITIES, DQNPolicy, QRDQNPolicy))
            if is_known and not issubclass(kind, RecurrentActorCriticPolicy):
                spaces = data["observation_space"], data["action_space"]
                with torch.random.fork_rng(devices=[]):
                    policy = kind(*spaces, lambda _: 0.0, **data["policy_kwargs"])
                policy.load_state_dict(weights["policy"])
                policy.set_training_mode(False)
                return data, policy
        except Exception as error:  # Unpickling can raise anything.
            raise InputError(f"{self._model} cannot be read as an SB3 model: {error!r}") from error
        raise InputError(f"{self._model} holds a {kind.__name__}, which we cannot play: {_THE_WAY}")

    @functools.cached_property
    def _normalizer(self) -> Any:
        try:
            return pickle.loads(self._statistics) if self._statistics else None
        except Exception as error:  # Unpickling can raise anything.
            raise InputError(
                f"the statistics of {self._model} cannot be read: {error!r}"
            ) from error

    def _check_inputs(self, data: dict[str, Any], statistics: str | None, rules: Rules) -> None:
        """Some wrappers change what a model sees, and not its spaces. Its last inputs show it."""
        seen, raw = (self._bare(data.get(key)) for key in ("_last_obs", "_last_original_obs"))
        if statistics is not None:
            normalizer = self._normalizer
            if not isinstance(normalizer, VecNormalize) or raw is None:
                raise InputError(f"{statistics} is not the VecNormalize that {self._model} had")
            if normalizer.observation_space != data["observation_space"]:
                raise InputError(f"{statistics} was saved for another observation than the model's")
        elif raw is not None and not np.array_equal(seen, raw):
            raise InputError(
                f"{self._model} was trained under VecNormalize: save that with "
                f'envs.save("stats.pkl"), and name the agent {self._model}+stats.pkl'
            )
        shown = seen if raw is None else raw
        if shown is not None and not _could_be_shown(shown, self.observation, rules):
            raise InputError(f"{self._model} was trained on changed observations: {_THE_WAY}")

    def _bare(self, observations: Any) -> Any:
        has_mask = self._layout is not None and observations is not None
        return observations[self._layout.observation_key] if has_mask else observations  # type: ignore[union-attr]

    def choose(self, states: States, rngs: Sequence[np.random.Generator]) -> Any:
        policy, masks = self._saved[1], states.masks()
        inputs: Any = states.observe()
        if self._layout is not None:
            inputs = self._layout.join(inputs, masks)
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        with torch.no_grad(), torch_threads(1):
            scores = _scores(policy, policy.obs_to_tensor(inputs)[0], masks).numpy()
        return pick(np.where(masks, scores, -np.inf), rngs if self._samples else None)


def _scores(policy: Any, inputs: Any, masks: Any) -> Any:
    if isinstance(policy, DQNPolicy):
        return policy.q_net(inputs)
    if isinstance(policy, QRDQNPolicy):
        return policy.quantile_net(inputs).mean(dim=1)
    if isinstance(policy, MaskableActorCriticPolicy):
        return policy.get_distribution(inputs, masks).distribution.logits  # type: ignore[union-attr]
    return policy.get_distribution(inputs).distribution.logits


def _observation_for(model: str, data: dict[str, Any], rules: Rules) -> tuple[str, Layout | None]:
    actions = gym.spaces.Discrete(rules.actions)
    for observation in OBSERVATIONS if data["action_space"] == actions else ():
        bare = observation_space(rules, observation)
        for layout in (None, *LAYOUTS.values()):
            if data["observation_space"] == (layout.space(bare, actions) if layout else bare):
                return observation, layout
    raise InputError(
        f"{model} does not fit {rules.title}. If it was trained on this game, through a wrapper "
        f"that changes the observation, {_THE_WAY}"
    )


def _could_be_shown(observations: Any, observation: str, rules: Rules) -> bool:
    """Whether these are in their space, and account for every card."""
    space = observation_space(rules, observation)
    if not ((space.low <= observations) & (observations <= space.high)).all():
        return False
    if observation == "tokens":
        return bool((observations[..., :2] == np.repeat(rules.faces, rules.decks, axis=0)).all())
    if observation == "cards":
        parts = unpack_cards(rules, observations)
        return bool((np.count_nonzero(parts["piles"], axis=-1) == parts["heights"]).all())
    copies = observations[:, rules.piles * PILE_BLOCK :][:, : rules.cards * COPY_BLOCK]
    is_up, in_stock, pile, *_ = copies.reshape(-1, COPY_BLOCK).T
    is_a_pile = np.isin(pile, (np.arange(1, rules.piles + 1) / rules.piles).astype(np.float32))
    return bool((is_up + in_stock + is_a_pile == 1).all() and (copies[:, -1] % 1 == 0).all())
