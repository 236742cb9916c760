"""The solver's speed, and the share of deals that it has decided by each time, on one core.

The solver sees the stock. Its limit is in wall-clock seconds, so run this on an idle machine.
"""

import tyro

from solitaire_agents import solve
from solitaire_envs import Game
from solitaire_envs.rules.games import GAMES
from solitaire_envs.text.deals import list_deals

SECONDS = (0.1, 1, 2, 10)


def main(deals: str = "validation:300") -> None:
    times = " | ".join(f"{seconds} s" for seconds in SECONDS)
    print(f"| won / decided within | {times} | positions a second | moves in a win |")
    print("| --- " * (len(SECONDS) + 3) + "|")
    for rules in GAMES.values():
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


if __name__ == "__main__":
    tyro.cli(main)
