"""The rules of play, for Python to call on one position.

Each record comes as an array of one, which crosses from Python many times faster than a record.
"""

from solitaire_envs.engine.compiling import kernel
from solitaire_envs.engine.moves import list_moves, play
from solitaire_envs.engine.records import Records


@kernel
def list_legal(rules: Records, positions: Records, lists: Records) -> int:
    """List every legal move, and return how many there are."""
    list_moves(rules[0], positions[0], lists[0], True)
    return int(lists[0].length)


@kernel
def play_legal(rules: Records, positions: Records, source: int, target: int, count: int) -> None:
    play(rules[0], positions[0], source, target, count)
