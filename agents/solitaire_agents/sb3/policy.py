"""`SB3Policy`: an `ActorCritic` as the policy of sb3-contrib's MaskablePPO.

A saved model names this module and rollouts.py, so their classes must stay where they are.

For a network that reads afterstates, PPO differs from the usual in four ways:

- There is no separate critic. V(s) is the sum over a of pi(a|s) * Q(s, a).
- The value loss fits Q(s, a) of the action taken, and not V(s), to its lambda-return.
- A move below `MIN_PROB` is never sampled, so an update need not score it again.
- With `rollout_finalists=k`, rollouts sample among the top k moves of `moves`' quick first stage.
"""

import dataclasses
import json
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from solitaire_agents.extras import needs_extra
from solitaire_agents.networks.actor_critic import (
    PRUNED_LOG_PROB,
    ActorCritic,
    log_softmax_by_row,
    setup_of_envs,
    sum_by_row,
)
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.networks.rebuilding import check_same_moves
from solitaire_agents.networks.sampling import NO_MOVE, sample_moves
from solitaire_agents.networks.spec import NETWORKS, find_network_spec
from solitaire_agents.sb3.settings import PPOSettings
from solitaire_agents.storage.lineage import read_lineage
from solitaire_agents.storage.weights import digest_of
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.game.setup import Setup, observation_space

with needs_extra("train"):
    import torch
    from sb3_contrib.common.maskable.distributions import MaskableDistribution
    from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
    from stable_baselines3.common.type_aliases import Schedule
    from torch import Tensor

    from solitaire_agents.sb3.optimizers import OPTIMIZERS, new_optimizer
    from solitaire_agents.sb3.rollouts import Rollouts, StepExtras
    from solitaire_agents.sb3.stepwise import collecting_model

_VERSION = 2  # Of the description of a network that a saved model holds.
MIN_PROB = 0.002  # Below 1 / MAX_ACTIONS, so that some move always passes.
_TUNED_ENVS = 256
_MIN_SHARE_OF_RATE = 0.02
_MAX_UNFILLED_SHARE = 0.25  # Of a rollout's last minibatch.
# Those of SB3's keywords for a policy that say nothing of its layers.
_KEYWORDS = (
    *("observation_space", "action_space", "lr_schedule"),
    *("optimizer_class", "optimizer_kwargs"),
)


@dataclasses.dataclass(frozen=True)
class FallingRate:
    """A linear learning-rate schedule. It stops short of 0, so that even one rollout teaches."""

    first: float

    def __call__(self, progress_remaining: float) -> float:
        return self.first * max(progress_remaining, _MIN_SHARE_OF_RATE)


