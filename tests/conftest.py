import json
import os
import shlex
import signal
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from solitaire_agents import TrainOptions, train
from solitaire_agents.cli import main
from solitaire_envs import Game

ENDGAME_FILE = Path(__file__).parent / "fixtures" / "position_v1.txt"

# The tests' networks are tiny, and torch's threads crawl when they share cores with workers.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The first example may wait for the compiler, so there is no deadline.
settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


@pytest.fixture
def without_charts(monkeypatch):
    """Drawing takes most of a small evaluation's time."""
    monkeypatch.setattr("solitaire_agents.evaluation.reports.report.as_html", lambda *_, **__: "")


@pytest.fixture(autouse=True)
def in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.fixture
def command(capsys):
    """Run a command that must succeed, and return what it printed."""

    def run(line):
        status = main(line.split())
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed.out

    return run


@pytest.fixture
def refusal(capsys):
    """Run a command that must fail with one line, and return that line."""

    def run(line):
        assert main(line.split()) == 2
        [message] = capsys.readouterr().err.splitlines()
        return message

    return run


@pytest.fixture(scope="session")
def tiny():
    """The options of a run that takes a moment."""
    return {"steps": 512, "envs": 16, "rollout_steps": 8, "batch_size": 64, "validation_deals": 4}


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory, tiny):
    return train(TrainOptions(out=tmp_path_factory.mktemp("run"), **tiny), progress=False)


@pytest.fixture
def resume():
    """Go on with a run by the command that it stored, and give the exit status."""

    def by_stored_command(folder):
        command = shlex.split(json.loads((folder / "config.json").read_text())["command"])
        return main([*command[1:], "--out", str(folder), "--resume"])

    return by_stored_command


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
