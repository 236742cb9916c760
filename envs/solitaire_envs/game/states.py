"""Many episodes at once, as a value that can be indexed, joined and stepped."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from solitaire_envs.engine import afterstates, batch
from solitaire_envs.engine.episode import EPISODE, Episodes
from solitaire_envs.engine.positions import reshuffle_stocks
from solitaire_envs.engine.records import (
    Actions,
    Flags,
    Masks,
    Observations,
    Rows,
    copy_records,
    join_records,
)
from solitaire_envs.engine.shuffling import MAX_DECK, deal_number, deal_words
from solitaire_envs.engine.starts import begin_all
from solitaire_envs.errors import InputError, as_array, as_list, as_whole
from solitaire_envs.game.game import Game, game_at, position_of
from solitaire_envs.game.owning import OwnsArrays
from solitaire_envs.game.setup import MAX_STATES, OPTIONS, Setup, check_count
from solitaire_envs.rules.record import Rules

MAX_AFTERSTATES = 20_000_000
_NO_DECKS = np.empty((0, MAX_DECK), np.int8)


class _RowError(InputError, IndexError):
    """A row that a batch does not have."""


class States(OwnsArrays):
    """A batch of episodes so far: for each, the position, the recent positions and the idle count.

    Nothing changes one. It knows the order of each stock until it is determinized.
    """

    def __init__(self, setup: Setup, episodes: Episodes) -> None:
        """Not for users, who get states from an env or from `from_games`."""
        self._setup = setup
        self._episodes = episodes

    @staticmethod
    def from_games(games: Iterable[Game], **options: Any) -> "States":
        """Episodes that start at these positions. The options are the env's."""
        listed = [games] if isinstance(games, Game) else _listed("games", games, Game)
        return states_from_games(Setup(listed[0].rules, **options), listed)

    @staticmethod
    def concatenate(batches: Iterable["States"]) -> "States":
        listed = _listed("batches", batches, States)
        setup = listed[0]._setup
        for states in listed:
            setup.check_same(states._setup, OPTIONS)
        check_count(sum(map(len, listed)))
        return States(setup, join_records([states._episodes for states in listed]))

    def __len__(self) -> int:
        return len(self._episodes)

    def __getitem__(self, rows: slice | ArrayLike) -> "States":
        chosen = as_rows(rows, len(self))
        check_count(len(chosen))
        episodes = self._setup.new_episodes(len(chosen))
        return States(self._setup, self._episodes.take(chosen, out=episodes, mode="wrap"))

    def __repr__(self) -> str:
        return f"<States: {len(self):,} of {self.rules.name}>"

    @property
    def rules(self) -> Rules:
        return self._setup.rules

    @property
    def ends(self) -> NDArray[Any]:
        """How each episode has ended, or "" if it has not."""
        return self._setup.shown_ends(self._episodes["end"])

    def game(self, row: int) -> Game:
        """A copy of one row's position."""
        row = as_whole("the row", row, -len(self), len(self) - 1) % len(self)
        episodes = self._episodes[row : row + 1]
        return game_at(self.rules, episodes["position"], deal_number(episodes["deal"]) or None)

    def observe(self, observation: str | None = None) -> Observations:
        """The observation of each row: of the kind named, or else of the env's own."""
        observations = self._setup.new_observations(len(self), observation)
        batch.observe_all(self._setup.settings, self._episodes, observations)
        return observations

    def masks(self) -> Masks:
        return self._setup.masks(self._episodes)

    def keys(self) -> NDArray[np.uint64]:
        """Equal for equal positions. Once there is no stock, the order of piles does not count."""
        keys = np.empty(len(self), np.uint64)
        batch.key_all(self._episodes, keys)
        return keys

    def step(self, actions: ArrayLike) -> tuple["States", NDArray[np.float64]]:
        """The states after an action each, and the rewards. A finished row stays as it is."""
        setup = self._setup
        checked = setup.checked_actions(actions, len(self))
        setup.check_allowed(self._episodes, checked, "row")
        after, rewards = setup.new_episodes(len(self)), np.empty(len(self))
        if batch.step_copies(setup.settings, self._episodes, checked, after, rewards):
            setup.warn_of_illegal_action()
        return States(setup, after), rewards

    def determinize(self, rng: np.random.Generator) -> "States":
        """A copy that a fair player may see: each stock is reshuffled, and its deal number gone."""
        if not isinstance(rng, np.random.Generator):
            raise InputError(f"rng must be a NumPy Generator, not {rng!r}")
        episodes = copy_records(self._episodes)
        episodes["deal"] = 0
        if self.rules.stock:
            reshuffle_stocks(episodes["position"], rng)
        return States(self._setup, episodes)

    def afterstates(self) -> "Afterstates":
        """Every allowed move of every unfinished row, by row and then by action."""
        count = afterstates.count_allowed(self._episodes)
        if count > MAX_AFTERSTATES:
            raise InputError(f"{count:,} afterstates are past the limit of {MAX_AFTERSTATES:,}")
        listing = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, bool)
        afterstates.list_allowed(self._setup.settings, self._episodes, *listing)
        return Afterstates(self, *listing)


