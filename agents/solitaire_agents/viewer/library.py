"""What the command line gave the page. Requests pick from it, and never name a file or a module."""

import functools
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeAlias

from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.players.lookup import BUILT_IN
from solitaire_agents.storage.games import start_of
from solitaire_agents.viewer.adviser import Adviser
from solitaire_agents.viewer.frames import player_name
from solitaire_envs import Game, Move, Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import GAMES
from solitaire_envs.rules.verdicts import KnownVerdict
from solitaire_envs.text.saved_games import GAMES_FILE, read_games

MAX_SAVED_GAMES = 1_000_000


@dataclass(frozen=True, slots=True)
class ShelvedGame:
    """A saved game, kept small."""

    outcome: str
    rules: Rules
    origin: int | tuple[Game, str]
    """Its deal or, if it has none, its first position and that position's caveat."""
    moves: str
    replies: tuple[list[str], ...]

    def replies_after(self, line: Sequence[Move]) -> list[str]:
        """What its agent said once these moves had been made, if they are its own."""
        is_own = list(map(str, line)) == self.moves.splitlines()[: len(line)]
        return self.replies[len(line)] if is_own and len(line) < len(self.replies) else []

    def start(self) -> tuple[Game, str]:
        return (Game(self.rules, self.origin), "") if isinstance(self.origin, int) else self.origin


Shelf: TypeAlias = dict[str, dict[str, ShelvedGame]]  # By player, and then by deal.


@dataclass(frozen=True)
class Library:
    opening: Mapping[str, str]
    """The address of the game that the page opens on."""
    games: Mapping[str, Rules] = field(default_factory=lambda: GAMES)
    position: tuple[Game, str] | None = None
    """A position from a file, and what a person must know about it."""
    agents: Sequence[str] = BUILT_IN
    saved: Shelf = field(default_factory=dict)
    results: Path | None = None
    """The folder that the saved games come from, if it has a report."""
    solved: Mapping[int, KnownVerdict] = field(default_factory=dict)
    """The verdicts that the folder keeps, besides those that ship."""
    solver_seconds: float = 5.0
    edition: str = ""
    """The same for two runs of `play` only if each address means the same game in both."""

    @functools.cached_property
    def advisers(self) -> dict[str, Adviser]:
        return {name: Adviser(name) for name in self.agents}

    def find_saved(self, player: str, deal: str) -> ShelvedGame:
        if player not in self.saved:
            raise InputError(f"there are no saved games by {player!r}")
        if deal not in self.saved[player]:
            raise InputError(f"there is no saved game by {player} on deal {deal}")
        return self.saved[player][deal]

    def has_win_from(self, address: Mapping[str, str], start: Game) -> bool:
        """Whether the solver or any saved player has won from `start`, which has this address."""
        if "position" in address:
            return False
        name = str(start.deal)
        origin: object = start.deal
        if "player" in address:
            name = address["deal"]
            origin = self.find_saved(address["player"], name).origin
        named = [games[name] for games in self.saved.values() if name in games]
        alike = [game for game in named if (game.rules, game.origin) == (start.rules, origin)]
        solved = self.solved if alike else {}  # The folder's verdicts hold only under its rules.
        is_solved = isinstance(origin, int) and find_ceiling(start.rules, [origin], solved).won
        return bool(is_solved) or any(game.outcome == "won" for game in alike)


def edition_of(games: Iterable[Rules], sources: Iterable[Path | None]) -> str:
    """It goes to the page, so it is made from the files' dates, and never from a stock's order."""
    files = [path / GAMES_FILE if path.is_dir() else path for path in sources if path is not None]
    stamps = [(file.resolve(), file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    records = sorted(repr(rules) for rules in games)
    return hashlib.sha256(repr((records, stamps)).encode()).hexdigest()


def shelve(path: Path) -> Shelf:
    shelf: Shelf = {}
    for count, saved in enumerate(read_games(path, skip_torn=True), start=1):
        if count > MAX_SAVED_GAMES:
            raise InputError(f"{path} is past the page's limit of {MAX_SAVED_GAMES:,} games")
        games = shelf.setdefault(player_name(saved), {})
        origin = start_of(saved) if saved.deal is None else saved.deal
        name = str(saved.deal or "position")
        # Files that were joined may hold one deal twice.
        name = f"{name}-{len(games) + 1}" if name in games else name
        moves = "\n".join(saved.moves)
        games[name] = ShelvedGame(saved.outcome, saved.rules, origin, moves, tuple(saved.replies))
    if not shelf:
        raise InputError(f"{path} has no games")
    return shelf
