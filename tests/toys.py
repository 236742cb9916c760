"""Small games and agents, in a module that worker processes can import."""

import json
import os

import numpy as np

from solitaire_envs import Rules

SMALL = Rules(name="small", decks=1, piles=4, dealt=4, lowest_rank=9)
SMALL_WITH_STOCK = Rules(name="small_stock", decks=1, piles=4, dealt=1, lowest_rank=8)


def wanderer(turn):
    return turn.rng.choice(turn.mask.nonzero()[0])


def climber(turn):
    up = [move for move in turn.game.legal_moves() if move.goes_up]
    return up[0] if up else wanderer(turn)


class Batched:
    """Its moves depend on who else is in the batch, as a network's rounding may."""

    observation = "cards"

    def act_batch(self, observations, masks):
        start = int(observations.sum()) % masks.shape[1]
        return (np.roll(masks, -start, axis=1).argmax(axis=1) + start) % masks.shape[1]


class Interrupted:
    """Plays as `wanderer`, until Ctrl-C comes at the start of a game."""

    def __init__(self, after_games=None):
        self.after_games = after_games
        self.games = 0

    def reset(self):
        if self.games == self.after_games:
            self.after_games = None
            raise KeyboardInterrupt
        self.games += 1

    def act(self, turn):
        return wanderer(turn)


def faulty(turn):
    return 1 // 0


def dying(turn):
    os._exit(1)


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def games_of(folder):
    """Each game's moves and end, which must be there exactly once."""
    lines = lines_of(folder / "games.jsonl")
    games = {(line["agent"], line["deal"]): (line["moves"], line["end"]) for line in lines}
    assert len(games) == len(lines)
    return games
