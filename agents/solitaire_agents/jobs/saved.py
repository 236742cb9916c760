"""The games in a results or solver file."""

import contextlib
import dataclasses
import functools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.jobs.journal import Line, read_lines
from solitaire_envs import Game, Rules
from solitaire_envs.engine.episode import ENDS
from solitaire_envs.errors import InputError, check_choice
from solitaire_envs.rules.deals import check_deal
from solitaire_envs.rules.games import CASTLE_MOUNT, MOUNT_OLYMPUS, find_rules
from solitaire_envs.rules.verdicts import KnownVerdict

GAMES_FILE = "games.jsonl"
GAME_ENDS = tuple(end for end in ENDS if end)
VERDICTS = ("won", "lost", "unknown")

_BUILT_IN = {rules.name: rules for rules in (MOUNT_OLYMPUS, CASTLE_MOUNT)}


@dataclass(frozen=True)
class SavedGame:
    rules: Rules
    deal: int | None
    """None for a position that was given as text."""
    agent: str | None
    """None for the solver, which sees the stock."""
    outcome: str
    """How an agent's game ended, or the solver's verdict."""
    moves: list[str]
    line: Line
    where: str
    """The file and line, for messages."""

    @property
    def won(self) -> bool:
        return self.outcome == "won"

    def start(self) -> Game:
        """The position before the first move."""
        if self.deal is None:
            return Game.from_text(self.line["position"])
        return Game(self.rules, self.deal)


def read_games(path: str | os.PathLike[str], *, skip_cut_off: bool = False) -> Iterator[SavedGame]:
    """Each game in a results folder, a games.jsonl or a solver file, read one at a time."""
    file = Path(path, GAMES_FILE) if Path(path).is_dir() else Path(path)
    game = None
    for where, line in read_lines(file, skip_cut_off=skip_cut_off):
        with reading(where):
            game = _saved_game(line, where)
        yield game
    if game is None and not skip_cut_off:
        raise InputError(f"{file} holds no games")


def verdict_of(game: SavedGame, rules: Rules) -> tuple[int, KnownVerdict]:
    """The deal and its verdict, from a line that must be the solver's under `rules`."""
    if game.agent is not None or game.deal is None:
        raise InputError(f"{game.where} is not the solver's verdict on a deal")
    check_same_rules(game.where, game.rules, rules)
    with reading(game.where):
        return game.deal, KnownVerdict(game.outcome, int(game.line["positions"]))


@contextlib.contextmanager
def reading(where: str) -> Iterator[None]:
    """Turn a missing or ill-formed field, met inside the block, into a message."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{where} is damaged: it has no {error}") from error
    except (AttributeError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{where} is damaged: {error}") from error


def is_built_in(rules: Rules) -> bool:
    """Whether this is one of our two games, under any of its options."""
    built_in = _BUILT_IN.get(rules.name)
    if built_in is None:
        return False
    options = {option: getattr(rules, option) for option in built_in.options}
    return built_in.with_options(**options) == rules


@functools.cache
def rules_fields(rules: Rules) -> Line:
    """The fields that state a game in a file, so that reading it needs nothing else."""
    if is_built_in(rules):
        options = {option: getattr(rules, option) for option in rules.options}
        return {"game": rules.name, "options": options}
    return {"game": rules.name, "rules": dataclasses.asdict(rules)}


def stored_rules(stored: Line) -> Rules:
    return _rules(stored["game"], json.dumps([stored.get("rules"), stored.get("options", {})]))


def describe_rules(rules: Rules) -> str:
    options = [f"{option}={getattr(rules, option)}" for option in rules.options]
    return f"{rules.title} ({', '.join(options)})" if options else rules.title


def check_same_rules(where: object, stored: Rules, wanted: Rules) -> None:
    if stored != wanted:
        raise InputError(
            f"{where} was made under other rules: "
            f"{describe_rules(stored)}, not {describe_rules(wanted)}"
        )


@functools.lru_cache
def _rules(game: str, record_and_options: str) -> Rules:
    # Cached by its text, as every line of a file repeats it.
    record, options = json.loads(record_and_options)
    return Rules(**record) if record else find_rules(game, **options)


def _saved_game(line: Line, where: str) -> SavedGame:
    if "verdict" in line:
        agent, outcome = None, line["verdict"]
        check_choice("verdict", outcome, VERDICTS)
    else:
        agent, outcome = str(line["agent"]), line["end"]
        check_choice("end", outcome, GAME_ENDS)
    deal, moves = line["deal"], line["moves"]
    if deal is not None or not isinstance(line.get("position"), str):
        check_deal(deal)
    if not isinstance(moves, list) or not set(map(type, moves)) <= {str}:
        raise InputError("its moves are not a list of texts")
    return SavedGame(stored_rules(line), deal, agent, outcome, moves, line, where)
