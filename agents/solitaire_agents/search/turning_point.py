"""Finding the move at which a game stopped being winnable."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from solitaire_agents.search.solver import Clock, search_for_win
from solitaire_envs import Game

_FIRST_BUDGET = 100_000
_BUDGET_GROWTH = 4
_LAST_BUDGET = 30_000_000


@dataclass(frozen=True)
class TurningPoint:
    """What was proved about a game's positions, each named by the number of moves before it."""

    last_winnable: int | None = None
    first_lost: int | None = None
    budget: int = field(default=_FIRST_BUDGET, compare=False)
    undecided: Sequence[int] = field(default=(), compare=False)
    """Those for which `budget` was too little. With the two, a later search can go on."""


def find_turning_point(
    positions: Sequence[Game], clock: Clock, known: TurningPoint | None = None
) -> TurningPoint:
    def judge(moves: int, budget: int) -> str:
        return search_for_win(positions[moves], clock, budget, prunes_from=0).verdict

    return bisect_game(len(positions), judge, clock.is_up, known)


def bisect_game(
    count: int,
    judge: Callable[[int, int], str],
    is_time_up: Callable[[], bool],
    known: TurningPoint | None = None,
) -> TurningPoint:
    """All before a winnable position are winnable, and all after a lost one are lost.

    `judge` says "won", "lost" or "unknown" within a budget. Both ends close in on the unknown
    positions, which then get a larger one. So an unknown leaves a gap, never a wrong answer.
    """
    known = known or TurningPoint()
    won = -1 if known.last_winnable is None else known.last_winnable
    lost = count if known.first_lost is None else known.first_lost
    budget, unknown = known.budget, list(known.undecided)
    while lost - won > 1 and budget <= _LAST_BUDGET and not is_time_up():
        unknown = [moves for moves in unknown if won < moves < lost]
        gaps = [(won, min(unknown)), (max(unknown), lost)] if unknown else [(won, lost)]
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        if high - low == 1:
            unknown, budget = [], budget * _BUDGET_GROWTH
            continue
        middle = (low + high) // 2
        verdict = judge(middle, budget)
        if verdict == "won":
            won = middle
        elif verdict == "lost":
            lost = middle
        else:
            unknown.append(middle)
    return TurningPoint(won if won >= 0 else None, lost if lost < count else None, budget, unknown)
