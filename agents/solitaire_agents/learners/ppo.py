"""Our PPO: sb3-contrib's MaskablePPO with `SB3Policy`, run one rollout and one update at a time."""

from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.sb3.policy import SB3Policy, ppo_keywords
from solitaire_agents.sb3.settings import PPOSettings
from solitaire_agents.sb3.stepwise import StepwisePPO
from solitaire_agents.sb3.vec_env import as_sb3_env
from solitaire_envs.adapters.vector import SolitaireVectorEnv

_RECENT_GAMES = 2000  # How many games the mean return and length are taken over.
_LOGGED = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
_DECIDED = 0.6  # A game is decided if its mean |return - Q| is below this share of all games'.
_SPARED = 0.06  # Each round, this share of the decided games is marked to be played out.


class PPO:
    """A learner. Its `settings` are the fields of `PPOSettings`, and MaskablePPO has the loss."""

    dry_run_options = (("envs", 4), ("rollout_steps", 2), ("batch_size", 8), ("epochs", 1))

    def __init__(
        self,
        policy: ActorCritic,
        envs: SolitaireVectorEnv,
        rng: np.random.Generator,
        *,
        callback: BaseCallback | None = None,
        **settings: Any,
    ) -> None:
        self._envs, self._rng, self._settings = envs, rng, PPOSettings(**settings)
        self._is_spared = np.zeros(envs.num_envs, bool)
        self.model: Any  # The library's types leave out much that we use.
        self.model = MaskablePPO(
            SB3Policy,
            as_sb3_env(envs, observation=self.observation_for(policy)),
            stats_window_size=_RECENT_GAMES,
            device=next(policy.parameters()).device,
            **ppo_keywords(policy, self._settings),
        )
        cast(SB3Policy, self.model.policy).adopt(policy, self._settings.learning_rate)
        self.model.set_logger(Logger(None, []))
        self._stepwise = StepwisePPO(self.model, envs.states.observe(), callback)

    @staticmethod
    def observation_for(policy: ActorCritic) -> str:
        return policy.spec.env_observation

    def advance(self, share_done: float) -> dict[str, Any]:
        """Collect a rollout, and update the policy on it."""
        model, steps_before = self.model, self.model.num_timesteps
        # Games may have been dropped or restored since the model last saw them.
        goes_on = self._stepwise.collect_rollout(self._envs.states.observe(), share_done)
        metrics = {"env_steps": model.num_timesteps - steps_before}
        if not goes_on:
            return metrics | {"stop": True}
        if self._settings.drop_decided:
            metrics["rollout/dropped"] = self._drop_decided_games()
        model.train()
        model.policy.set_training_mode(False)  # This updates any batch norm's statistics.
        for name in _LOGGED:
            metrics[f"train/{name}"] = model.logger.name_to_value[f"train/{name}"]
        if games := model.ep_info_buffer:
            metrics["rollout/ep_rew_mean"] = sum(game["r"] for game in games) / len(games)
            metrics["rollout/ep_len_mean"] = sum(game["l"] for game in games) / len(games)
        return metrics

    def _drop_decided_games(self) -> float:
        """Deal anew in games whose TD errors are small, and return the share of envs that did.

        Most moves are made once a game is as good as won or lost, and they teach little. A few such
        games are played out, so that the network does not forget how to finish.
        """
        rollout = self.model.rollout_buffer
        td_errors = np.abs(rollout.returns - rollout.q_taken).mean(axis=0)
        is_new = self._stepwise.has_new_game()
        is_decided = (td_errors < _DECIDED * td_errors.mean()) & ~is_new
        self._is_spared &= ~is_new
        self._is_spared |= is_decided & (self._rng.random(len(is_decided)) < _SPARED)
        is_dropped = is_decided & ~self._is_spared
        self.model.env.restart(is_dropped)
        return float(is_dropped.mean())

    def state_dict(self) -> dict[str, Any]:
        return optimizer_state(self.model.policy.optimizer) | {"is_spared": self._is_spared}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        load_optimizer(self.model.policy.optimizer, state)
        self._is_spared = state["is_spared"]


def optimizer_state(optimizer: torch.optim.Optimizer) -> dict[str, Any]:
    """An optimizer's state, without its settings, some of which depend on the device."""
    updates = optimizer.param_groups[0].get("step", 0)  # SOAP counts them there.
    return {"optimizer": optimizer.state_dict()["state"], "updates": updates}


def load_optimizer(optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state["optimizer"]})
    optimizer.param_groups[0]["step"] = state["updates"]
