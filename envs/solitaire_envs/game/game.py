"""One game in progress."""

import io
import warnings
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from solitaire_envs.drawing.table import as_image
from solitaire_envs.drawing.terminal import as_ansi
from solitaire_envs.engine.arranging import dealt
from solitaire_envs.engine.positions import legal_moves, play_first, reshuffle_stocks
from solitaire_envs.engine.records import MOVED, Positions, copy_records, rules_array
from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.game.owning import OwnsArrays
from solitaire_envs.game.refusals import why_illegal
from solitaire_envs.rules.cards import KING, Card
from solitaire_envs.rules.deals import as_deal
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.moves import Move
from solitaire_envs.rules.record import Rules
from solitaire_envs.rules.view import View
from solitaire_envs.text.position import parse_position
from solitaire_envs.text.writing import write_position


class Game(OwnsArrays):
    """A position under a game's rules, which starts as PySolFC's deal of that number."""

    def __init__(
        self,
        game: str | Rules,
        deal: int,
        *,
        open_spaces: bool | None = None,
        split_runs: bool | None = None,
    ) -> None:
        self._rules = find_rules(game, open_spaces=open_spaces, split_runs=split_runs)
        self._deal: int | None = as_deal(deal)
        self._positions = dealt(self._rules, [self._deal])

    @property
    def rules(self) -> Rules:
        return self._rules

    @property
    def deal(self) -> int | None:
        """The deal's number, if it is known."""
        return self._deal

    @property
    def tableau(self) -> list[list[Card]]:
        """The piles, each bottom card first."""
        return [[Card.from_code(code) for code in pile] for pile in self._pile_codes()]

    @property
    def stock(self) -> list[Card]:
        """The stock, next card first. A fair player reads it only after `determinize`."""
        return [Card.from_code(code) for code in reversed(self._stock().tolist())]

    @property
    def foundations(self) -> list[Card]:
        """The top card of each foundation: by suit, then by first rank, then highest first."""
        rules = self._rules
        up = self._positions["up"][0]
        tops = []
        for suit in range(rules.suits):
            for first in range(rules.lowest_rank, rules.first_rank):
                chain = [Card(rank, suit) for rank in range(first, KING + 1, rules.step)]
                for copy in range(rules.decks):
                    tops.append(max(card for card in chain if up[card.code] > copy))
        return tops

    @property
    def cards_up(self) -> int:
        """How many cards have been sent to the foundations."""
        return self._rules.cards - int(self._positions["cards_left"][0])

    @property
    def won(self) -> bool:
        return self.cards_up == self._rules.cards

    def legal_moves(self) -> list[Move]:
        moves = []
        spaces = self._empty_piles()
        for _, source, target, count in self._listed():
            targets = spaces if target in spaces else [target]
            moves += [Move(source, pile, count) for pile in targets]
        return moves

    def play(self, move: Move | str) -> None:
        """Make a move. An illegal one raises a ValueError that says why, and changes nothing."""
        move = Move.from_text(move) if isinstance(move, str) else move
        self.move_to_action(move)
        play_first(rules_array(self._rules), self._positions, move.source, move.target, move.count)

    def action_to_move(self, action: int) -> Move:
        """The legal move that an env's action stands for."""
        action = as_whole("an action", action, 0, self._rules.actions - 1)
        for listed_action, source, target, count in self._listed():
            if listed_action == action:
                return Move(source, target, count)
        raise InputError(f"action {action} is not a legal move here")

    def move_to_action(self, move: Move | str) -> int:
        """The env's action for a legal move. Any empty pile counts as the leftmost."""
        move = Move.from_text(move) if isinstance(move, str) else move
        if not isinstance(move, Move):
            raise InputError(f"{move!r} is not a move: give a Move, or text such as '3>7'")
        spaces = self._empty_piles()
        wanted = (move.source, spaces[0] if move.target in spaces else move.target, move.count)
        for listed in self._listed():
            if listed[1:] == wanted:
                return listed[0]
        raise InputError(f"{move} is not a legal move here: {why_illegal(view_of(self), move)}")

    def key(self) -> Hashable:
        """Equal for equal positions. Once there is no stock, the order of piles does not count."""
        stock = self._stock().tobytes()
        piles = self._pile_codes()
        return (stock, *(piles if stock else sorted(piles)))

    def copy(self) -> "Game":
        return game_at(self._rules, self._positions, self._deal)

    __copy__ = copy

    def determinize(self, rng: np.random.Generator) -> "Game":
        """A copy that a fair player may see: the stock is reshuffled, and the deal number gone."""
        game = game_at(self._rules, self._positions)
        reshuffle_stocks(game._positions, rng)
        return game

    def to_text(self) -> str:
        """The whole position, with the rule options and the stock's order."""
        moved = self._positions["cells"][0] >= MOVED
        return write_position(view_of(self), self._deal, self.stock, moved)

    @staticmethod
    def from_text(text: str) -> "Game":
        """Read what `to_text` or a person wrote. An impossible position raises ValueError."""
        written = parse_position(text)
        if written.caveat:
            warnings.warn(written.caveat, stacklevel=2)
        return game_at(written.rules, written.positions, written.deal)

    def __str__(self) -> str:
        return as_ansi(view_of(self), colour=False)

    def _repr_png_(self) -> bytes:
        """The picture that a notebook shows."""
        png = io.BytesIO()
        as_image(view_of(self)).save(png, "PNG")
        return png.getvalue()

    def __repr__(self) -> str:
        return f"<Game {self._rules.name}, deal {self._deal}, {self.cards_up} cards up>"

    def _stock(self) -> NDArray[np.int8]:
        return self._positions["stock"][0, : self._positions["stock_size"][0]]

    def _pile_codes(self) -> list[bytes]:
        cells = self._positions["cells"][0, : self._rules.piles] % MOVED
        return [pile.tobytes().rstrip(b"\0") for pile in cells]

    def _empty_piles(self) -> list[int]:
        heights = self._positions["height"][0].tolist()
        return [pile for pile in range(self._rules.piles) if heights[pile] == 0]

    def _listed(self) -> list[tuple[int, int, int, int]]:
        return legal_moves(rules_array(self._rules), self._positions)


def game_at(rules: Rules, positions: Positions, deal: int | None = None) -> Game:
    """A game at a copy of an engine position, given as an array of one."""
    game = Game.__new__(Game)
    game._rules = rules
    game._deal = deal
    game._positions = copy_records(positions)
    return game


def dealt_games(rules: Rules, deals: Sequence[int]) -> list[Game]:
    """Many deals cost far less together than one by one."""
    positions = dealt(rules, deals)
    return [game_at(rules, positions[row : row + 1], deal) for row, deal in enumerate(deals)]


def position_of(game: Game) -> Positions:
    """A copy of a game's engine position, as an array of one."""
    return copy_records(game._positions)


def view_of(game: Game) -> View:
    return View(game.rules, game.tableau, game.foundations, len(game.stock))
