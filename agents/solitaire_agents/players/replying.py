"""Playing in words: asking for a reply, and keeping a game's replies within a size."""

import json
from collections.abc import Callable, Sequence

from solitaire_agents.players.agent import Choice
from solitaire_envs import Move, States
from solitaire_envs.adapters.dialogue import Dialogue

MAX_REPLY_CHARACTERS = 10_000
MAX_REPLY_BYTES_A_GAME = 1_000_000  # As JSON. A saved line has room for these and for its moves.
_CUT = "..."
_FORFEIT = Move(0, 0)  # Never legal, so it loses as any forbidden move does.


def converse(
    reply: Callable[[list[dict[str, str]]], str], states: States
) -> tuple[Choice, list[str]]:
    """The move that comes of one turn's replies, and those replies."""
    dialogue, replies = Dialogue(states), []
    while dialogue.tries_left:
        text = reply(
            [
                {"role": "system", "content": states.rules.describe()},
                {"role": "user", "content": dialogue.prompt()},
            ]
        )
        replies.append(_ending(text, MAX_REPLY_CHARACTERS))
        if (action := dialogue.judge(text)) is not None:
            return action, replies
    return _FORFEIT, replies


def fit_to_save(turns: Sequence[Sequence[str]]) -> Sequence[Sequence[str]]:
    """A game's replies, turn by turn. If they are too large, the longest are cut first."""
    length = MAX_REPLY_CHARACTERS
    while length and len(json.dumps(turns)) > MAX_REPLY_BYTES_A_GAME:
        length //= 2
        turns = [[_ending(reply, length) for reply in replies] for replies in turns]
    return turns


def _ending(reply: str, length: int) -> str:
    """At most `length` characters. The end is kept, since the move is there."""
    if len(reply) <= length:
        return reply
    return _CUT + reply[len(_CUT) - length :] if length > len(_CUT) else ""
