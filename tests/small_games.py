"""Games small enough to search to the end, with a plain search that reduces nothing."""

import dataclasses

import plain_model
from solitaire_envs import Rules

_CASTLE = Rules(name="small", decks=2, piles=4, dealt=4, suits=2, lowest_rank=9)
_OLYMPUS = Rules(
    name="small",
    decks=2,
    piles=3,
    dealt=1,
    suits=1,
    step=2,
    lowest_rank=5,
    build_in_suit=True,
    open_spaces=False,
)
SMALL_GAMES = {
    "castle": _CASTLE,
    "castle, whole runs": dataclasses.replace(_CASTLE, split_runs=False),
    "castle, single cards": dataclasses.replace(_CASTLE, move_runs=False),
    "castle, closed spaces": dataclasses.replace(_CASTLE, open_spaces=False),
    "castle, a stock": dataclasses.replace(_CASTLE, piles=3, dealt=4, open_spaces=False),
    "olympus": _OLYMPUS,
    "olympus, open spaces": dataclasses.replace(_OLYMPUS, piles=2, open_spaces=True),
    "olympus, whole runs": dataclasses.replace(_OLYMPUS, split_runs=False),
    "olympus, one chain": dataclasses.replace(_OLYMPUS, step=1, lowest_rank=7, split_runs=False),
}


def can_be_won(rules, deal, choose=lambda moves: moves):
    """Try every move that `choose` leaves, from every position."""
    waiting = [plain_model.deal(rules, deal)]
    seen = set(waiting)
    while waiting:
        table = waiting.pop()
        if table.won:
            return True
        # Moves to a foundation come off the stack first, which finds a win sooner.
        for move in sorted(choose(plain_model.legal_moves(rules, table)), key=goes_up):
            after = plain_model.play(rules, table, move)
            if after not in seen:
                seen.add(after)
                waiting.append(after)
    return False


def goes_up(move):
    return move.endswith(">f")