class InitWeights(dict[str, Any]):
    """Arrays by name. Unlike a plain dict of them it can be compared, as SB3's `load` does."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, dict) and digest_of(self) == digest_of(other)


class SB3Policy(MaskableActorCriticPolicy):
    """Use it as `MaskablePPO(SB3Policy, envs, **SB3Policy.settings(envs))`."""

    network: ActorCritic

    @staticmethod
    def settings(envs: Any, **network_keywords: Any) -> dict[str, Any]:
        """MaskablePPO's keywords, tuned for the network that `ActorCritic` makes of the same."""
        with fork_rng():
            network = ActorCritic(envs, **network_keywords)
        is_trained = not network.origin.is_untrained
        tuned = PPOSettings.tuned_for(network.spec, network.setup.rules, is_trained)
        # A rollout is as large with any number of envs.
        num_envs = getattr(envs, "num_envs", 1)
        n_steps = max(round(tuned.rollout_steps * _TUNED_ENVS / num_envs), 2)
        batch_size = _minibatch_size(num_envs * n_steps, tuned.batch_size)
        tuned = dataclasses.replace(tuned, rollout_steps=n_steps, batch_size=batch_size)
        settings = ppo_keywords(network, tuned)
        if network_keywords.get("init") is not None:
            settings["policy_kwargs"]["network"]["weights"] = InitWeights(network.weights())
        return settings

    def __init__(
        self,
        *args: Any,
        network: Mapping[str, Any] | None = None,
        rollout_finalists: int = 0,
        **kwargs: Any,
    ) -> None:
        if network is None:
            raise InputError("give MaskablePPO **SB3Policy.settings(envs), which name the network")
        # A stored model of version 1 may hold such keywords, which then had no effect.
        if network["version"] > 1 and (unused := sorted(kwargs.keys() - _KEYWORDS)):
            raise InputError(
                f"SB3Policy has layers of its own, and cannot follow {unused[0]}: give the "
                "network's options, or policy= a class of your own, to SB3Policy.settings"
            )
        self._description, self._rollout_finalists = network, rollout_finalists
        self._last_batch: tuple[Any, Any] | None = None
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Schedule) -> None:
        description = self._description
        if description["version"] > _VERSION:
            raise InputError("a newer solitaire-rl saved this model: upgrade to open it")
        rules = Rules(**description["rules"])
        spec = find_network_spec(description["policy"], description["options"], rules)
        if self.observation_space != observation_space(rules, spec.env_observation):
            raise InputError(
                f"these settings are for an env of {rules.title} with "
                f'observation="{spec.env_observation}": give SB3Policy.settings the envs that '
                "the model gets, with no change to what they show"
            )
        network = ActorCritic(
            Setup(rules, observation=spec.env_observation, **description["env"]), spec
        )
        if "weights" in description:
            network.load_weights(description["weights"])
            network.first_weights = network.weights_digest()
        network.origin = read_lineage(description["origin"])
        self.adopt(network, lr_schedule(1))

    def adopt(self, network: ActorCritic, learning_rate: float) -> None:
        """Train this network, which must be like the one that was described."""
        self.network = network
        self.optimizer = new_optimizer(
            network, self.optimizer_class, self.optimizer_kwargs, learning_rate
        )
        if any(map(_drops_out, network.modules())):
            warnings.warn("PPO trains in eval mode, so the policy's dropout is off", stacklevel=1)

    def _get_constructor_parameters(self) -> dict[str, Any]:
        keywords = super()._get_constructor_parameters()
        ours = {"network": self._description, "rollout_finalists": self._rollout_finalists}
        return {name: keywords[name] for name in _KEYWORDS} | ours

    def _follow_envs_of(self, model: Any) -> None:
        """Take on the rules and reward of the envs that the model now learns in, and note them."""
        try:
            env = setup_of_envs(model.env)
        except InputError:  # A wrapper may hide them.
            return
        if _env_description(env) != _env_description(self.network.setup):
            self.network.follow(env)
            self._description = {**self._description, **_env_description(env)}
            model.policy_kwargs = model.policy_kwargs | {"network": self._description}

    def set_training_mode(self, mode: bool) -> None:
        """Stay in eval mode, so that dropout and batch norm cannot move PPO's ratio from 1.

        One pass in training mode follows an update, for layers that keep running statistics.
        """
        batch, self._last_batch = self._last_batch, None
        if batch is not None and not mode and next(self.buffers(), None) is not None:
            with torch.no_grad():
                self.network.train().score_observations(*batch)
        if (model := collecting_model()) is not None and model.policy is self:
            self._follow_envs_of(model)
        self.eval()

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Sample an action in each env. Return the actions, values and log-probabilities."""
        finalists = 0 if deterministic else self._rollout_finalists
        return self._act(obs, _as_batch(action_masks), deterministic, finalists)

    def _act(
        self, obs: Tensor, masks: Any, deterministic: bool, finalists: int
    ) -> tuple[Tensor, Tensor, Tensor]:
        network = self.network
        moves, masks = network.score_observations(obs, masks, finalists)
        count, rows = len(masks), network.as_tensor(moves.rows)
        move_log_probs = log_softmax_by_row(moves.logits, rows, count)
        values = sum_by_row(move_log_probs.exp() * moves.returns, rows, count)[:, None]
        if not values.isfinite().all():
            raise NotANumberError

        probs, support = move_log_probs.exp().numpy(force=True), np.zeros_like(masks)
        uniforms = np.zeros(count, np.float32) if deterministic else torch.rand(count).numpy()
        min_prob = MIN_PROB if network.reads_afterstates else 0.0
        samples = sample_moves(moves, probs, min_prob, uniforms, support)
        # A game with no move has ended. It takes any action, and expects nothing.
        live = np.flatnonzero(samples["sampled"] != NO_MOVE)
        samples = samples[live]
        made = samples["greedy" if deterministic else "sampled"]
        actions = masks.argmax(axis=1)
        actions[live] = moves.actions[made]
        log_probs = _log_probs_by_row(move_log_probs[made], network.as_tensor(live), count)

        returns = moves.returns.numpy(force=True)
        q_taken, q_greedy, log_total_prob = np.zeros((3, count), np.float32)
        q_taken[live], q_greedy[live] = returns[made], returns[samples["greedy"]]
        log_total_prob[live] = np.log(samples["total_prob"])
        within_support = log_probs.detach() - network.as_tensor(log_total_prob)
        values.extras = StepExtras(support, within_support, q_taken, q_greedy)  # type: ignore[attr-defined]
        return network.as_tensor(actions), values, log_probs

    def evaluate_actions(
        self, obs: Tensor, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For PPO's loss: Q(s, a) as the value, log pi(a|s), and the entropy."""
        self._last_batch = obs, _as_batch(action_masks)
        moves, masks = self.network.score_observations(*self._last_batch)
        count, rows = len(masks), self.network.as_tensor(moves.rows)
        move_log_probs = log_softmax_by_row(moves.logits, rows, count)
        is_made = moves.actions == actions.flatten().numpy(force=True)[moves.rows]
        made = self.network.as_tensor(np.flatnonzero(is_made))
        values = sum_by_row(moves.returns.index_select(0, made), rows[made], count)
        entropy = -sum_by_row(move_log_probs.exp() * move_log_probs, rows, count)
        log_probs = _log_probs_by_row(move_log_probs.index_select(0, made), rows[made], count)
        return values[:, None], log_probs, entropy

    def predict_values(self, obs: Any) -> Tensor:
        return self._act(obs, None, deterministic=True, finalists=self._rollout_finalists)[1]

    def get_distribution(self, obs: Any, action_masks: Any = None) -> MaskableDistribution:
        logits, _ = self.network(obs, _as_batch(action_masks))
        if self.network.reads_afterstates and action_masks is not None:
            masks = action_masks.cpu() if torch.is_tensor(action_masks) else action_masks
            check_same_moves(
                self.network.setup, torch.as_tensor(obs).numpy(force=True), _as_batch(masks)
            )
        return self.action_dist.proba_distribution(logits)

    def obs_to_tensor(self, observation: Any) -> Any:
        wanted = self.observation_space.shape or ()
        if np.shape(observation)[-len(wanted) :] != wanted:
            raise InputError(
                f"this policy plays only an env of {self.network.setup.rules.title} that shows its "
                "own observation: make the env with "
                f'observation="{self.network.spec.env_observation}"'
            )
        return super().obs_to_tensor(observation)


