"""The single env."""

import functools
import operator
from collections.abc import Callable
from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.adapters.rendering import check_render_mode, render_frame, render_metadata
from solitaire_envs.adapters.starts import Dealer, Starts
from solitaire_envs.engine import batch
from solitaire_envs.engine.compiling import compiled
from solitaire_envs.engine.episode import ENDS, EPISODE, ILLEGAL, NO_ACTION, PLAYING, WON
from solitaire_envs.engine.numba_internals import without_type_checks
from solitaire_envs.engine.observations import OBSERVATIONS
from solitaire_envs.engine.shuffling import deal_number
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.game.game import Game
from solitaire_envs.game.setup import Setup, observation_space
from solitaire_envs.game.states import States
from solitaire_envs.rules.games import MOUNT_OLYMPUS
from solitaire_envs.rules.record import Rules
from solitaire_envs.text.deals import Deals

Observation = NDArray[Any]

LAST_SEED = 2**256
_FIRST_HIDDEN_DEAL = 2**63  # `info` has room for no larger one.
_MASK = np.dtype(np.int8)
_ONLY_ROW = np.zeros(1, np.int64)


class SolitaireEnv(gym.Env[Observation, Any]):
    """One game at a time. docs/reference.md gives the options and the contract."""

    metadata = render_metadata()

    def __init__(
        self,
        game: str | Rules,
        render_mode: str | None = None,
        *,
        deals: Deals | None = None,
        **options: Any,
    ) -> None:
        check_render_mode(render_mode)
        self._setup = setup = Setup(game, **options)
        self._dealer = Dealer(setup, 1, deals)
        self.metadata = render_metadata()
        self.render_mode = render_mode
        self.observation_space = observation_space(setup.rules, setup.observation)
        self.action_space = gym.spaces.Discrete(setup.actions)
        self._shape, self._dtype = setup.shapes[setup.observation], OBSERVATIONS[setup.observation]
        self._actions, self._raises = setup.actions, setup.illegal_action == "raise"
        self._shown_ends = range(len(ENDS)) if setup.numeric_info else ENDS
        self._dealt_by: np.random.Generator | None = None
        self._deal = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        dealer = self._dealer
        asked_for = None if options is None else dealer.asked_for(options)
        if seed is not None:
            seed = as_whole("the seed", seed, 0, LAST_SEED)
            super().reset(seed=seed)
            dealer.seed([0], [seed])
        elif self.np_random is not self._dealt_by:
            dealer.seed_from(self.np_random)
        self._dealt_by = self.np_random
        dealer.begin(_ONLY_ROW, asked_for)
        deal = deal_number(dealer.episodes["deal"])
        self._deal = deal if deal < _FIRST_HIDDEN_DEAL else 0
        observation, _, _, _, info = self._advance(NO_ACTION)
        return observation, info

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if self._dealt_by is None:
            self._dealer.check_begun()
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < self._actions:
            raise InputError(f"an action is a whole number below {self._actions}, not {action!r}")
        if self._raises and not self.action_masks()[index]:
            raise InputError(f"the mask forbids action {index}")
        return self._advance(index)

    def _advance(self, action: int) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        setup = self._setup
        observation, mask = np.empty(self._shape, self._dtype), np.empty(self._actions, _MASK)
        step = _step_for(setup.observation)
        reward, end = step(setup.settings, self._dealer.episodes, action, observation, mask)
        if end == ILLEGAL and action != NO_ACTION:
            setup.warn_of_illegal_action()
        info = {
            "action_mask": mask,
            "end": self._shown_ends[end],
            "is_success": end == WON,
            "deal": self._deal,
        }
        return observation, reward, end != PLAYING, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions allowed now, under the name that MaskablePPO asks for."""
        self._dealer.check_begun()
        return self._setup.masks(self._dealer.episodes).ravel()

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None = None) -> None:
        """Set what later resets draw from: deals, games and states. None undoes that."""
        self._dealer.set_starts(starts, weights)

    def render(self) -> Any:
        return render_frame(self.game, self.render_mode) if self.render_mode else None

    @property
    def setup(self) -> Setup:
        """Its rules and options, for a network that is made for this env."""
        return self._setup

    @property
    def rules(self) -> Rules:
        return self._setup.rules

    @property
    def game(self) -> Game:
        """A copy of the position. It shows the stock, so it is for logs and not for policies."""
        return self._dealer.game(0)

    @property
    def states(self) -> States:
        """A copy of the episode, as a batch of one. It knows the stock until it is determinized."""
        return self._dealer.states()


@functools.cache
def _step_for(observation: str) -> Callable[..., tuple[float, int]]:
    """The kernel that steps. Looking at its arguments' types would take as long as its work."""
    setup = Setup(MOUNT_OLYMPUS, observation=observation)
    shown = setup.new_observations(1)[0], setup.new_masks(1)[0]
    examples = setup.settings, np.empty(1, EPISODE), NO_ACTION, *shown
    return without_type_checks(compiled(batch.step_and_show), *examples)
