"""What the command line gave the page. Requests pick from it by number, never by name."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.jobs.saved import read_games, reading
from solitaire_agents.players.lookup import BUILT_IN, find_agent
from solitaire_agents.viewer.replay import player_name
from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import GAMES

MAX_SAVED_GAMES = 1_000_000


@dataclass(frozen=True, slots=True)
class ShelvedGame:
    """A saved game, kept small."""

    player: str
    outcome: str
    rules: Rules
    deal: int | None
    position: str
    """The first position, if there is no deal."""
    moves: str

    def start(self) -> Game:
        return Game.from_text(self.position) if self.deal is None else Game(self.rules, self.deal)


@dataclass(frozen=True)
class Library:
    opening: Game
    """The position that the page opens on."""
    caveat: str = ""
    """What a person must know about the opening position."""
    agents: Sequence[str] = BUILT_IN
    saved: Sequence[ShelvedGame] = ()
    opens_on_saved: bool = False
    """Whether the page opens on a saved game instead."""
    solver_seconds: float = 5.0


def shelve(path: Path) -> list[ShelvedGame]:
    shelf = []
    for saved in itertools.islice(read_games(path, skip_cut_off=True), MAX_SAVED_GAMES + 1):
        with reading(saved.where):
            position = saved.line["position"] if saved.deal is None else ""
        name, moves = player_name(saved), "\n".join(saved.moves)
        shelf.append(ShelvedGame(name, saved.outcome, saved.rules, saved.deal, position, moves))
    if len(shelf) > MAX_SAVED_GAMES:
        raise InputError(
            f"{path} has too many games for the page: the limit is {MAX_SAVED_GAMES:,}"
        )
    if not shelf:
        raise InputError(f"{path} has no games")
    return shelf


def check_agent(name: str, first_choice: Rules) -> None:
    """Refuse an agent that can play none of the page's games."""
    errors = []
    for rules in (first_choice, *GAMES.values()):
        try:
            find_agent(name, rules)
        except InputError as error:
            errors.append(error)
        else:
            return
    raise errors[0]
