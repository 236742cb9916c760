"""The solver's work on one game, as a line of a solver file."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

from solitaire_agents.jobs.journal import Line
from solitaire_agents.jobs.saved import rules_fields
from solitaire_agents.search.solver import check_limits, solve
from solitaire_envs import Game, Rules

_SECONDS_DIGITS = 4


@dataclass(frozen=True)
class Limits:
    seconds: float | None
    positions: int | None
    memory_gb: float

    def __post_init__(self) -> None:
        check_limits(self.seconds, self.positions, self.memory_gb)
        if self.seconds == math.inf:  # JSON has no infinity.
            object.__setattr__(self, "seconds", None)


@dataclass(frozen=True)
class Solving:
    """The work of solving deals, to give to `run_jobs`."""

    rules: Rules
    limits: Limits

    def __call__(self, deal: int) -> Iterator[Line]:
        yield solved_line(Game(self.rules, deal), self.limits, {"deal": deal})


def solved_line(game: Game, limits: Limits, start: Line) -> Line:
    """`start` holds the fields that say where the game begins."""
    solution = solve(game, **asdict(limits))
    return {
        **rules_fields(game.rules),
        **start,
        "verdict": solution.verdict,
        "sees_stock": bool(game.stock),
        "positions": solution.positions,
        "seconds": round(solution.seconds, _SECONDS_DIGITS),
        "limits": asdict(limits),
        "moves": [str(move) for move in solution.moves],
    }
