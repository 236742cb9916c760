"""A curriculum that starts near the end of the solver's wins, and works back to the deal."""

import argparse

import numpy as np
from stable_baselines3.common.callbacks import BaseCallback

from solitaire_agents import TrainOptions, evaluate, solve, train
from solitaire_envs import Game

GAME, DEALS, WINDOW = "castle_mount_small", range(1, 301), 0.25


def positions_on_wins():
    """Each position on a winning line, and the share of that line that is still to play."""
    games, shares_left = [], []
    for deal in DEALS:
        game = Game(GAME, deal)
        moves = solve(game, seconds=None, positions=20_000).moves
        for made, move in enumerate(moves):
            games.append(game.copy())
            shares_left.append(1 - made / len(moves))
            game.play(move)
    return games, np.array(shares_left)


class WorkBack(BaseCallback):
    """Moves the starts back through the first half of training. The second is on fresh deals."""

    def __init__(self, steps):
        super().__init__()
        self.steps = steps
        self.games, self.shares_left = positions_on_wins()

    def _on_rollout_start(self):
        reach = 2 * self.num_timesteps / self.steps
        if reach < 1:
            self.training_env.set_starts(self.games, abs(self.shares_left - reach) < WINDOW)
        else:
            self.training_env.set_starts(None)

    def _on_step(self):
        return True


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200_000)
    steps = parser.parse_args().steps
    run = train(TrainOptions(game=GAME, steps=steps, validation_deals=50), callback=WorkBack(steps))
    print(evaluate(GAME, {"curriculum": run, "heuristic": "heuristic"}, "209500-209999"))
