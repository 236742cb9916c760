"""The native vector env."""

import functools
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.adapters.env import LAST_SEED
from solitaire_envs.adapters.rendering import check_render_mode, render_frame, render_metadata
from solitaire_envs.adapters.starts import Dealer, Starts
from solitaire_envs.engine import batch
from solitaire_envs.engine.compiling import compiled
from solitaire_envs.engine.episode import NO_ACTION, PLAYING, WON, Episodes, SettingsArray
from solitaire_envs.engine.records import Actions, Flags, Masks, Rows
from solitaire_envs.errors import InputError, as_whole, check_choice
from solitaire_envs.game.setup import MAX_STATES, Setup, observation_space
from solitaire_envs.game.states import States
from solitaire_envs.rules.record import Rules
from solitaire_envs.text.deals import Deals

MAX_THREADS = 256
_NO_STEP_LIMIT = (None, -1)  # As `gym.make` takes them.

Array = NDArray[Any]


class _Shown(NamedTuple):
    """What the kernel writes for each env, in the order in which it takes it."""

    rewards: NDArray[np.float64]
    observations: Array
    masks: NDArray[np.int8]
    ends: NDArray[np.int8]
    deals: NDArray[np.int64]


class SolitaireVectorEnv(VectorEnv[Array, Any, Array]):
    """Many games stepped in one compiled loop, exactly as a sync env over single envs would."""

    def __init__(
        self,
        game: str | Rules,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        num_threads: int = 1,
        render_mode: str | None = None,
        deals: Deals | None = None,
        **options: Any,
    ) -> None:
        self.num_envs = as_whole("num_envs", num_envs, 1, MAX_STATES)
        self._threads = as_whole("num_threads", num_threads, 1, MAX_THREADS)
        self._step_limit = None
        if max_episode_steps not in _NO_STEP_LIMIT:
            self._step_limit = as_whole("max_episode_steps", max_episode_steps, 1, 2**63 - 1)
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        check_render_mode(render_mode)
        self._setup = setup = Setup(game, **options)
        self.dealer = Dealer(setup, self.num_envs, deals)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = render_metadata() | {"autoreset_mode": self.autoreset_mode}
        self.render_mode = render_mode
        self.single_observation_space = observation_space(setup.rules, setup.observation)
        self.single_action_space = gym.spaces.Discrete(setup.actions)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._is_over = np.zeros(self.num_envs, bool)  # A step has said so, and no reset has come.
        self._all_present = np.ones((4, self.num_envs), bool)  # For each key of the info.
        self._steps = np.zeros(self.num_envs, np.int64)
        self._dealt_by: np.random.Generator | None = None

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
        asked_for = self.dealer.asked_for(options)
        self._seed(seed, chosen)
        self.dealer.begin(np.flatnonzero(chosen), asked_for)
        self._is_over[chosen] = False
        self._steps[chosen] = 0
        shown = self._advance(self.dealer.episodes, np.full(self.num_envs, NO_ACTION))
        return shown.observations, self._info(shown)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        self.dealer.check_begun()
        checked = self._setup.checked_actions(actions, self.num_envs)
        restarting = self._is_over.nonzero()[0]
        if len(restarting) and self.autoreset_mode is AutoresetMode.DISABLED:
            raise gym.error.ResetNeeded("reset the envs that have ended: autoreset is disabled")
        checked[restarting] = NO_ACTION
        self._setup.check_allowed(self.dealer.episodes, checked, "env")
        self._restart(restarting)
        shown = self._advance(self.dealer.episodes, checked)
        terminated, truncated = shown.ends != PLAYING, self._count_step(restarting)
        terminated[restarting] = False
        self._is_over = terminated | truncated
        final = {}
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._is_over.any():
            final = self._restart_at_once(shown)
        return shown.observations, shown.rewards, terminated, truncated, self._info(shown) | final

    def action_masks(self) -> Masks:
        """The actions allowed now, with a row for each env."""
        self.dealer.check_begun()
        return self._setup.masks(self.dealer.episodes)

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None = None) -> None:
        """The deals, games and states that later resets draw from. None undoes it."""
        self.dealer.set_starts(starts, weights)

    @property
    def rules(self) -> Rules:
        return self._setup.rules

    @property
    def states(self) -> States:
        """A copy of every episode. It knows each stock until it is determinized."""
        return self.dealer.states()

    def render(self) -> tuple[Any, ...] | None:
        """A frame for each env."""
        if self.render_mode is None:
            return None
        games = map(self.dealer.game, range(self.num_envs))
        return tuple(render_frame(game, self.render_mode) for game in games)

    def _chosen_envs(self, reset_mask: ArrayLike | None) -> Flags:
        if reset_mask is None:
            return np.ones(self.num_envs, bool)
        chosen = np.array(reset_mask)
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} bools")
        if not chosen.all():
            self.dealer.check_begun()
        return chosen

    def _seed(self, seed: Any, chosen: Flags) -> None:
        seeds: Sequence[int | None] = []
        if seed is not None and np.ndim(seed) == 0:
            first = as_whole("the seed", seed, 0, LAST_SEED)
            self._follow_generator()
            super().reset(seed=first)
            self._dealt_by = self.np_random
            seeds = range(first, first + self.num_envs)
        elif seed is not None:
            seeds = [it if it is None else as_whole("each seed", it, 0, LAST_SEED) for it in seed]
            if len(seeds) != self.num_envs:
                raise InputError(f"give one seed or {self.num_envs}, not {len(seeds)}")
        self._follow_generator()
        seeded = {env: it for env, it in enumerate(seeds) if it is not None and chosen[env]}
        self.dealer.seed(list(seeded), list(seeded.values()))

    def _follow_generator(self) -> None:
        """A generator that the user has put in `np_random` decides the deals from then on."""
        if self.np_random is not self._dealt_by:
            self._dealt_by = self.np_random
            self.dealer.seed_from(self.np_random)

    def _restart(self, rows: Rows) -> None:
        if len(rows):
            self._follow_generator()
            self.dealer.begin(rows)

    def _count_step(self, restarted: Rows) -> Flags:
        """Whether each env has reached the limit on its steps."""
        if self._step_limit is None:
            return np.zeros(self.num_envs, bool)
        self._steps += 1
        self._steps[restarted] = 0
        return self._steps >= self._step_limit

    def _advance(self, episodes: Episodes, actions: Actions) -> _Shown:
        setup, count = self._setup, len(episodes)
        shown = _Shown(
            np.empty(count),
            setup.new_observations(count),
            setup.new_masks(count),
            np.empty(count, np.int8),
            np.empty(count, np.int64),
        )
        step = compiled(batch.step_and_show_all) if self._threads == 1 else self._step_in_threads
        if step(setup.settings, episodes, actions, *shown):
            setup.warn_of_illegal_action()
        return shown

    def _step_in_threads(self, settings: SettingsArray, *arrays: Array) -> bool:
        step = functools.partial(batch.step_and_show_all, settings)
        edges = [len(arrays[0]) * share // self._threads for share in range(self._threads + 1)]
        shares = itertools.starmap(slice, itertools.pairwise(edges))
        own, *others = ([array[share] for array in arrays] for share in shares)
        jobs = [_thread_pool(os.getpid()).submit(step, *parts) for parts in others]
        return any([step(*own), *(job.result() for job in jobs)])

    def _restart_at_once(self, shown: _Shown) -> dict[str, Any]:
        """Show the next deal in place of each finished game, and return how those ended."""
        is_over, rows = self._is_over, np.flatnonzero(self._is_over)
        final_info = self._info(shown)
        for key, values in final_info.items():
            final_info[key] = np.full_like(values, None if values.dtype == object else 0)
            final_info[key][rows] = values[rows]
        if self._setup.numeric_info:
            final_observations = shown.observations.copy()
        else:
            final_observations = np.full(self.num_envs, None, object)
            for env in rows:
                final_observations[env] = shown.observations[env].copy()
        self._restart(rows)
        self._steps[rows] = 0
        self._is_over = np.zeros(self.num_envs, bool)
        begun = self._advance(self.dealer.episodes.take(rows), np.full(len(rows), NO_ACTION))
        for whole, part in zip(shown[1:], begun[1:], strict=True):  # All but the rewards.
            whole[rows] = part
        return {
            "final_obs": final_observations,
            "_final_obs": is_over,
            "final_info": final_info,
            "_final_info": is_over.copy(),
        }

    def _info(self, shown: _Shown) -> dict[str, Any]:
        present = self._all_present.copy()
        return {
            "action_mask": shown.masks,
            "end": self._setup.shown_ends(shown.ends),
            "is_success": shown.ends == WON,
            "deal": shown.deals,
            "_action_mask": present[0],
            "_end": present[1],
            "_is_success": present[2],
            "_deal": present[3],
        }


@functools.cache
def _thread_pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork and cannot be pickled."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix=f"solitaire-{process}")
