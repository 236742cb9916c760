"""Choosing among lines near the end of the stock, by solving each under guesses at its order.

With about one deal left, few choices come after the last hidden card. So the share of guesses that
the solver wins is close to a line's true chance, and more exact than any cost.
"""

import itertools
from collections.abc import Iterable

import numpy as np

from solitaire_agents.search.best_first import Search
from solitaire_agents.search.costs import weights_for
from solitaire_envs import Game, Move

_GUESSES = 40
_MOST_LINES = 40
_POSITIONS_A_GUESS = 300
_CLEAR_LEAD = 2  # A line that costs more must lose this many fewer guesses, as one may be luck.


def safest_line(game: Game, lines: Iterable[list[Move]], budget: int) -> list[Move]:
    """The line that loses fewest guesses. `lines` come best first, and each ends in a reveal."""
    # `determinize` sorts the stock first, so the guesses do not depend on the order in `game`.
    rng = np.random.default_rng(0)
    guesses = [game.determinize(rng) for _ in range(_GUESSES)]
    weights = weights_for(game.rules)
    safest: list[Move] = []
    fewest_losses = _GUESSES + _CLEAR_LEAD
    for line in itertools.islice(lines, _MOST_LINES):
        losses = 0
        for guess in guesses:
            after = guess.copy()
            for move in line:
                after.play(move)
            search = Search(after, _POSITIONS_A_GUESS, weights)
            search.run()
            budget -= search.positions
            losses += not search.has_won
            if losses > fewest_losses - _CLEAR_LEAD:
                break
        else:
            safest, fewest_losses = line, losses
        if fewest_losses < _CLEAR_LEAD or budget <= 0:
            break
    return safest
