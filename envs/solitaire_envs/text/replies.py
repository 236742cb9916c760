"""The one rule that reads a move from a reply in words. It takes time linear in the reply."""

import re

from solitaire_envs.errors import InputError
from solitaire_envs.rules.moves import Move

_BOX = "\\boxed{"
_BRACES = re.compile(rf"{re.escape(_BOX)}|[{{}}]")
_NUMBER = r"[1-9]\d?"
_MOVE = rf"deal|{_NUMBER} \s*+ -?> \s*+ (?:f|{_NUMBER}) (?:\s*+ x \s*+ {_NUMBER})?"
# No letter or digit touches a move. Moves may overlap, so that 1>2>3 counts as two.
_MOVES = re.compile(
    rf"(?<![a-z\d]) (?=({_MOVE}) (?![a-z\d]))", re.ASCII | re.IGNORECASE | re.VERBOSE
)


def read_reply(reply: str) -> Move:
    """The one move in the last box, or else on the last line. No message quotes the reply."""
    place, answer = "box", _last_box(reply)
    if answer is None:
        place, answer = "line", (reply.rstrip().splitlines() or [""])[-1]
    moves = set(map(Move.from_text, set(_MOVES.findall(answer))))
    if len(moves) != 1:
        raise InputError(f"its last {place} holds {'more than one' if moves else 'no'} move")
    return moves.pop()


def _last_box(reply: str) -> str | None:
    """What is in the box that closes last. It may hold braces of its own."""
    starts: list[int | None] = []  # For each open brace, where its box's contents start.
    inside = None
    for brace in _BRACES.finditer(reply):
        if brace[0] != "}":
            starts.append(brace.end() if brace[0] == _BOX else None)
        elif starts and (start := starts.pop()) is not None:
            inside = slice(start, brace.start())
    return None if inside is None else reply[inside]
