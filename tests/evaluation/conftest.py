import sys

import pytest

from solitaire_agents.cli import main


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
