"""The vector env's compiled step, and the arrays and the info that it gives.

With a few envs, each call to NumPy costs as much as an env's step. So there are as few as can be.
"""

import functools
import itertools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from solitaire_envs.engine.batch import step_and_show_all
from solitaire_envs.engine.compiling import compiled
from solitaire_envs.engine.episode import EPISODE, NO_ACTION, Episodes, SettingsArray
from solitaire_envs.engine.numba_internals import without_type_checks
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.records import Actions, Flags, Rows
from solitaire_envs.game.setup import Setup

MAX_THREADS = 256

Array: TypeAlias = NDArray[Any]
# Observations, masks, rewards, ends, deals, terminations and wins: what the kernel writes.
Shown: TypeAlias = tuple[Array, ...]

_AFTER_THE_MASKS = (np.float64, np.int64, np.int64, np.bool_, np.bool_)
_INFO_KEYS = 4
_ENTRIES_IN_A_BLOCK = 4096


class Stepper:
    def __init__(self, setup: Setup, count: int, threads: int) -> None:
        self._setup, self._count, self._threads = setup, count, threads
        shape, dtype = setup.shapes[setup.observation], OBSERVATIONS[setup.observation]
        self._new_observations = setup.recycler.maker((count, *shape), dtype)
        self._new_masks = setup.recycler.maker((count, setup.actions), np.dtype(np.int8))
        self._others = zip(*(_new_arrays(count, 0, it) for it in _AFTER_THE_MASKS), strict=True)
        self._all_present = zip(*[_new_arrays(count, True, bool)] * _INFO_KEYS, strict=True)
        self.all_false = _new_arrays(count, False, bool)
        self._every_row = np.arange(count, dtype=np.int64)
        self._no_actions = np.full(count, NO_ACTION, np.int64)

    def __reduce__(self) -> tuple[Any, ...]:
        return Stepper, (self._setup, self._count, self._threads)

    def step(self, episodes: Episodes, actions: Actions) -> tuple[Shown, int]:
        """What the envs show after an action each, and how many of them have ended."""
        shown = self._new_observations(), self._new_masks(), *next(self._others)
        step = self._kernel if self._threads == 1 else self._step_in_threads
        ended, illegal = step(self._setup.settings, episodes, self._every_row, actions, *shown)
        if illegal:
            self._setup.warn_of_illegal_action()
        return shown, ended

    def show(self, episodes: Episodes) -> Shown:
        return self.step(episodes, self._no_actions)[0]

    def show_again(self, episodes: Episodes, rows: Rows, shown: Shown) -> Shown:
        """Write over the rows of all the envs that had ended. Their rewards and flags are kept."""
        observations, masks, _, ends, deals, _, _ = shown
        rewards, _, _, terminated, wins = next(self._others)
        shown = observations, masks, rewards, ends, deals, terminated, wins
        self._kernel(self._setup.settings, episodes, rows, self._no_actions, *shown)
        return shown

    def info(self, shown: Shown, present: tuple[Flags, ...] = ()) -> dict[str, Any]:
        """For each key, `present` says which envs have it. Unless it is given, all do."""
        _, masks, _, ends, deals, _, wins = shown
        has_mask, has_end, has_success, has_deal = present or next(self._all_present)
        return {
            "action_mask": masks,
            "end": self._setup.shown_ends(ends),
            "is_success": wins,
            "deal": deals,
            "_action_mask": has_mask,
            "_end": has_end,
            "_is_success": has_success,
            "_deal": has_deal,
        }

    def finals(self, shown: Shown, rows: Rows, is_over: Flags) -> dict[str, Any]:
        """The last observations and info of the envs that are over, with None or 0 for the rest."""
        observations, masks, rewards, ends, deals, terminated, wins = shown
        final_masks, final_deals = np.zeros(masks.shape, np.int8), np.zeros(self._count, np.int64)
        final_masks[rows], final_deals[rows] = masks.take(rows, axis=0), deals[rows]
        final = observations, final_masks, rewards, ends, final_deals, terminated, wins
        info = self.info(final, tuple([is_over.copy() for _ in range(_INFO_KEYS)]))
        if self._setup.numeric_info:
            final_observations = observations.copy()
        else:
            info["end"][~is_over] = None
            final_observations = np.empty(self._count, object)
            for env in rows.tolist():
                final_observations[env] = observations[env].copy()
        return {
            "final_obs": final_observations,
            "_final_obs": is_over.copy(),
            "final_info": info,
            "_final_info": is_over.copy(),
        }

    @functools.cached_property
    def _kernel(self) -> Callable[..., tuple[int, int]]:
        stepped = self._setup.settings, np.empty(0, EPISODE), self._every_row, self._no_actions
        shown = self._setup.new_observations(0), self._setup.new_masks(0), *next(self._others)
        return without_type_checks(compiled(step_and_show_all), *stepped, *shown)

    def _step_in_threads(
        self, settings: SettingsArray, episodes: Episodes, rows: Rows, *arrays: Array
    ) -> tuple[int, int]:
        step = functools.partial(self._kernel, settings, episodes)
        own, *others = np.array_split(rows, self._threads)
        jobs = [_thread_pool(os.getpid()).submit(step, share, *arrays) for share in others]
        ended, illegal = zip(step(own, *arrays), *(job.result() for job in jobs), strict=True)
        return sum(ended), sum(illegal)


def _new_arrays(length: int, value: int, dtype: DTypeLike) -> Iterator[Array]:
    """Arrays without end. They are the rows of blocks, since a row is far quicker to make."""
    shape = max(1, _ENTRIES_IN_A_BLOCK // length), length
    blocks = itertools.starmap(np.full, itertools.repeat((shape, value, dtype)))
    return itertools.chain.from_iterable(blocks)


@functools.cache
def _thread_pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork and cannot be pickled."""
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix=f"solitaire-{process}")
