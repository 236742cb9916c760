"""Finding the move at which a game stopped being winnable."""

import bisect
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from solitaire_agents.search.solver import Clock, search_for_win
from solitaire_envs import Game


@dataclass(frozen=True)
class TurningPoint:
    """What was proved about a game's positions, each named by the number of moves before it."""

    last_winnable: int | None
    first_lost: int | None


def find_turning_point(positions: Sequence[Game], clock: Clock) -> TurningPoint:
    """Bisect the game: all before a winnable position are winnable, and all after a lost one lost.

    `judge` says "won", "lost" or "unknown". An unknown leaves a gap, never a wrong answer.
    """

    @functools.cache
    def verdict(moves: int) -> str:
        return search_for_win(positions[moves], clock).verdict

    count = len(positions)
    if verdict(count - 1) == "won":
        return TurningPoint(count - 1, None)
    lost = bisect.bisect_left(range(count), True, key=lambda moves: verdict(moves) == "lost")
    # A second pass over the same range meets the same positions until the first unknown one.
    unproved = bisect.bisect_left(range(count), True, key=lambda moves: verdict(moves) != "won")
    return TurningPoint(unproved - 1 if unproved else None, lost if lost < count else None)
