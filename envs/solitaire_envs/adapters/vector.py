"""The native vector env."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.adapters.rendering import check_render_mode, render_frame, render_metadata
from solitaire_envs.adapters.setup import EnvSetup, Shown, deal_streams, random_deal_streams
from solitaire_envs.engine import batch
from solitaire_envs.engine.episode import ENDS, EPISODE, ILLEGAL, WON
from solitaire_envs.errors import InputError, check_choice, check_whole
from solitaire_envs.rules.record import Rules

MAX_ENVS = 1_000_000
MAX_THREADS = 256
_END_NAMES = np.array(ENDS, object)
_INFO_KEYS = ("action_mask", "end", "is_success", "deal")

Array = NDArray[Any]


class SolitaireVectorEnv(VectorEnv[Array, Any, Array]):
    """Many games stepped in one compiled loop, exactly as a sync env over single envs would."""

    def __init__(
        self,
        game: str | Rules,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        num_threads: int = 1,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        check_whole("num_envs", num_envs, 1, MAX_ENVS)
        check_whole("num_threads", num_threads, 1, MAX_THREADS)
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        check_render_mode(render_mode)
        self._setup = EnvSetup(game, **options)
        self.num_envs = num_envs
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = render_metadata() | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space = self._setup.observation_space()
        self.single_action_space = self._setup.action_space()
        self.action_space = batch_space(self.single_action_space, num_envs)
        self._episodes = np.zeros(num_envs, EPISODE)
        self._has_reset = False
        edges = np.linspace(0, num_envs, min(num_threads, num_envs) + 1, dtype=int).tolist()
        self._shares = [slice(start, stop) for start, stop in itertools.pairwise(edges)]

    @functools.cached_property
    def observation_space(self) -> gym.Space[Any]:  # type: ignore[override]
        """Made on first use, because its bounds are four times the size of the observations."""
        return batch_space(self.single_observation_space, self.num_envs)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        options = dict(options or {})
        chosen = self._chosen_envs(options.pop("reset_mask", None))
        game = self._setup.starting_game(options)
        self._seed(seed, chosen)
        self._setup.begin(self._episodes, chosen, game)
        self._has_reset = True
        shown = self._setup.show(self._episodes)
        return shown.observations, self._info(shown)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        checked_actions = self._check_step(actions)
        rewards = np.empty(self.num_envs)
        terminated = np.empty(self.num_envs, bool)
        shown = self._setup.blank(self.num_envs)
        self._step_in_threads(self._episodes, checked_actions, rewards, terminated, *shown)
        if ILLEGAL in shown.ends:
            self._setup.warn_of_illegal_action()
        final = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and terminated.any():
            final = self._restart_finished(terminated, shown)
        truncated = np.zeros(self.num_envs, bool)
        return shown.observations, rewards, terminated, truncated, self._info(shown) | final

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions allowed now, with a row for each env."""
        self._check_reset()
        return self._setup.masks(self._episodes)

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each env."""
        if self.render_mode is None:
            return None
        self._check_reset()
        games = (self._setup.game_of(self._episodes, env) for env in range(self.num_envs))
        return tuple(render_frame(game, self.render_mode) for game in games)

    def _chosen_envs(self, reset_mask: ArrayLike | None) -> NDArray[np.bool_]:
        if reset_mask is None:
            return np.ones(self.num_envs, bool)
        chosen = np.array(reset_mask)
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} bools")
        if not chosen.all():
            self._check_reset()
        return chosen

    def _seed(self, seed: Any, chosen: NDArray[np.bool_]) -> None:
        if seed is None:
            seeds = []
        elif np.ndim(seed) == 0:
            super().reset(seed=seed)
            seeds = list(range(seed, seed + self.num_envs))
        else:
            seeds = list(seed)
            if len(seeds) != self.num_envs:
                raise InputError(f"give one seed or {self.num_envs}, not {len(seeds)}")
            if not all(
                each is None or (isinstance(each, Integral) and each >= 0) for each in seeds
            ):
                raise InputError("each seed must be None or a whole number, 0 or more")
        streams = self._episodes["deal_stream"]
        if not self._has_reset:
            streams[:] = random_deal_streams(self.np_random, self.num_envs)
        seeded = [env for env, value in enumerate(seeds) if value is not None and chosen[env]]
        streams[seeded] = deal_streams([int(seeds[env]) for env in seeded])

    def _check_reset(self) -> None:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before using the env")

    def _check_step(self, actions: ArrayLike) -> NDArray[np.int64]:
        self._check_reset()
        given = np.asarray(actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise InputError(
                f"actions must be {self.num_envs} whole numbers, "
                f"not {given.dtype} of shape {given.shape}"
            )
        checked = np.array(given, np.int64)
        if checked.view(np.uint64).max() >= self._setup.actions:  # Negative ones wrap to huge.
            raise InputError(f"each action must be from 0 to {self._setup.actions - 1}")
        if self.autoreset_mode is AutoresetMode.DISABLED and self._episodes["terminated"].any():
            raise gym.error.ResetNeeded("reset the envs that have ended: autoreset is disabled")
        if self._setup.raises_on_illegal:
            env = batch.first_forbidden(self._episodes, checked)
            if env >= 0:
                raise InputError(f"the mask of env {env} forbids action {checked[env]}")
        return checked

    def _step_in_threads(self, *arrays: Array) -> None:
        step = functools.partial(batch.step_all, self._setup.settings[0], self._setup.deals)
        own, *others = ([array[share] for array in arrays] for share in self._shares)
        jobs = [_thread_pool(os.getpid()).submit(step, *parts) for parts in others]
        step(*own)
        for job in jobs:
            job.result()

    def _restart_finished(self, finished: NDArray[np.bool_], shown: Shown) -> dict[str, Any]:
        """Show the next deal in place of each finished game, and return how those ended."""
        final_observations = np.full(self.num_envs, None, object)
        for env in np.flatnonzero(finished):
            final_observations[env] = shown.observations[env].copy()
        final_info = self._info(shown, finished)
        for key in _INFO_KEYS:
            values = final_info[key]
            final_info[key] = np.full_like(values, None if values.dtype == object else 0)
            final_info[key][finished] = values[finished]
        batch.restart_ended(self._setup.settings[0], self._setup.deals, self._episodes, *shown)
        return {
            "final_obs": final_observations,
            "_final_obs": finished.copy(),
            "final_info": final_info,
            "_final_info": finished.copy(),
        }

    def _info(self, shown: Shown, present: NDArray[np.bool_] | None = None) -> dict[str, Any]:
        values = (shown.masks, _END_NAMES.take(shown.ends), shown.ends == WON, shown.deals)
        present = np.ones(self.num_envs, bool) if present is None else present
        info: dict[str, Any] = dict(zip(_INFO_KEYS, values, strict=True))
        return info | {f"_{key}": present.copy() for key in _INFO_KEYS}


@functools.cache
def _thread_pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork and cannot be pickled."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix=f"solitaire-{process}")
