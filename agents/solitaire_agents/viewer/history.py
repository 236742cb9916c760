"""A game as a request states it: the address of its start, and the moves since."""

import re
from dataclasses import dataclass
from typing import Any

from solitaire_agents.search.solver import MAX_POSITIONS
from solitaire_agents.search.turning_point import TurningPoint
from solitaire_agents.viewer.library import Library
from solitaire_envs import Game, Move, Rules
from solitaire_envs.errors import InputError, as_whole, check_choice

MAX_MOVES = 50_000


@dataclass(frozen=True)
class History:
    start: Game
    moves: list[Move]
    caveat: str = ""

    def positions(self) -> list[Game]:
        """The start, and the position after each move."""
        positions = [self.start]
        for move in self.moves:
            positions.append(positions[-1].copy())
            positions[-1].play(move)
        return positions


def deal_address(rules: Rules, deal: int) -> dict[str, str]:
    settings = {option: str(on).lower() for option, on in rules.settings.items()}
    return {"game": rules.name, **settings, "deal": str(deal)}


def read_history(body: Any, library: Library) -> History:
    match body:
        case {"start": start, "moves": list(texts)} if all(isinstance(t, str) for t in texts):
            as_whole("the number of moves", len(texts), 0, MAX_MOVES)
            game, caveat = _read_start(start, library)
            return History(game, [Move.from_text(text) for text in texts], caveat)
    raise InputError("a request must give a start and a list of moves")


def read_known(body: Any, start: Game, library: Library) -> TurningPoint:
    """What is known of a history already: from the page's answers, and from a saved win."""

    def moves(number: object) -> int:
        return as_whole("a move's number", number, 0, len(body["moves"]))

    match body.get("known"):
        case {"lastWinnable": won, "firstLost": lost, "undecided": list(undecided), **more}:
            if won is None and library.has_win_from(body["start"], start):
                won = 0
            return TurningPoint(
                None if won is None else moves(won),
                None if lost is None else moves(lost),
                as_whole("a budget", more.get("budget", TurningPoint.budget), 1, MAX_POSITIONS),
                [moves(number) for number in undecided],
            )
    raise InputError("a search for the losing move must say what is known")


def _read_start(address: Any, library: Library) -> tuple[Game, str]:
    match address:
        case {"position": _} if library.position:
            return library.position
        case {"player": str(player), "deal": str(deal)}:
            return library.find_saved(player, deal).start()
        # A deal travels as text, since JavaScript's numbers cannot hold the large ones.
        case {"game": str(name), "deal": str(deal), **options}:
            if not re.fullmatch(r"\s*[0-9]{1,30}\s*", deal):
                raise InputError("a deal is a whole number, written in digits")
            rules = library.games[check_choice("game", name, library.games)]
            settings = {str(it): _switch(str(it), on) for it, on in options.items()}
            return Game(rules.with_options(**settings), int(deal)), ""
    raise InputError("this address names no deal, saved game or position that the page has")


def _switch(option: str, text: object) -> bool:
    return check_choice(option, text, ("true", "false")) == "true"
