"""The options that `States` and both envs share, and the checks of what is given to a step."""

import functools
import math
import warnings
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.engine import batch
from solitaire_envs.engine.compiling import compiled
from solitaire_envs.engine.episode import ENDS, EPISODE, SETTINGS, Episodes, SettingsArray
from solitaire_envs.engine.observations import (
    IDLE_BASE,
    OBSERVATIONS,
    highest_entries,
    observation_shape,
    observation_tables,
)
from solitaire_envs.engine.records import Actions, Masks, Observations, rules_array
from solitaire_envs.engine.recycling import Recycler
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, as_array, as_flag, as_whole, check_choice
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import Rules

MAX_IDLE_MOVES = 100
MAX_STATES = 1_000_000
MAX_OBSERVATION_BYTES = 8_000_000_000
ILLEGAL_ACTIONS = ("terminate", "raise", "ignore")
HISTORY_OPTIONS = ("mask_repeats", "max_idle_moves")  # What an episode's mask and end depend on.
OPTIONS = (*HISTORY_OPTIONS, "observation", "reward", "illegal_action", "numeric_info")
_BYTE = np.dtype(np.int8)
_END_NAMES = np.array(ENDS, object)


class Setup:
    def __init__(
        self,
        game: str | Rules,
        *,
        observation: str = "features",
        reward: str = "cards",
        mask_repeats: bool = True,
        max_idle_moves: int = MAX_IDLE_MOVES,
        illegal_action: str = "terminate",
        numeric_info: bool = False,
        open_spaces: bool | None = None,
        split_runs: bool | None = None,
    ) -> None:
        self.observation = check_choice("observation", observation, OBSERVATIONS)
        self.reward = check_choice("reward", reward, REWARDS)
        self.illegal_action = check_choice("illegal_action", illegal_action, ILLEGAL_ACTIONS)
        self.mask_repeats = as_flag("mask_repeats", mask_repeats)
        self.max_idle_moves = as_whole("max_idle_moves", max_idle_moves, 1, IDLE_BASE**2)
        self.numeric_info = as_flag("numeric_info", numeric_info)
        self.rules = find_rules(game, open_spaces=open_spaces, split_runs=split_runs)
        self.actions = self.rules.actions
        self.shapes = {name: observation_shape(self.rules, name) for name in OBSERVATIONS}
        self._most_rows = {
            name: MAX_OBSERVATION_BYTES // (math.prod(shape) * OBSERVATIONS[name].itemsize)
            for name, shape in self.shapes.items()
        }
        self.recycler = Recycler()
        self._has_warned = False

        self.rules_array = rules_array(self.rules)
        self.settings = _settings(
            self.rules, self.reward, self.mask_repeats, self.max_idle_moves, self.illegal_action
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """The options alone, since the tables that follow from them are large."""
        options = {option: getattr(self, option) for option in OPTIONS}
        return functools.partial(Setup, **options), (self.rules,)

    def check_same(self, other: "Setup", options: tuple[str, ...]) -> None:
        """Refuse states from another game, or with another value of one of these options."""
        if other.rules != self.rules:
            raise InputError(
                f"these states are of {other.rules.full_title}, not {self.rules.full_title}"
            )
        for option in options:
            if (theirs := getattr(other, option)) != (ours := getattr(self, option)):
                raise InputError(f"these states have {option}={theirs!r}, not {ours!r}")

    def new_observations(self, count: int, observation: str | None = None) -> Observations:
        """Room for observations of the kind named, or else of the env's own."""
        name = self.observation
        if observation is not None:
            name = check_choice("observation", observation, OBSERVATIONS)
        if count > self._most_rows[name]:
            raise InputError(
                f"{count:,} observations of {name!r} are past the limit of "
                f"{MAX_OBSERVATION_BYTES:,} bytes: observe fewer rows at a time"
            )
        return self.recycler.empty((count, *self.shapes[name]), OBSERVATIONS[name])

    def new_episodes(self, count: int) -> Episodes:
        return self.recycler.empty((count,), EPISODE)

    def new_masks(self, count: int) -> NDArray[np.int8]:
        return self.recycler.empty((count, self.actions), _BYTE)

    def masks(self, episodes: Episodes) -> Masks:
        masks = self.new_masks(len(episodes))
        compiled(batch.mask_all)(episodes, masks)
        return masks.view(np.bool_)

    def shown_ends(self, ends: NDArray[np.integer[Any]]) -> NDArray[Any]:
        return ends.astype(np.int64) if self.numeric_info else _END_NAMES.take(ends)

    def checked_actions(self, actions: ArrayLike, count: int) -> Actions:
        """The actions, as an array of the caller's own."""
        given = as_array("actions", actions)
        if given.shape != (count,) or (count > 0 and given.dtype.kind not in "iu"):
            raise InputError(
                f"actions must be {count} whole numbers, not {given.dtype} of shape {given.shape}"
            )
        checked = given.astype(np.int64)
        if not compiled(batch.are_below)(checked, self.actions):
            raise InputError(f"each action must be from 0 to {self.actions - 1}")
        return checked

    def check_allowed(self, episodes: Episodes, actions: Actions, what: str) -> None:
        if (
            self.illegal_action == "raise"
            and (row := batch.first_forbidden(episodes, actions)) >= 0
        ):
            raise InputError(f"the mask of {what} {row} forbids action {actions[row]}")

    def warn_of_illegal_action(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "an action that the mask forbids ended the episode: choose from "
                "info['action_mask'], or set illegal_action to 'raise' or 'ignore'",
                stacklevel=3,
            )


@functools.lru_cache
def _settings(
    rules: Rules, reward: str, mask_repeats: bool, max_idle_moves: int, illegal_action: str
) -> SettingsArray:
    settings = np.zeros(1, SETTINGS)
    settings["rules"] = rules_array(rules)
    settings["tables"] = observation_tables(rules)
    settings["max_idle_moves"] = max_idle_moves
    settings["reward"] = REWARDS.index(reward)
    settings["mask_repeats"] = mask_repeats
    settings["ignore_illegal"] = illegal_action == "ignore"
    return settings


def observation_space(rules: Rules, observation: str) -> gym.spaces.Box:
    shape, dtype = observation_shape(rules, observation), OBSERVATIONS[observation]
    return gym.spaces.Box(
        0, np.full(shape, highest_entries(rules, observation), dtype), shape, dtype.type
    )


def check_count(count: int) -> None:
    if count > MAX_STATES:
        raise InputError(f"{count:,} states are past the limit of {MAX_STATES:,} in one batch")
