"""A small, fair tree search on `Game`: look a few moves ahead for a way to send a card up."""

import argparse
from collections import deque

from solitaire_agents import evaluate

POSITIONS = 30


def look_ahead(turn):
    root = turn.game  # Its stock is reshuffled, so the search learns nothing hidden.
    allowed = [root.action_to_move(action) for action in turn.mask.nonzero()[0]]
    queue = deque((root, move, move) for move in allowed if not move.is_deal)
    seen = {root.key()}
    while queue and len(seen) < POSITIONS:
        parent, move, first_move = queue.popleft()
        if move.goes_up:
            return first_move
        game = parent.copy()
        game.play(move)
        if game.key() not in seen:
            seen.add(game.key())
            queue.extend(
                (game, then, first_move) for then in game.legal_moves() if not then.is_deal
            )
    return min(allowed, key=lambda move: (move.is_deal, -move.count))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--deals", default="validation:50")
    print(evaluate("mount_olympus", [look_ahead, "random"], deals=parser.parse_args().deals))
