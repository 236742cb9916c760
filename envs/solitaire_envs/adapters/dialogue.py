"""One turn in words, for the text env and for agents that reply."""

import functools
from collections.abc import Iterator

import numpy as np

from solitaire_envs.engine.positions import legal_moves
from solitaire_envs.engine.records import MOVED, POSITION, Masks, Position
from solitaire_envs.errors import InputError
from solitaire_envs.game.game import game_at
from solitaire_envs.game.states import States, episodes_of, setup_of
from solitaire_envs.rules.cards import CODES, SUITS, Card
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.record import Rules
from solitaire_envs.text.replies import read_reply

RETRIES = 2

# Making and printing each card and move afresh would take most of a step's time.
_CARD_NAMES = [str(Card.from_code(code)) for code in range(CODES)]
_move = functools.cache(Move)
_notation = functools.cache(Move.__str__)


class Dialogue:
    """Asks for a move in a batch of one, until a reply is allowed or the tries run out."""

    def __init__(self, states: States, retries: int = RETRIES) -> None:
        self._states = states
        self._refusal = ""
        self.tries_left = 1 + retries

    def prompt(self, end: str = "") -> str:
        """It holds no deal number, and nothing that depends on the order of the stock."""
        states = self._states
        episode, limit = episodes_of(states)[0], setup_of(states).max_idle_moves
        lines = list(_table(states.rules, episode["position"]))
        if end:
            lines.append(f"The game is over: {end}.")
        else:
            moves = allowed_moves(states, states.masks()[0])
            lines += [
                f"Moves in a row without progress: {episode['idle']} (you lose at {limit})",
                f"Allowed moves: {', '.join(map(_notation, moves))}",
                "End your reply with one allowed move, inside \\boxed{}.",
            ]
        return self._refusal + "\n".join(lines)

    def judge(self, reply: str) -> int | None:
        """The action that a reply stands for. If it is refused, the next prompt says why."""
        try:
            move = read_reply(reply)
            action = self._states.game(0).move_to_action(move)
            if not self._states.masks()[0, action]:
                raise InputError(f"{move} is not allowed, as it repeats a recent position")
        except InputError as error:
            self.tries_left -= 1
            self._refusal = f"Your reply was refused: {error}. Tries left: {self.tries_left}.\n\n"
            return None
        return action


def allowed_moves(states: States, mask: Masks) -> list[Move]:
    """The move of each action that `mask` allows in a batch of one, in the order of the actions."""
    legal = legal_moves(setup_of(states).rules_array, episodes_of(states)["position"])
    return [_move(*move) for action, *move in sorted(legal) if mask[action]]


def _table(rules: Rules, position: Position) -> Iterator[str]:
    copies_up = position["up"].tobytes()
    tops = (_foundations(rules, suit, copies_up[suit::SUITS]) for suit in range(rules.suits))
    yield f"Top cards of the foundations: {' '.join(tops)}"
    if rules.stock:
        yield f"Cards in the stock: {position['stock_size']}"
    yield "Piles, each with its top card last:"
    for number, codes in enumerate(position["cells"][: rules.piles] % MOVED, 1):
        cards = [_CARD_NAMES[code] for code in codes.tobytes().rstrip(b"\0")]
        yield f"{number}: {' '.join(cards) or 'empty'}"


@functools.cache
def _foundations(rules: Rules, suit: int, copies_up: bytes) -> str:
    """Those of one suit, which can stand in few enough ways to remember them all."""
    positions = np.zeros(1, POSITION)
    positions["up"] = np.repeat(list(copies_up), SUITS)
    return " ".join(str(top) for top in game_at(rules, positions).foundations if top.suit == suit)
