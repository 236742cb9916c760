"""Running commands as a user would, to interrupt them midway."""

import contextlib
import subprocess
import sys
import time

PATIENCE = 180  # Seconds. A cold numba cache on a busy machine needs many of them.


@contextlib.contextmanager
def python(arguments, **options):
    with subprocess.Popen([sys.executable, *arguments.split()], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


# Plays at random, but while a file named "hold" exists, each process waits before its fifth game.
HELD_AGENT = """
import os, pathlib, time
HOLD = pathlib.Path({hold!r})

class Agent:
    games = 0

    def reset(self):
        self.games += 1
        while self.games == 5 and HOLD.exists():
            HOLD.with_name(f"waiting-{{os.getpid()}}").touch()
            time.sleep(0.05)

    def act(self, turn):
        return turn.rng.choice(turn.mask.nonzero()[0])
"""


def write_held_agent(folder, module):
    """Return the file that holds the agent up, which does not exist yet."""
    hold = folder / "hold"
    (folder / f"{module}.py").write_text(HELD_AGENT.format(hold=str(hold)))
    return hold


def waiting_workers(folder):
    return [int(file.name.removeprefix("waiting-")) for file in folder.glob("waiting-*")]
