"""Files of games, a JSON line each: games.jsonl and the solver's. They survive a kill at any time.

Their reader is `solitaire_envs.text.saved_games`, because an env takes such a file as its deals.
"""

import contextlib
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path

from solitaire_agents.storage.files import naming, write_atomically
from solitaire_envs import Game
from solitaire_envs.errors import reading
from solitaire_envs.game.game import game_at
from solitaire_envs.text.position import parse_position
from solitaire_envs.text.saved_games import LINE_VERSION, Fields, SavedGame, read_lines


def encode(fields: Fields) -> bytes:
    return json.dumps({"version": LINE_VERSION} | fields, separators=(",", ":")).encode() + b"\n"


@contextlib.contextmanager
def journal(path: Path | None) -> Iterator[Callable[[Fields], None]]:
    """Give a function that appends a line. The first line makes the file, if there is a path."""
    if path is not None and path.exists():
        _mend(path)
    with contextlib.ExitStack() as stack:
        files: list[io.FileIO] = []

        def add(fields: Fields) -> None:
            if path is None:
                return
            with naming(path):
                if not files:
                    files.append(stack.enter_context(path.open("ab", buffering=0)))
                line = memoryview(encode(fields))
                while line:
                    line = line[files[0].write(line) :]

        yield add


def _mend(path: Path) -> None:
    """Drop the lines that a crash has torn, so that their games are played again."""
    if any(fields is None or not text.endswith(b"\n") for _, text, fields in read_lines(path)):
        whole = (text.rstrip() + b"\n" for _, text, fields in read_lines(path) if fields)
        write_atomically(path, whole)


def start_of(saved: SavedGame) -> tuple[Game, str]:
    """The position before the first move, and any caveat that must be shown with it."""
    if saved.deal is not None:
        return Game(saved.rules, saved.deal), ""
    with reading(saved.where):
        written = parse_position(saved.fields["position"])
    caveat = str(saved.fields.get("caveat", written.caveat))
    return game_at(written.rules, written.positions, written.deal), caveat
