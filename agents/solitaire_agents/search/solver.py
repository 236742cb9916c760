"""The solver. It sees the stock, so in Mount Olympus it wins more than any fair player can."""

import functools
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from solitaire_agents.hand_made.costs import WeightsArray, weights_for
from solitaire_agents.hand_made.relaxation import (
    BYTES_PER_STATE,
    Relaxation,
    is_first_lost,
    new_relaxation,
)
from solitaire_agents.search.best_first import LearnedCost, Search
from solitaire_agents.search.shortening import shorten
from solitaire_agents.search.tree import bytes_per_node
from solitaire_envs import Game, Move, Rules
from solitaire_envs.engine.records import rules_array
from solitaire_envs.errors import InputError, as_positive, as_real, as_whole
from solitaire_envs.game.game import position_of

MAX_POSITIONS = 10**12
MIN_MEMORY_GB = 0.5
_INTERPRETER_BYTES = 400_000_000  # Python, numba and the compiled code.
_MAX_TREE_NODES = 2**30

# A deal that one attempt finds hard is often easy under slightly different weights, so the solver
# restarts often. Only an attempt that can hold every position proves a loss, so they also grow.
_FIRST_ATTEMPT = 100_000
_ATTEMPT_GROWTH = 3
_WEIGHT_JITTER = 0.4

_MOST_RELAXED = 2_000_000
_RELAXATIONS_IN_MEMORY = 4  # It gets at most a quarter.
_POSITIONS_IN_A_RELAXED_STATE = 3  # Of the budget, for the relaxation of the position itself.


@dataclass(frozen=True)
class Solution:
    verdict: str
    """"won", "lost" (proved) or "unknown" (a limit was reached)."""
    moves: list[Move]
    """For a win, moves that replay in `Game` and in the env. Otherwise empty."""
    positions: int
    """How many positions the search reached."""
    seconds: float


@dataclass
class Limits:
    """Checked, and fit for JSON."""

    seconds: float | None
    positions: int | None
    memory_gb: float = 2.0

    def __post_init__(self) -> None:
        is_timed = self.seconds not in (None, math.inf)
        self.seconds = as_positive("seconds", self.seconds) if is_timed else None
        if self.positions is not None:
            self.positions = as_whole("positions", self.positions, 1, MAX_POSITIONS)
        self.memory_gb = as_real("the memory limit in GB", self.memory_gb, MIN_MEMORY_GB)


class Clock:
    """A limit on time that starts now, and that a person may cut short."""

    def __init__(self, seconds: float = math.inf, is_cancelled: Callable[[], bool] = bool) -> None:
        self._start, self._seconds, self._is_cancelled = time.monotonic(), seconds, is_cancelled

    @property
    def share_used(self) -> float:
        return (time.monotonic() - self._start) / self._seconds

    def is_up(self) -> bool:
        return self.share_used > 1 or self._is_cancelled()


def solve(
    game: Game,
    *,
    seconds: float | None = 10.0,
    positions: int | None = None,
    memory_gb: float = 2.0,
) -> Solution:
    """Find out whether a position can be won by a player who sees everything, the stock included.

    The result is the same on every run, unless the seconds run out.
    """
    if not isinstance(game, Game):
        raise InputError(f"solve takes a Game, not {game!r}")
    limits = Limits(seconds, positions, memory_gb)
    warm_up_solver()
    clock = Clock(limits.seconds or math.inf)
    return search_for_win(game, clock, limits.positions or MAX_POSITIONS, limits.memory_gb)


def search_for_win(
    game: Game,
    clock: Clock,
    positions: int = MAX_POSITIONS,
    memory_gb: float = 2.0,
    learned_cost: LearnedCost | None = None,
    prunes_from: float = 1,
) -> Solution:
    """The relaxation is tried on the position, and from attempt `prunes_from` on later ones."""
    start = time.monotonic()
    spare_bytes = int(memory_gb * 1e9 - _INTERPRETER_BYTES)
    relaxed_states = min(spare_bytes // _RELAXATIONS_IN_MEMORY // BYTES_PER_STATE, _MOST_RELAXED)
    room = (spare_bytes - relaxed_states * BYTES_PER_STATE) // bytes_per_node(game.rules)
    largest = min(room, _MAX_TREE_NODES)
    verdict, moves, used = "unknown", [], 0
    is_narrow = True  # Every move is tried only once the likely ones have run out.
    for attempt in itertools.count():
        budget = min(_FIRST_ATTEMPT * _ATTEMPT_GROWTH**attempt, largest, positions - used)
        weights = _weights_for_attempt(game.rules, attempt)
        relaxation = new_relaxation(min(budget + _FIRST_ATTEMPT, relaxed_states))
        if _loses_relaxation(game, relaxation, budget):
            verdict = "lost"
            break
        try:
            search = Search(
                game,
                budget,
                weights,
                learned_cost,
                skips_idle_splits=is_narrow,
                relaxation=relaxation if attempt >= prunes_from else None,
            )
        except MemoryError:
            break
        search.run(clock.is_up)
        used += search.positions
        if search.has_won:
            verdict, moves = "won", shorten(game, search.winning_line())
        elif search.proves_loss(clock.is_up):
            verdict = "lost"
        is_narrow &= not search.is_exhausted
        del search, relaxation  # Free its memory before the next attempt takes more.
        is_out_of_means = budget == largest or used >= positions or clock.is_up()
        if verdict != "unknown" or is_out_of_means:
            break
    return Solution(verdict, moves, used, time.monotonic() - start)


def _loses_relaxation(game: Game, relaxation: Relaxation, budget: int) -> bool:
    states = min(budget // _POSITIONS_IN_A_RELAXED_STATE, len(relaxation.states))
    return is_first_lost(rules_array(game.rules), position_of(game), relaxation, states)


def _weights_for_attempt(rules: Rules, attempt: int) -> WeightsArray:
    weights = weights_for(rules)
    if attempt > 0:
        values = weights.view(np.float64)
        values *= np.random.default_rng(attempt).lognormal(0, _WEIGHT_JITTER, len(values))
    return weights


@functools.cache
def warm_up_solver() -> None:
    """Win one tiny game and lose another, so that compiling never counts against a time limit."""
    # It has a stock, or the relaxation would prove each loss, and the search's proof go unused.
    tiny = Rules(name="tiny", decks=1, piles=2, dealt=3, lowest_rank=11)
    verdicts = set()
    for deal in itertools.count(1):
        verdicts.add(search_for_win(Game(tiny, deal), Clock(), _FIRST_ATTEMPT).verdict)
        if verdicts >= {"won", "lost"}:
            return
