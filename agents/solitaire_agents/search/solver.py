"""The solver. It sees the stock, so in Mount Olympus it wins more than any fair player can."""

import functools
import itertools
import math
import time
from dataclasses import dataclass

import numpy as np

from solitaire_agents.search.best_first import LearnedCost, Search
from solitaire_agents.search.costs import weights_for
from solitaire_agents.search.shortening import shorten
from solitaire_agents.search.tree import bytes_per_node
from solitaire_envs import Game, Move, Rules
from solitaire_envs.engine.records import Records
from solitaire_envs.errors import InputError, check_whole

MAX_POSITIONS = 10**12
MIN_MEMORY_GB = 0.5
_INTERPRETER_BYTES = 400_000_000  # Python, numba and the compiled code.
_MAX_TREE_NODES = 2**30

# A deal that one attempt finds hard is often easy under slightly different weights, so the solver
# restarts often. Only an attempt that can hold every position proves a loss, so they also grow.
_FIRST_ATTEMPT = 100_000
_ATTEMPT_GROWTH = 3
_WEIGHT_JITTER = 0.4


@dataclass(frozen=True)
class Solution:
    verdict: str
    """"won", "lost" (proved by exhaustion) or "unknown" (a limit was reached)."""
    moves: list[Move]
    """For a win, moves that replay in `Game` and in the env. Otherwise empty."""
    positions: int
    """How many positions the search reached."""
    seconds: float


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
    check_limits(seconds, positions, memory_gb)
    _compile_kernels()
    return search_for_win(game, seconds or math.inf, positions or MAX_POSITIONS, memory_gb)


def check_limits(seconds: float | None, positions: int | None, memory_gb: float) -> None:
    if seconds is not None and not seconds > 0:
        raise InputError(f"seconds must be above 0, not {seconds}")
    if positions is not None:
        check_whole("positions", positions, 1, MAX_POSITIONS)
    if not MIN_MEMORY_GB <= memory_gb < math.inf:
        raise InputError(f"the memory limit must be at least {MIN_MEMORY_GB} GB, not {memory_gb}")


def search_for_win(
    game: Game,
    seconds: float,
    positions: int,
    memory_gb: float = 2.0,
    learned_cost: LearnedCost | None = None,
) -> Solution:
    start = time.monotonic()
    deadline = start + seconds
    room = int(memory_gb * 1e9 - _INTERPRETER_BYTES) // bytes_per_node(game.rules)
    largest = min(room, _MAX_TREE_NODES)
    verdict, moves, used = "unknown", [], 0
    is_narrow = True  # Every move is tried only once the likely ones have run out.
    for attempt in itertools.count():
        budget = min(_FIRST_ATTEMPT * _ATTEMPT_GROWTH**attempt, largest, positions - used)
        weights = _weights_for_attempt(game.rules, attempt)
        try:
            search = Search(game, budget, weights, learned_cost, skips_idle_splits=is_narrow)
        except MemoryError:
            break
        search.run(deadline)
        used += search.positions
        if search.has_won:
            verdict, moves = "won", shorten(game, search.winning_line())
        elif search.proves_loss(deadline):
            verdict = "lost"
        is_narrow &= not search.is_exhausted
        del search  # Free its memory before the next attempt takes more.
        is_out_of_means = budget == largest or used >= positions or time.monotonic() > deadline
        if verdict != "unknown" or is_out_of_means:
            break
    return Solution(verdict, moves, used, time.monotonic() - start)


def _weights_for_attempt(rules: Rules, attempt: int) -> Records:
    weights = weights_for(rules)
    if attempt > 0:
        values = weights.view(np.float64)
        values *= np.random.default_rng(attempt).lognormal(0, _WEIGHT_JITTER, len(values))
    return weights


@functools.cache
def _compile_kernels() -> None:
    """Win one tiny game and lose another, so that compiling never counts against a time limit."""
    tiny = Rules(name="tiny", decks=1, piles=2, dealt=4, lowest_rank=11)
    verdicts = set()
    for deal in itertools.count(1):
        verdicts.add(search_for_win(Game(tiny, deal), math.inf, _FIRST_ATTEMPT).verdict)
        if verdicts >= {"won", "lost"}:
            return
