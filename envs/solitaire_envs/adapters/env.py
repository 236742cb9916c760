"""The single env."""

import operator
from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_envs.adapters.rendering import check_render_mode, render_frame, render_metadata
from solitaire_envs.adapters.setup import EnvSetup, deal_streams, random_deal_streams
from solitaire_envs.engine.episode import (
    ENDS,
    EPISODE,
    ILLEGAL,
    PLAYING,
    WON,
    forbids,
    step_and_show,
)
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import Game
from solitaire_envs.rules.record import Rules

Observation = NDArray[Any]


class SolitaireEnv(gym.Env[Observation, Any]):
    """One game at a time. docs/envs.md gives the options and the contract."""

    metadata = render_metadata()

    def __init__(self, game: str | Rules, render_mode: str | None = None, **options: Any) -> None:
        check_render_mode(render_mode)
        self._setup = EnvSetup(game, **options)
        self.metadata = render_metadata()
        self.render_mode = render_mode
        self.observation_space = self._setup.observation_space()
        self.action_space = self._setup.action_space()
        self._episodes = np.zeros(1, EPISODE)
        self._has_reset = False
        self._deal = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        setup = self._setup
        game = setup.starting_game(options or {})
        super().reset(seed=seed)
        if seed is not None:
            self._episodes["deal_stream"] = deal_streams([seed])
        elif not self._has_reset:
            self._episodes["deal_stream"] = random_deal_streams(self.np_random, 1)
        setup.begin(self._episodes, np.ones(1, bool), game)
        self._has_reset = True
        shown = setup.show(self._episodes)
        self._deal = shown.deals.item()
        return shown.observations[0], self._info(shown.masks[0], shown.ends.item())

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        setup = self._setup
        self._check_reset()
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < setup.actions:
            raise InputError(f"an action is a whole number below {setup.actions}, not {action!r}")
        if setup.raises_on_illegal and forbids(self._episodes[0], index):
            raise InputError(f"the mask forbids action {index}")
        observation: Observation = np.empty(setup.observation_size, setup.observation_type)
        mask = np.empty(setup.actions, np.int8)
        reward, end = step_and_show(setup.settings, self._episodes, index, observation, mask)
        if end == ILLEGAL:
            setup.warn_of_illegal_action()
        return observation, reward, end != PLAYING, False, self._info(mask, end)

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions allowed now, under the name that MaskablePPO asks for."""
        self._check_reset()
        return self._setup.masks(self._episodes).ravel()

    def render(self) -> Any:
        return render_frame(self.game, self.render_mode) if self.render_mode else None

    @property
    def game(self) -> Game:
        """A copy of the position. It shows the stock, so it is for logs and not for policies."""
        self._check_reset()
        return self._setup.game_of(self._episodes, 0)

    def _check_reset(self) -> None:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset() before using the env")

    def _info(self, mask: NDArray[np.int8], end: int) -> dict[str, Any]:
        return {"action_mask": mask, "end": ENDS[end], "is_success": end == WON, "deal": self._deal}
