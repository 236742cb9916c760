"""A game of your own: define Beleaguered Castle, then train on it, evaluate, and solve it.

Blake and Gent's solver, Solvitaire, found 68.2% of its deals winnable.
"""

import argparse

from solitaire_agents import TrainOptions, evaluate, solve_deals, train
from solitaire_envs import Rules, register_game

BELEAGUERED_CASTLE = Rules(name="beleaguered_castle", decks=1, piles=8, dealt=6, move_runs=False)
register_game(BELEAGUERED_CASTLE)  # Now gym.make("BeleagueredCastle-v0") works too.

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    parser.add_argument("--deals", default="1-2000")
    args = parser.parse_args()

    run = train(TrainOptions(game=BELEAGUERED_CASTLE.name, steps=args.steps))
    solved = run / "solved.jsonl"
    solve_deals(BELEAGUERED_CASTLE, args.deals, seconds=None, positions=1_300_000, out=solved)
    agents = {"ppo": run, "heuristic": "heuristic"}
    print(evaluate(BELEAGUERED_CASTLE, agents, args.deals, solved=solved))
