"""The solver's speed, and the share of deals that it has decided by each time, on one core.

The solver sees the stock. Its limit is in wall-clock seconds, so run this on an idle machine.
"""

import sys
import tempfile
from dataclasses import dataclass

from solitaire_agents import evaluate, solve
from solitaire_agents.cli.flags import read_flags
from solitaire_agents.search.solver import Clock
from solitaire_agents.search.turning_point import find_turning_point
from solitaire_agents.viewer.history import History
from solitaire_envs import CASTLE_MOUNT, Game, Move
from solitaire_envs.rules.games import BENCHMARK_GAMES
from solitaire_envs.text.deals import list_deals
from solitaire_envs.text.saved_games import read_games

SECONDS = (0.1, 1, 2, 10)


@dataclass
class Options:
    """Time the solver, and the finder of losing moves."""

    deals: str = "validation:500"
    finder_deals: str = "validation:100"


def report_solver(deals: str) -> None:
    times = " | ".join(f"{seconds} s" for seconds in SECONDS)
    print(f"| won / decided within | {times} | positions a second | moves in a win |")
    print("| --- " * (len(SECONDS) + 3) + "|")
    for rules in BENCHMARK_GAMES:
        games = (Game(rules, deal) for deal in list_deals(deals, rules))
        solutions = [solve(game, seconds=max(SECONDS)) for game in games]
        cells = [rules.title]
        for seconds in SECONDS:
            verdicts = [solution.verdict for solution in solutions if solution.seconds <= seconds]
            won, lost = (verdicts.count(verdict) / len(solutions) for verdict in ("won", "lost"))
            cells.append(f"{won:.1%} / {won + lost:.1%}")
        speed = sum(each.positions for each in solutions) / sum(each.seconds for each in solutions)
        lengths = [len(solution.moves) for solution in solutions if solution.moves]
        cells += [f"{speed:,.0f}", f"{sum(lengths) / len(lengths):.0f}"]
        print("|", " | ".join(cells), "|", flush=True)


def report_finder(deals: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        evaluate(CASTLE_MOUNT, ["pretrained-v2"], deals, out=out, progress=False)
        losses = [game for game in read_games(out) if not game.won]
    named = as_dealt = 0
    for game in losses:
        history = History(Game(CASTLE_MOUNT, game.deal), list(map(Move.from_text, game.moves)))
        point = find_turning_point(history.positions(), Clock(max(SECONDS)))
        as_dealt += point.first_lost == 0
        named += point.last_winnable is not None and point.first_lost == point.last_winnable + 1
    print(f"\nOf {len(losses)} games lost: {named} moves named, and {as_dealt} lost as dealt.")


if __name__ == "__main__":
    options = read_flags(Options, sys.argv[1:])
    report_solver(options.deals)
    report_finder(options.finder_deals)
