"""What the single env and the vector env share."""

import warnings
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from solitaire_envs.engine import batch
from solitaire_envs.engine.dealing import deal_number, deal_words
from solitaire_envs.engine.episode import SETTINGS, begin
from solitaire_envs.engine.observations import (
    HIGHEST_CELL,
    IDLE_BASE,
    OBSERVATIONS,
    observation_size,
)
from solitaire_envs.engine.records import Records, rules_array
from solitaire_envs.engine.rewards import REWARDS
from solitaire_envs.errors import InputError, check_choice, check_flag, check_whole
from solitaire_envs.game.game import Game, game_at, position_of
from solitaire_envs.rules.deals import Deals, list_deals
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import Rules

MAX_IDLE_MOVES = 100
ILLEGAL_ACTIONS = ("terminate", "raise", "ignore")
_STREAM_STATES = 2**64


class Shown(NamedTuple):
    """What the kernels write for each env, in the order in which they take it."""

    observations: NDArray[Any]
    masks: NDArray[np.int8]
    ends: NDArray[np.int8]
    deals: NDArray[np.int64]


class EnvSetup:
    """An env's options, with the work that is the same for one episode as for many."""

    def __init__(
        self,
        game: str | Rules,
        *,
        observation: str = "features",
        reward: str = "cards",
        deals: Deals | None = None,
        mask_repeats: bool = True,
        max_idle_moves: int = MAX_IDLE_MOVES,
        illegal_action: str = "terminate",
        open_spaces: bool | None = None,
        split_runs: bool | None = None,
    ) -> None:
        check_choice("observation", observation, OBSERVATIONS)
        check_choice("reward", reward, REWARDS)
        check_choice("illegal_action", illegal_action, ILLEGAL_ACTIONS)
        check_flag("mask_repeats", mask_repeats)
        check_whole("max_idle_moves", max_idle_moves, 1, IDLE_BASE**2)
        self.rules = find_rules(game, open_spaces=open_spaces, split_runs=split_runs)
        self.deals = deal_words([] if deals is None else list_deals(deals, self.rules))
        self.raises_on_illegal = illegal_action == "raise"
        self.actions = self.rules.actions
        self.observation_size = observation_size(self.rules, observation)
        self.observation_type = OBSERVATIONS[observation]
        self._highest_entry = HIGHEST_CELL if observation == "cards" else 1
        self._has_warned = False

        self.settings = np.zeros(1, SETTINGS)
        self.settings["rules"] = rules_array(self.rules)
        self.settings["max_idle_moves"] = max_idle_moves
        self.settings["reward"] = REWARDS.index(reward)
        self.settings["mask_repeats"] = mask_repeats
        self.settings["ignore_illegal"] = illegal_action == "ignore"

    def observation_space(self) -> gym.spaces.Box:
        shape = (self.observation_size,)
        return gym.spaces.Box(0, self._highest_entry, shape, self.observation_type)

    def action_space(self) -> "gym.spaces.Discrete[np.int64]":
        return gym.spaces.Discrete(self.actions)

    def starting_game(self, options: dict[str, Any]) -> Game | None:
        """The position that a reset's options ask for, if any."""
        for option in options:
            check_choice("reset option", option, ("deal", "game"))
        if len(options) > 1:
            raise InputError("give a reset a deal or a game, not both")
        if "deal" in options:
            return Game(self.rules, options["deal"])
        game = options.get("game")
        if options and not isinstance(game, Game):
            raise InputError(f"the reset option 'game' must be a Game, not {game!r}")
        if game is not None and game.rules != self.rules:
            raise InputError("the game was made under other rules or rule options than the env")
        return game

    def begin(self, episodes: Records, chosen: NDArray[np.bool_], game: Game | None) -> None:
        """Start the chosen episodes, each from `game` or else from its own next deal."""
        if game is None:
            batch.begin_all(self.settings[0], self.deals, episodes, chosen)
        else:
            for env in np.flatnonzero(chosen):
                self.begin_at(episodes, int(env), game)

    def begin_at(self, episodes: Records, env: int, game: Game) -> None:
        episodes["position"][env] = position_of(game)[0]
        episodes["deal"][env] = deal_words([game.deal or 0])[0]
        begin(self.settings[0], episodes[env])

    def blank(self, count: int) -> Shown:
        return Shown(
            np.empty((count, self.observation_size), self.observation_type),
            np.empty((count, self.actions), np.int8),
            np.empty(count, np.int8),
            np.empty(count, np.int64),
        )

    def show(self, episodes: Records) -> Shown:
        shown = self.blank(len(episodes))
        batch.show_all(self.settings[0], episodes, *shown)
        return shown

    def masks(self, episodes: Records) -> NDArray[np.bool_]:
        masks = np.empty((len(episodes), self.actions), np.int8)
        batch.mask_all(episodes, masks)
        return masks.view(np.bool_)

    def game_of(self, episodes: Records, env: int) -> Game:
        deal = deal_number(episodes["deal"][env]) or None
        return game_at(self.rules, episodes["position"][env : env + 1], deal)

    def warn_of_illegal_action(self) -> None:
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "an action that the mask forbids ended the episode: choose from "
                "info['action_mask'], or set illegal_action to 'raise' or 'ignore'",
                stacklevel=3,
            )


def deal_streams(seeds: list[int]) -> NDArray[np.uint64]:
    """The states that start each seed's stream of deals."""
    return np.array([seed % _STREAM_STATES for seed in seeds], np.uint64)


def random_deal_streams(rng: np.random.Generator, count: int) -> NDArray[np.uint64]:
    return rng.integers(_STREAM_STATES, size=count, dtype=np.uint64)
