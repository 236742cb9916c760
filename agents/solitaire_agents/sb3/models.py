"""A model of Stable-Baselines3, to play. Its .zip is a pickle, so opening one can run code."""

import functools
import hashlib
import io
import pickle
from typing import Any

import gymnasium as gym
import numpy as np

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.actor_critic import ActorCritic, torch_threads
from solitaire_agents.networks.network import Floats
from solitaire_agents.networks.spec import find_network_spec
from solitaire_agents.sb3.policy import SB3Policy
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.workers.identity import digest_of_value
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs import Rules, States, unpack_cards
from solitaire_envs.adapters.wrapper import LAYOUTS, Layout
from solitaire_envs.engine.observations import COPY_BLOCK, OBSERVATIONS, PILE_BLOCK
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup, observation_space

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
_ADVICE = "wrap it in an agent of your own, with act(turn), and give that as module:name"


class SavedModel:
    """A model's .zip, with any `statistics` that `VecNormalize.save` wrote."""

    def __init__(self, name: str, archive: bytes, statistics: bytes = b"") -> None:
        self.name, self._archive, self._statistics = name, archive, statistics
        self.identity = hashlib.sha256(archive + statistics).hexdigest()

    @classmethod
    def of(cls, name: str, model: Any) -> "SavedModel":
        """A model in memory, as it now stands."""
        model.save(archive := io.BytesIO())
        normalizer = model.get_vec_normalize_env()
        saved = cls(name, archive.getvalue(), pickle.dumps(normalizer) if normalizer else b"")
        # An archive holds the time of day too.
        saved.identity = digest_of_value(
            [model.policy.state_dict(), getattr(normalizer, "obs_rms", None)]
        )
        if isinstance(model.policy, SB3Policy):
            saved.policy.network.first_weights = model.policy.network.first_weights
        return saved

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("_saved", "_normalizer")
        }

    @property
    def env_steps(self) -> int:
        """A lower bound: `learn` starts its count again, and `set_parameters` leaves it alone."""
        return int(self._saved[0]["num_timesteps"])

    @property
    def policy(self) -> Any:
        """An `ActorCritic`, if it is one of our networks, or else the library's own."""
        return self._saved[1]

    @property
    def has_probabilities(self) -> bool:
        return isinstance(self.policy, (ActorCritic, *_WITH_PROBABILITIES))

    @functools.cached_property
    def _saved(self) -> tuple[dict[str, Any], Any]:
        # `Algorithm.load` would need to know the algorithm, and would reseed NumPy and torch.
        try:
            if earlier := upgrade.callback_model(self._archive):
                return {"num_timesteps": earlier.pop("env_steps")}, _network_from(**earlier)
            saved: Any = load_from_zip_file(io.BytesIO(self._archive), device="cpu")
            data, weights, _ = saved
            policy_class = data["policy_class"]
            is_known = issubclass(policy_class, (*_WITH_PROBABILITIES, DQNPolicy, QRDQNPolicy))
            if is_known and not issubclass(policy_class, RecurrentActorCriticPolicy):
                spaces = data["observation_space"], data["action_space"]
                with fork_rng():
                    policy = policy_class(*spaces, lambda _: 0.0, **data["policy_kwargs"])
                policy.load_state_dict(weights["policy"])
                policy.set_training_mode(False)
                return data, policy
        except Exception as error:  # Unpickling can raise anything.
            raise InputError(f"{self.name} cannot be read as an SB3 model: {error!r}") from error
        raise InputError(
            f"{self.name} holds a {policy_class.__name__}, which we cannot play: {_ADVICE}"
        )

    @functools.cached_property
    def _normalizer(self) -> Any:
        try:
            return pickle.loads(self._statistics) if self._statistics else None
        except Exception as error:  # Unpickling can raise anything.
            raise InputError(f"the statistics of {self.name} cannot be read: {error!r}") from error

    def our_network(self) -> ActorCritic | None:
        """The `ActorCritic` that it holds, if any, unless that saw normalized observations."""
        if not isinstance(self.policy, SB3Policy):
            return self.policy if isinstance(self.policy, ActorCritic) else None
        network = self.policy.network
        if getattr(self._normalizer, "norm_obs", False):
            return None
        self.inputs_for(network.setup.rules)
        return network

    def inputs_for(self, rules: Rules) -> tuple[str, Layout | None]:
        """The observation that it reads, and how that holds the mask, if it does.

        Some wrappers change what a model sees, and not its spaces. Its last inputs show it.
        """
        data, normalizer = self._saved[0], self._normalizer
        observation, layout = _observation_for(self.name, data, rules)
        last_obs, last_raw_obs = data.get("_last_obs"), data.get("_last_original_obs")
        if layout is not None:
            last_obs, last_raw_obs = (
                last and last[layout.observation_key] for last in (last_obs, last_raw_obs)
            )
        if last_obs is None:  # It has never played.
            return observation, layout
        # An off-policy model keeps a raw observation with or without VecNormalize.
        if not _is_env_observation(
            last_obs if last_raw_obs is None else last_raw_obs, observation, rules
        ):
            raise InputError(f"{self.name} was trained on changed observations: {_ADVICE}")
        is_normalized = not _is_env_observation(last_obs, observation, rules)
        if is_normalized and normalizer is None:
            raise InputError(
                f"{self.name} was trained under VecNormalize: save that with "
                f'envs.save("stats.pkl"), and name the agent {self.name}+stats.pkl'
            )
        if normalizer is not None and not (
            isinstance(normalizer, VecNormalize)
            and normalizer.norm_obs == is_normalized
            and normalizer.observation_space == data["observation_space"]
        ):
            raise InputError(f"these statistics are not of a VecNormalize that {self.name} had")
        return observation, layout

    def logits(self, states: States, layout: Layout | None) -> Floats:
        """Each action's logit, or its value for a DQN. They are -inf where the mask forbids."""
        policy, masks = self.policy, states.masks()
        inputs: Any = states.observe()
        if layout is not None:
            inputs = layout.join(inputs, masks)
        if self._normalizer is not None:
            inputs = self._normalizer.normalize_obs(inputs)
        with torch.no_grad(), torch_threads(1):
            scores = _scores(policy, policy.obs_to_tensor(inputs)[0], masks).numpy()
        return np.where(masks, scores, -np.inf)


def _network_from(policy: Any, options: dict[str, Any], setup: Setup, weights: Any) -> ActorCritic:
    spec = find_network_spec(policy, options, setup.rules)
    env = Setup(setup.rules, observation=spec.env_observation, reward=setup.reward)
    network = ActorCritic.with_weights(env, spec, weights)
    network.origin = Lineage(is_untrained=False, is_whole=False)
    return network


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
        f"that changes the observation, {_ADVICE}"
    )


def _is_env_observation(observations: Any, observation: str, rules: Rules) -> bool:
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