def ppo_keywords(network: ActorCritic, tuned: PPOSettings) -> dict[str, Any]:
    """MaskablePPO's keywords for this network and these settings."""
    spec = network.spec
    optimizer, optimizer_keywords = OPTIMIZERS[tuned.optimizer]
    # Plain data, since a saved model holds it.
    description = {
        "version": _VERSION,
        **_env_description(network.setup),
        "policy": spec.name if spec.name in NETWORKS else spec.network_class,
        "options": dict(spec.options),
        "origin": json.loads(json.dumps(dataclasses.asdict(network.origin))),
    }
    return {
        "learning_rate": FallingRate(tuned.learning_rate),
        "n_steps": tuned.rollout_steps,
        "batch_size": tuned.batch_size,
        "n_epochs": tuned.epochs,
        "gamma": tuned.gamma,
        "gae_lambda": tuned.gae_lambda,
        "ent_coef": tuned.entropy,
        "vf_coef": tuned.value_weight,
        "rollout_buffer_class": Rollouts,
        "policy_kwargs": {
            "network": description,
            "rollout_finalists": tuned.rollout_finalists,
            "optimizer_class": optimizer,
            "optimizer_kwargs": dict(optimizer_keywords),
        },
    }


def _env_description(setup: Setup) -> dict[str, Any]:
    options = {"reward": setup.reward, "max_idle_moves": setup.max_idle_moves}
    return {"rules": dataclasses.asdict(setup.rules), "env": options}


def _as_batch(masks: Any) -> Any:
    """Masks with a row for each game: `predict` may be given one game's by itself."""
    return [masks] if np.ndim(masks) == 1 else masks


def _log_probs_by_row(log_probs: Tensor, rows: Tensor, count: int) -> Tensor:
    """A log-probability for every state. A move that was not considered gets next to none."""
    return log_probs.new_full((count,), PRUNED_LOG_PROB).index_copy(0, rows, log_probs)


def _minibatch_size(rollout: int, tuned: int) -> int:
    """The size nearest to the tuned one that leaves the last minibatch all but full."""
    sizes = sorted(range(2, 2 * tuned), key=lambda size: abs(size - tuned))
    return next((size for size in sizes if -rollout % size <= _MAX_UNFILLED_SHARE * size), tuned)


def _drops_out(layer: torch.nn.Module) -> bool:
    """Whether a layer has dropout. torch keeps the rate as `p`, or else as `dropout`."""
    rate = getattr(layer, "p" if "Dropout" in type(layer).__name__ else "dropout", 0)
    return isinstance(rate, float) and rate > 0
