import json
from pathlib import Path

import pytest

from solitaire_envs import Game

ENDGAME_FILE = Path(__file__).parents[1] / "fixtures" / "position_v1.txt"


@pytest.fixture
def endgame_file():
    """Won by sending every card up, and lost by dealing the last king onto the two jacks."""
    return ENDGAME_FILE


@pytest.fixture
def endgame():
    return Game.from_text(ENDGAME_FILE.read_text())


@pytest.fixture
def thrown_game_file(tmp_path, endgame):
    """A results file in which an agent with markup for a name loses the endgame at move 2."""
    line = {
        "version": 1,
        "game": "mount_olympus",
        "options": {"open_spaces": False, "split_runs": False},
        "agent": "<b>rash</b>",
        "deal": None,
        "position": endgame.to_text(),
        "won": False,
        "end": "illegal",
        "moves": ["9>f", "deal", "3>f", "4>f"],
    }
    path = tmp_path / "thrown.jsonl"
    path.write_text(json.dumps(line) + "\n")
    return path
