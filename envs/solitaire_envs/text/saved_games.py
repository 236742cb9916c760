"""The one reader of saved games: the JSON lines that `evaluate` and `solve` write.

It is here, and not beside their writer, because an env takes a solver's file as its `deals`.
"""

import dataclasses
import functools
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from solitaire_envs.engine.episode import ENDS
from solitaire_envs.errors import InputError, check_choice, reading
from solitaire_envs.rules.deals import as_deal
from solitaire_envs.rules.games import is_built_in, registered_rules
from solitaire_envs.rules.record import Rules

Fields: TypeAlias = dict[str, Any]

LINE_VERSION = 1
MAX_LINE_BYTES = 4_000_000  # The limits on idle moves and on replies keep a game below this.
GAMES_FILE = "games.jsonl"
GAME_ENDS = tuple(end for end in ENDS if end)
VERDICTS = ("won", "lost", "unknown")
_LINE_START = b'{"version":'
_LINE_END = b"]}"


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
    replies: list[list[str]]
    """Turn by turn, for an agent that plays in words. Its last turn may have made no move."""
    fields: Fields
    where: str
    """The file and line, for messages."""

    @property
    def won(self) -> bool:
        return self.outcome == "won"


def read_games(path: str | os.PathLike[str], *, skip_torn: bool = False) -> Iterator[SavedGame]:
    """Each game in a results folder, a games.jsonl or a solver file, read one at a time."""
    file = Path(path, GAMES_FILE) if Path(path).is_dir() else Path(path)
    game = None
    for where, _, fields in read_lines(file):
        if fields is not None:
            with reading(where):
                game = _saved_game(fields, where)
            yield game
        elif not skip_torn:
            raise InputError(f"{where} is cut off: add --resume to the command that wrote it")
    if game is None and not skip_torn:
        raise InputError(f"{file} holds no games")


def read_verdicts(
    path: str | os.PathLike[str], rules: Rules, *, skip_torn: bool = False
) -> Iterator[SavedGame]:
    """Like `read_games`, for a file that must hold the solver's work on deals under `rules`."""
    for game in read_games(path, skip_torn=skip_torn):
        if game.agent is not None or game.deal is None:
            raise InputError(f"{game.where} is not the solver's verdict on a numbered deal")
        check_same_rules(game.where, game.rules, rules)
        yield game


def read_lines(path: Path) -> Iterator[tuple[str, bytes, Fields | None]]:
    """Where each line stands, its bytes, and its fields: None if a crash has torn it."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with path.open("rb") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), start=1):
            where = f"{path}, line {number}"
            if not text.strip():
                continue
            fields = _parse(text)
            if fields is not None:
                check_version(fields, LINE_VERSION, where)
            elif not _is_torn(text):
                raise InputError(f"{where} is damaged, or is not from evaluate or solve")
            yield where, text, fields


def _parse(text: bytes) -> Fields | None:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def _is_torn(text: bytes) -> bool:
    """Whether this is what a crash leaves of one of our lines, and so is safe to drop."""
    line = text.strip()
    if b"\r" in line or line.startswith((b"\xff\xfe", b"\xfe\xff")):  # Saved again, not torn.
        return False
    is_ours = _LINE_START.startswith(line[: len(_LINE_START)]) or line.endswith(_LINE_END)
    return is_ours or b"\0\0\0\0" in line or not line.strip(b"\0")


def check_version(stored: Fields, newest: int, where: object) -> None:
    version = stored.get("version")
    if not isinstance(version, int):
        raise InputError(f"{where} was not written by solitaire-rl: it has no version")
    if version > newest:
        raise InputError(f"{where} has format version {version}: upgrade solitaire-rl to read it")


@functools.cache
def rules_fields(rules: Rules) -> Fields:
    """The fields that state a game in a file, so that reading it needs nothing else."""
    if is_built_in(rules):
        return {"game": rules.name, "options": rules.settings}
    return {"game": rules.name, "rules": dataclasses.asdict(rules)}


def stored_rules(stored: Fields) -> Rules:
    return _rules(stored["game"], json.dumps([stored.get("rules"), stored.get("options", {})]))


@functools.lru_cache
def _rules(game: str, record_and_options: str) -> Rules:
    # Cached by its text, as every line of a file repeats it.
    record, options = json.loads(record_and_options)
    return Rules(**record) if record else registered_rules(game).with_options(**options)


def check_same_rules(where: object, stored: Rules, wanted: Rules) -> None:
    if stored != wanted:
        raise InputError(
            f"{where} was made under other rules: {stored.full_title}, not {wanted.full_title}"
        )


def _saved_game(fields: Fields, where: str) -> SavedGame:
    if "verdict" in fields:
        agent, outcome = None, check_choice("verdict", fields["verdict"], VERDICTS)
        moves = fields.get("moves", [])
    else:
        agent, outcome = str(fields["agent"]), check_choice("end", fields["end"], GAME_ENDS)
        moves = fields["moves"]
    has_position = fields["deal"] is None and isinstance(fields.get("position"), str)
    deal = None if has_position else as_deal(fields["deal"])
    if not _is_texts(moves):
        raise InputError("its moves are not a list of texts")
    replies = fields.get("replies", [])
    if not isinstance(replies, list) or not all(map(_is_texts, replies)):
        raise InputError("its replies are not a list of texts for each turn")
    return SavedGame(stored_rules(fields), deal, agent, outcome, moves, replies, fields, where)


def _is_texts(stored: object) -> bool:
    return isinstance(stored, list) and set(map(type, stored)) <= {str}
