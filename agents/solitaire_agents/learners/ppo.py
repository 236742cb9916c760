"""Our PPO: sb3-contrib's MaskablePPO with `SB3Policy`, run one rollout and one update at a time."""

import sys
from typing import Any, cast

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from solitaire_agents.networks.actor_critic import ActorCritic
from solitaire_agents.sb3.policy import SB3Policy, ppo_keywords
from solitaire_agents.sb3.vec_env import as_sb3_env
from solitaire_envs.adapters.vector import SolitaireVectorEnv

_RECENT_GAMES = 2000  # How many games the mean return and length are taken over.
_LOGGED = ("policy_gradient_loss", "value_loss", "entropy_loss", "approx_kl", "clip_fraction")
# A game is decided if its surprise is below this share of the mean. A share of those are spared.
_DECIDED, _SPARED = 0.6, 0.06


class PPO:
    """`settings` have the names of `train`'s options."""

    def __init__(
        self,
        policy: ActorCritic,
        envs: SolitaireVectorEnv,
        rng: np.random.Generator,
        *,
        callback: BaseCallback | None = None,
        **settings: Any,
    ) -> None:
        self._envs, self._rng, self._drops_decided = envs, rng, settings["drop_decided"]
        self._is_spared = np.zeros(envs.num_envs, bool)
        self.model: Any  # The library's types leave out much that we use.
        self.model = MaskablePPO(
            SB3Policy,
            as_sb3_env(envs, observation=self.observation_for(policy)),
            stats_window_size=_RECENT_GAMES,
            device=next(policy.parameters()).device,
            **ppo_keywords(policy, settings),
        )
        cast(SB3Policy, self.model.policy).adopt(policy, settings["learning_rate"])
        self.model.set_logger(Logger(None, []))
        self._look()
        _, self._callback = self.model._setup_learn(
            sys.maxsize, callback, reset_num_timesteps=False
        )
        self._callback.on_training_start({"self": self.model}, globals())

    @staticmethod
    def observation_for(policy: ActorCritic) -> str:
        return policy.design.shown

    def advance(self, share_done: float) -> dict[str, Any]:
        model, steps_before = self.model, self.model.num_timesteps
        model._current_progress_remaining = 1 - share_done
        self._look()
        if not model.collect_rollouts(
            model.env, self._callback, model.rollout_buffer, model.n_steps
        ):
            return {"env_steps": model.num_timesteps - steps_before, "stop": True}
        figures = {"rollout/dropped": self._drop_decided_games()} if self._drops_decided else {}
        model.train()
        model.policy.set_training_mode(False)
        figures |= {f"train/{it}": model.logger.name_to_value[f"train/{it}"] for it in _LOGGED}
        if games := model.ep_info_buffer:
            figures["rollout/ep_rew_mean"] = sum(game["r"] for game in games) / len(games)
            figures["rollout/ep_len_mean"] = sum(game["l"] for game in games) / len(games)
        return {"env_steps": model.num_timesteps - steps_before} | figures

    def _look(self) -> None:
        """Games may have been dropped or restored since the model last saw them."""
        self.model._last_obs = self._envs.states.observe()
        self.model._last_episode_starts = np.zeros(self._envs.num_envs, bool)

    def _drop_decided_games(self) -> float:
        """Most moves are made once a game is as good as won or lost, and they teach little.

        So a game whose returns held no surprise makes way for a new deal. A few are played out, so
        that the network does not forget how to finish. Return the share that were dropped.
        """
        rollout = self.model.rollout_buffer
        surprises = np.abs(rollout.returns - rollout.expected).mean(axis=0)
        is_new = rollout.episode_starts.any(axis=0) | self.model._last_episode_starts
        is_decided = (surprises < _DECIDED * surprises.mean()) & ~is_new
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
    """Without its settings, some of which depend on the device."""
    updates = optimizer.param_groups[0].get("step", 0)  # SOAP counts them there.
    return {"optimizer": optimizer.state_dict()["state"], "updates": updates}


def load_optimizer(optimizer: torch.optim.Optimizer, state: dict[str, Any]) -> None:
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state["optimizer"]})
    optimizer.param_groups[0]["step"] = state["updates"]
