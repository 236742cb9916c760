"""Where an env's episodes start: what a reset asks for, or else a draw from its pool."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.engine.compiling import compiled
from solitaire_envs.engine.episode import EPISODE, Episodes
from solitaire_envs.engine.records import Rows, copy_records, join_records
from solitaire_envs.engine.shuffling import DealWords, deal_words, shuffled_decks
from solitaire_envs.engine.starts import NEXT_DEAL, begin_all, begin_training_deals, draw_all
from solitaire_envs.errors import InputError, as_array, as_list, check_choice
from solitaire_envs.game.game import Game
from solitaire_envs.game.owning import OwnsArrays, owned
from solitaire_envs.game.setup import HISTORY_OPTIONS, MAX_STATES, Setup, check_count
from solitaire_envs.game.states import (
    States,
    episodes_of,
    setup_of,
    states_from_games,
)
from solitaire_envs.rules.deals import LAST_DEAL, as_deal
from solitaire_envs.text.deals import Deals, list_deals

Starts: TypeAlias = Deals | Game | States | Iterable[int | Game | States]

_STREAM_STATES = 2**64
_DRAWS = 2**63
_RESET_OPTIONS = ("deal", "game", "states")
_OTHERS_OPTIONS = ("minari_autoseed",)  # Meant for a wrapper, which passes it on.


class Pool(NamedTuple):
    """Starts, each a deal or an episode."""

    deals: DealWords
    episodes: Episodes
    sources: Rows | None = None
    """For each start its row of `episodes`, or -1 for a deal. None if all are deals."""
    shares: NDArray[np.float64] | None = None
    """The chance to draw each start or one before it. None if all are alike."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _owning_pool, tuple(self)


def _owning_pool(*parts: Any) -> Pool:
    return Pool._make(map(owned, parts))


_NO_EPISODES = np.empty(0, EPISODE)


