"""The native vector env, in the shape that Stable-Baselines3 wants."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from numpy.typing import ArrayLike, NDArray

from solitaire_agents.extras import needs_extra
from solitaire_envs import Rules, States
from solitaire_envs.adapters.registration import spec_of
from solitaire_envs.adapters.starts import Starts
from solitaire_envs.adapters.vector import SolitaireVectorEnv
from solitaire_envs.engine.records import Flags, Masks
from solitaire_envs.errors import InputError
from solitaire_envs.game.owning import OwnsArrays

with needs_extra("train"):
    from stable_baselines3.common.vec_env import VecEnv
    from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn


class SB3VecEnv(OwnsArrays, VecEnv):
    """`num_envs` games in one compiled loop. It takes the same options as the env.

    A step's info is empty unless the game ended. Masks come from `action_masks()`.
    """

    def __init__(self, game: str | Rules, num_envs: int, **options: Any) -> None:
        envs = SolitaireVectorEnv(game, num_envs, autoreset_mode=AutoresetMode.SAME_STEP, **options)
        self._wrap(envs, options)

    def _wrap(self, envs: SolitaireVectorEnv, options: dict[str, Any]) -> None:
        self.native = envs
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.spec = envs.spec = spec_of(envs.rules, options)
        self.metadata = envs.metadata
        self._returns = np.zeros(self.num_envs)
        self._steps, self._begun_at = 0, np.zeros(self.num_envs, np.int64)
        self._started = time.time()

    def reset(self) -> NDArray[Any]:
        first = self._options[0]
        if all(options == first for options in self._options):
            observations, info = self.native.reset(seed=self._seeds, options=first)
        else:
            self.native.reset(seed=self._seeds)
            for env, options in enumerate(self._options):
                if options:
                    # The seed again, so that its stream of deals starts as a single env's would.
                    alone = {"reset_mask": np.arange(self.num_envs) == env}
                    observations, info = self.native.reset(
                        seed=self._seeds, options=options | alone
                    )
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._begun_at[:] = self._steps
        self.reset_infos = [_info_of(info, env) for env in range(self.num_envs)]
        return observations

    def restart(self, is_chosen: Flags) -> None:
        """Give these envs new deals. The games that they leave are not reported."""
        self.native.reset(options={"reset_mask": is_chosen})
        self._returns[is_chosen], self._begun_at[is_chosen] = 0, self._steps

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self.native.step(self._actions)
        self._returns += rewards
        self._steps += 1
        ended = terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in range(self.num_envs)]
        for env in ended.nonzero()[0].tolist():
            infos[env] = _info_of(info["final_info"], env) | {
                "terminal_observation": info["final_obs"][env],
                "TimeLimit.truncated": not terminated[env],
                "episode": self._close_episode(env),
            }
            self.reset_infos[env] = _info_of(info, env)
        return observations, rewards.astype(np.float32), ended, infos

    def _close_episode(self, env: int) -> dict[str, float]:
        """Its return, its length and the time, as `Monitor` gives them."""
        total, length = self._returns.item(env), self._steps - self._begun_at.item(env)
        self._returns[env], self._begun_at[env] = 0, self._steps
        return {"r": total, "l": length, "t": round(time.time() - self._started, 6)}

    def action_masks(self) -> Masks:
        return self.native.action_masks()

    @property
    def states(self) -> States:
        return self.native.states

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None = None) -> None:
        self.native.set_starts(starts, weights)

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:  # As at each of MaskablePPO's steps.
            return list(self.action_masks())
        envs = list(self._get_indices(indices))
        if method_name in ("action_masks", "render"):
            by_env = getattr(self.native, method_name)()
            return [None if by_env is None else by_env[env] for env in envs]
        if method_name == "get_wrapper_attr":
            return self.get_attr(args[0], indices)
        if method_name != "set_starts":
            raise AttributeError(f"there are no single envs to call {method_name} on")
        self._check_all(envs, method_name)
        self.set_starts(*args, **kwargs)
        return [None] * len(envs)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        envs = self._get_indices(indices)
        if attr_name in ("game", "states"):
            states = self.states
            return [states.game(env) if attr_name == "game" else states[env] for env in envs]
        name = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [getattr(self.native, name) for _ in envs]

    def has_attr(self, attr_name: str) -> bool:
        return attr_name in ("game", "states") or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        self._check_all(list(self._get_indices(indices)), attr_name)
        setattr(self.native, attr_name, value)

    def _check_all(self, envs: list[int], name: str) -> None:
        if sorted(envs) != list(range(self.num_envs)):
            raise InputError(f"all the envs share {name}, so it cannot be given to only some")

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def render(self, mode: str | None = None) -> Any:
        if (mode or self.render_mode) == self.render_mode == "ansi":
            return "\n\n".join(self.env_method("render"))
        return super().render(mode)

    def get_images(self) -> Sequence[NDArray[Any] | None]:
        return (
            self.env_method("render") if self.render_mode == "rgb_array" else [None] * self.num_envs
        )

    def close(self) -> None:
        self.native.close()


def as_sb3_env(envs: SolitaireVectorEnv, **options: Any) -> SB3VecEnv:
    """Wrap existing envs, which must have same-step autoreset. `options` go into its spec."""
    wrapped = SB3VecEnv.__new__(SB3VecEnv)
    wrapped._wrap(envs, options)
    return wrapped


def _info_of(info: dict[str, Any], env: int) -> dict[str, Any]:
    """One env's info, as a single env gives it."""
    plain = {key: info[key].item(env) for key in ("end", "is_success", "deal")}
    return {"action_mask": info["action_mask"][env].copy(), **plain}
