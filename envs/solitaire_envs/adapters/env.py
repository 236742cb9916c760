"""The single env."""

import operator
from typing import Any, SupportsIndex

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_envs.adapters.setup import EnvSetup, deal_streams, random_deal_streams
from solitaire_envs.engine import episode as engine
from solitaire_envs.engine.episode import ENDS, EPISODE, ILLEGAL, PLAYING, WON
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import Game
from solitaire_envs.rules.record import Rules

Observation = NDArray[Any]


class SolitaireEnv(gym.Env[Observation, SupportsIndex]):
    """One game at a time. docs/envs.md gives the options and the contract."""

    metadata = {"render_modes": []}  # noqa: RUF012 (Gymnasium reads it from the class)

    def __init__(self, game: str | Rules, render_mode: str | None = None, **options: Any) -> None:
        self._setup = EnvSetup(game, **options)
        self.metadata = dict(self.metadata)  # Gymnasium's vector envs write into it.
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
        settings, episode = setup.settings[0], self._episodes[0]
        if game is None:
            engine.begin_drawn_deal(settings, episode, setup.deals)
        else:
            setup.begin_at(self._episodes, 0, game)
        self._has_reset = True
        self._deal = engine.reported_deal(episode)
        observation = np.empty(setup.observation_size, setup.observation_type)
        engine.write_observation(settings, episode, observation)
        return observation, self._info(self.action_masks().view(np.int8), int(episode["end"]))

    def step(self, action: SupportsIndex) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        setup = self._setup
        self._check_reset()
        try:
            index = operator.index(action)
        except TypeError:
            index = -1
        if not 0 <= index < setup.actions:
            raise InputError(f"an action is a whole number below {setup.actions}, not {action!r}")
        if setup.raises_on_illegal and engine.forbids(self._episodes[0], index):
            raise InputError(f"the mask forbids action {index}")
        observation = np.empty(setup.observation_size, setup.observation_type)
        mask = np.empty(setup.actions, np.int8)
        reward, end = engine.step_and_show(setup.settings, self._episodes, index, observation, mask)
        if end == ILLEGAL:
            setup.warn_of_illegal_action()
        return observation, reward, end != PLAYING, False, self._info(mask, end)

    def action_masks(self) -> NDArray[np.bool_]:
        """The actions allowed now, under the name that MaskablePPO asks for."""
        self._check_reset()
        mask = np.empty(self._setup.actions, np.int8)
        engine.write_mask(self._episodes[0], mask)
        return mask.view(np.bool_)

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