class Afterstates(OwnsArrays):
    """Positions after a move and before the stock acts. Nothing here depends on its order."""

    def __init__(self, states: States, rows: Rows, actions: Actions, reveals: Flags) -> None:
        """Not for users, who call `States.afterstates`."""
        self._states = states
        self._moves = np.array([rows, actions])  # Kernels read these, so no user may change them.
        self.rows = rows
        """The row of the state that each move is made in."""
        self.actions = actions
        self.reveals = reveals
        """Whether the stock acts next."""

    def __len__(self) -> int:
        return len(self._moves[0])

    def __repr__(self) -> str:
        return f"<Afterstates: {len(self):,} of {len(self._states):,} states>"

    @functools.cached_property
    def rewards(self) -> NDArray[np.float64]:
        """What each move has earned by the time that the stock acts."""
        states, rewards = self._states, np.empty(len(self))
        settings, (rows, actions) = states._setup.settings, self._moves
        afterstates.reward_afterstates(settings, states._episodes, rows, actions, rewards)
        return rewards

    def observe(self, observation: str | None = None) -> Observations:
        setup, episodes = self._states._setup, self._states._episodes
        observations = setup.new_observations(len(self), observation)
        rows, actions = self._moves
        afterstates.observe_afterstates(setup.settings, episodes, rows, actions, observations)
        return observations


def as_rows(rows: slice | ArrayLike, count: int) -> Rows:
    """The rows, out of `count`, that an index picks. Kernels can take them: none is negative."""
    if isinstance(rows, slice):
        try:
            return np.arange(*rows.indices(count))
        except (TypeError, ValueError) as error:
            raise _RowError(f"{rows} picks no rows: {error}") from None
    given = np.atleast_1d(as_array("rows", rows))
    if given.dtype == bool and given.shape == (count,):
        return np.flatnonzero(given)
    if isinstance(rows, tuple) or given.ndim > 1 or (given.size and given.dtype.kind not in "iu"):
        raise _RowError(
            f"rows are a slice, whole numbers or {count} bools, "
            f"not {given.dtype} of shape {given.shape}"
        )
    lowest, highest = (int(given.min()), int(given.max())) if given.size else (0, -1)
    if lowest < -count or highest >= count:
        raise _RowError(f"a row is out of range: there are {count:,}")
    chosen = given.astype(np.int64)
    return chosen % count if lowest < 0 else chosen


def _listed(name: str, given: object, kind: type) -> list[Any]:
    listed = as_list(name, given, MAX_STATES, in_order=True)
    if not listed or not all(isinstance(each, kind) for each in listed):
        raise InputError(f"{name} must be a list of at least one {kind.__name__}, and nothing else")
    return listed


def states_from_games(setup: Setup, games: Sequence[Game]) -> States:
    if any(game.rules != setup.rules for game in games):
        raise InputError(f"a game was made under other rules than {setup.rules.full_title}")
    episodes = np.zeros(len(games), EPISODE)
    episodes["position"] = join_records([position_of(game) for game in games])
    words = deal_words([game.deal or 0 for game in games])
    begin_all(setup.settings, episodes, np.arange(len(episodes)), words, _NO_DECKS)
    return States(setup, episodes)


def step_unchecked(states: States, actions: Actions) -> States:
    """For actions that are each in range or NO_ACTION. A forbidden one gives no warning."""
    setup = states._setup
    after = setup.new_episodes(len(states))
    batch.step_copies(setup.settings, states._episodes, actions, after, np.empty(len(states)))
    return States(setup, after)


def episodes_of(states: States) -> Episodes:
    """The engine's own records, for kernels to read. They must not be changed."""
    return states._episodes


def setup_of(states: States) -> Setup:
    return states._setup
