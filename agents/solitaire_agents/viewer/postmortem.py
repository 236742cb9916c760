"""Finding the move at which a game stopped being winnable."""

import bisect
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from solitaire_envs import Game


@dataclass(frozen=True)
class TurningPoint:
    """What was proved about a game's positions, each named by the number of moves before it."""

    last_winnable: int | None
    first_lost: int | None


def find_turning_point(positions: Sequence[Game], judge: Callable[[Game], str]) -> TurningPoint:
    """Bisect the game: all before a winnable position are winnable, and all after a lost one lost.

    `judge` says "won", "lost" or "unknown". An unknown leaves a gap, never a wrong answer.
    """

    @functools.cache
    def verdict(moves: int) -> str:
        return judge(positions[moves])

    count = len(positions)
    if verdict(count - 1) == "won":
        return TurningPoint(count - 1, None)
    lost = bisect.bisect_left(range(count), True, key=lambda moves: verdict(moves) == "lost")
    # A second pass over the same range meets the same positions until the first unknown one.
    unproved = bisect.bisect_left(range(count), True, key=lambda moves: verdict(moves) != "won")
    return TurningPoint(unproved - 1 if unproved else None, lost if lost < count else None)


def explain(point: TurningPoint, moves: Sequence[str]) -> str:
    winnable, lost = point.last_winnable, point.first_lost
    if winnable == len(moves):
        return "No move threw the game away: it was winnable to the end."
    if lost == 0:
        return "The game could not be won from the start."
    if winnable is not None and lost == winnable + 1:
        return f"Move {lost} ({moves[winnable]}) lost the game. Before it, the game could be won."
    known = ["The solver could not tell which move lost the game, if any did."]
    if winnable is not None:
        known.append(f"It could be won before move {winnable + 1}.")
    if lost is not None:
        known.append(f"It could not be won after move {lost}.")
    return " ".join(known)