class Dealer(OwnsArrays):
    """An env's episodes, and the means to start them."""

    def __init__(self, setup: Setup, count: int, deals: Deals | None) -> None:
        self._setup = setup
        self._own_pool = None if deals is None else self._read(list_deals(deals, setup.rules))
        self._pool = self._own_pool
        self._episodes = np.zeros(count, EPISODE)
        self.streams = np.zeros(count, np.uint64)
        self._next_deals = np.zeros(count, NEXT_DEAL)  # They follow from the streams.
        self.has_begun = False

    @property
    def episodes(self) -> Episodes:
        return self._episodes

    @episodes.setter
    def episodes(self, episodes: Episodes) -> None:
        """Copied, because a step writes into them without a look at their type or their length."""
        self._episodes[:] = episodes

    @property
    def chosen_pool(self) -> Pool | None:
        """The one that `set_starts` has put in place of the env's own, if any."""
        return None if self._pool is self._own_pool else self._pool

    @chosen_pool.setter
    def chosen_pool(self, pool: Pool | None) -> None:
        self._pool = self._own_pool if pool is None else pool

    def check_begun(self) -> None:
        if not self.has_begun:
            raise gym.error.ResetNeeded("call reset() before using the env")

    def states(self) -> States:
        self.check_begun()
        return States(self._setup, copy_records(self.episodes))

    def game(self, row: int) -> Game:
        self.check_begun()
        return States(self._setup, self.episodes).game(row)

    def seed_from(self, rng: np.random.Generator) -> None:
        self.streams[:] = rng.integers(_STREAM_STATES, size=len(self.streams), dtype=np.uint64)

    def seed(self, rows: Sequence[int], seeds: Sequence[int]) -> None:
        self.streams[rows] = np.array([seed % _STREAM_STATES for seed in seeds], np.uint64)

    def set_starts(self, starts: Starts | None, weights: ArrayLike | None) -> None:
        if starts is None and weights is not None:
            raise InputError("weights need starts to weigh")
        if isinstance(starts, str | os.PathLike):
            starts = list_deals(starts, self._setup.rules)
        pool = self._own_pool
        if starts is not None:
            pool = self._read(_as_starts(starts, in_order=weights is not None))
        if pool is not None and weights is not None:
            pool = pool._replace(shares=_shares(weights, len(pool.deals)))
        self._pool = pool

    def asked_for(self, options: Mapping[str, Any]) -> Pool | None:
        """The starts that a reset's options name: one for each env, or one for all."""
        given = [option for option in as_options(options) if option not in _OTHERS_OPTIONS]
        if not given:
            return None
        option, *others = (check_choice("reset option", it, _RESET_OPTIONS) for it in given)
        if others:
            raise InputError(f"give a reset {option!r} or {others[0]!r}, not both")
        starts = options[option]
        is_one = isinstance(starts, str) or not isinstance(starts, Iterable | States)
        listed = _as_starts(starts, in_order=True)
        if option == "deal":
            pool = Pool(deal_words(_as_deals(listed)), _NO_EPISODES)
        else:
            kind = Game if option == "game" else States
            if not all(isinstance(start, kind) for start in listed):
                raise InputError(
                    f"the reset option {option!r} must be a {kind.__name__}, or a list"
                )
            pool = self._read(listed)
        if not is_one and len(pool.deals) != len(self.episodes):
            raise InputError(
                f"the reset option {option!r} has {len(pool.deals):,} starts, "
                f"but there must be {len(self.episodes):,}: one for each env"
            )
        return pool

    def begin(self, rows: Rows, asked_for: Pool | None = None) -> None:
        self.has_begun = True
        if asked_for is not None:
            self._begin_from(asked_for, rows % len(asked_for.deals), rows)
        elif self._pool is None:
            begin = compiled(begin_training_deals)
            begin(self._setup.settings, self._episodes, rows, self.streams, self._next_deals)
        else:
            self._begin_from(self._pool, self._draw_from(self._pool, rows), rows)

    def _draw_from(self, pool: Pool, rows: Rows) -> Rows:
        draws = np.empty(len(rows), np.int64)
        draw_all(self.streams, rows, draws)
        if pool.shares is None:
            return draws % len(pool.deals)
        return pool.shares.searchsorted((draws + 0.5) / _DRAWS)

    def _begin_from(self, pool: Pool, picks: Rows, rows: Rows) -> None:
        if pool.sources is not None:
            sources = pool.sources[picks]
            is_deal = sources < 0
            self.episodes.put(rows[~is_deal], pool.episodes.take(sources[~is_deal]))
            picks, rows = picks[is_deal], rows[is_deal]
        deals = pool.deals.take(picks, axis=0)
        decks = shuffled_decks(self._setup.rules_array, deals)
        begin_all(self._setup.settings, self._episodes, rows, deals, decks)

    def _read(self, listed: list[Any]) -> Pool:
        """Check some starts, and copy them."""
        games = [start for start in listed if isinstance(start, Game)]
        batches = [start for start in listed if isinstance(start, States)]
        count = len(listed) - len(batches) + sum(map(len, batches))
        check_count(count)
        if count == 0:
            raise InputError("give at least one start")
        if not games and not batches:
            return Pool(deal_words(_as_deals(listed)), _NO_EPISODES)
        for states in batches:
            self._setup.check_same(setup_of(states), HISTORY_OPTIONS)
        begun = episodes_of(states_from_games(self._setup, games)) if games else _NO_EPISODES
        one_by_one = iter(begun.reshape(-1, 1))
        deals: list[int] = []
        parts = []
        for start in listed:
            if isinstance(start, Game | States):
                parts.append(next(one_by_one) if isinstance(start, Game) else episodes_of(start))
                deals += [0] * len(parts[-1])
            else:
                deals.append(as_deal(start))
        is_episode = np.array([deal == 0 for deal in deals])
        sources = np.where(is_episode, is_episode.cumsum() - 1, -1)
        return Pool(deal_words(deals), join_records(parts), sources)


def as_options(options: object) -> dict[str, Any]:
    """A copy of a reset's options."""
    if not isinstance(options, Mapping):
        raise InputError(f"a reset's options must be a dict, not {type(options).__name__}")
    return dict(options)


def _as_starts(starts: object, in_order: bool) -> list[Any]:
    if isinstance(starts, str | States) or not isinstance(starts, Iterable):
        return [starts]
    if isinstance(starts, np.ndarray) and starts.ndim == 0:
        return [starts.item()]
    return as_list("starts", starts, MAX_STATES, in_order=in_order)


def _as_deals(given: list[Any]) -> list[int]:
    if set(map(type, given)) == {int} and min(given) >= 1 and max(given) <= LAST_DEAL:
        return given  # The usual case, at a tenth of the cost.
    return [as_deal(deal) for deal in given]


def _shares(weights: ArrayLike, count: int) -> NDArray[np.float64]:
    given = as_array("weights", weights)
    if given.shape != (count,) or given.dtype.kind not in "iufb":
        raise InputError(
            f"weights must be {count:,} numbers, one for each start, "
            f"not {given.dtype} of shape {given.shape}"
        )
    if not (np.isfinite(given).all() and given.min() >= 0 and given.max() > 0):
        raise InputError("weights must be finite, none negative, and not all zero")
    totals = np.cumsum(given / given.max(), dtype=np.float64)
    return np.asarray(totals / totals[-1])
