"""A game as a request states it: where it starts, and the moves since. The page keeps no more."""

import re
from dataclasses import dataclass
from typing import Any

from solitaire_agents.viewer.library import Library
from solitaire_envs import Game, Move
from solitaire_envs.errors import InputError, check_choice, check_whole
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import RULE_OPTIONS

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


def read_history(body: Any, library: Library) -> History:
    match body:
        case {"start": start, "moves": list(texts)} if all(isinstance(t, str) for t in texts):
            check_whole("the number of moves", len(texts), 0, MAX_MOVES)
            game = _read_start(start, library)
            caveat = library.caveat if game is library.opening else ""
            return History(game, [Move.from_text(text) for text in texts], caveat)
    raise InputError("a request must give a start and a list of moves")


def _read_start(start: Any, library: Library) -> Game:
    match start:
        case "opening":
            return library.opening
        case {"saved": index} if library.saved:
            check_whole("a saved game", index, 0, len(library.saved) - 1)
            return library.saved[int(index)].start()
        # A deal travels as text, since JavaScript's numbers cannot hold the large ones.
        case {"game": str(name), "options": dict(options), "deal": str(deal)}:
            if not re.fullmatch(r"\s*[0-9]{1,30}\s*", deal):
                raise InputError("a deal is a whole number, written in digits")
            for option in options:
                check_choice("option", option, RULE_OPTIONS)
            return Game(find_rules(name).with_options(**options), int(deal))
    raise InputError("a start is the opening position, a saved game or a deal")
