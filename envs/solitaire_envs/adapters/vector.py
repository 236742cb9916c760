"""The native vector env."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from solitaire_envs.adapters.env import LAST_SEED
from solitaire_envs.adapters.rendering import check_render_mode, render_frame, render_metadata
from solitaire_envs.adapters.starts import Dealer, Starts, as_options
from solitaire_envs.adapters.stepping import MAX_THREADS, Array, Shown, Stepper
from solitaire_envs.engine.episode import NO_ACTION
from solitaire_envs.engine.records import Flags, Masks, Rows
from solitaire_envs.errors import InputError, as_array, as_list, as_whole, check_choice
from solitaire_envs.game.owning import OwnsArrays
from solitaire_envs.game.setup import MAX_STATES, Setup, observation_space
from solitaire_envs.game.states import States
from solitaire_envs.rules.record import Rules
from solitaire_envs.text.deals import Deals

_NO_STEP_LIMIT = (None, -1)  # As `gym.make` takes them.
_NO_ROWS = np.empty(0, np.int64)


class SolitaireVectorEnv(OwnsArrays, VectorEnv[Array, Any, Array]):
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
        threads = as_whole("num_threads", num_threads, 1, MAX_THREADS)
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
        self._stepper = Stepper(setup, self.num_envs, threads)
        self._ended = _NO_ROWS  # A step has said so, and no reset has come.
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
        options = {} if options is None else as_options(options)
        chosen = self._chosen_envs(options.pop("reset_mask", None))
        asked_for = self.dealer.asked_for(options)
        self._seed(seed, chosen)
        self.dealer.begin(np.flatnonzero(chosen), asked_for)
        self._ended = self._ended[~chosen[self._ended]]
        self._steps[chosen] = 0
        shown = self._stepper.show(self.dealer.episodes)
        return shown[0], self._stepper.info(shown)

    def step(self, actions: ArrayLike) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        # With few envs each call to NumPy counts, so most steps skip all that concerns an end.
        self.dealer.check_begun()
        checked = self._setup.checked_actions(actions, self.num_envs)
        episodes, restarting = self.dealer.episodes, self._ended
        if len(restarting):
            if self.autoreset_mode is AutoresetMode.DISABLED:
                raise gym.error.ResetNeeded("reset the envs that have ended: autoreset is disabled")
            checked[restarting] = NO_ACTION
        self._setup.check_allowed(episodes, checked, "env")
        if len(restarting):
            self._restart(restarting)
        shown, ended = self._stepper.step(episodes, checked)
        observations, _, rewards, _, _, terminated, _ = shown
        if self._step_limit is None:
            truncated, is_over = next(self._stepper.all_false), terminated
            self._ended = terminated.nonzero()[0] if ended else _NO_ROWS
        else:
            truncated = self._count_step(restarting) >= self._step_limit
            is_over = terminated | truncated
            self._ended = is_over.nonzero()[0]
        if len(self._ended) and self.autoreset_mode is AutoresetMode.SAME_STEP:
            info = self._restart_at_once(shown, is_over)
        else:
            info = self._stepper.info(shown)
        return observations, rewards, terminated, truncated, info

    def action_masks(self) -> Masks:
        """The actions allowed now, with a row for each env."""
        self.dealer.check_begun()
        return self._setup.masks(self.dealer.episodes)

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None = None) -> None:
        """The deals, games and states that later resets draw from. None undoes it."""
        self.dealer.set_starts(starts, weights)

    @property
    def setup(self) -> Setup:
        """Its rules and options, for a network that is made for this env."""
        return self._setup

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
        chosen = as_array("reset_mask", reset_mask)
        if chosen.dtype != bool or chosen.shape != (self.num_envs,):
            raise InputError(f"reset_mask must be {self.num_envs} bools")
        if not chosen.all():
            self.dealer.check_begun()
        return chosen

    def _seed(self, seed: Any, chosen: Flags) -> None:
        seeds: Sequence[int | None] = []
        if seed is not None and not isinstance(seed, Iterable):
            first = as_whole("the seed", seed, 0, LAST_SEED)
            self._follow_generator()
            super().reset(seed=first)
            self._dealt_by = self.np_random
            seeds = range(first, first + self.num_envs)
        elif seed is not None:
            given = as_list("seeds", seed, MAX_STATES, in_order=True)
            seeds = [it if it is None else as_whole("each seed", it, 0, LAST_SEED) for it in given]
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
        self._follow_generator()
        self.dealer.begin(rows)

    def _count_step(self, restarted: Rows) -> Array:
        self._steps += 1
        self._steps[restarted] = 0
        return self._steps

    def _restart_at_once(self, shown: Shown, is_over: Flags) -> dict[str, Any]:
        """Show the next deal in place of each finished game. The info also says how those ended."""
        rows, self._ended = self._ended, _NO_ROWS
        finals = self._stepper.finals(shown, rows, is_over)
        self._restart(rows)
        self._steps[rows] = 0
        shown = self._stepper.show_again(self.dealer.episodes, rows, shown)
        return self._stepper.info(shown) | finals
