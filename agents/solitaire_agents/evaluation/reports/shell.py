"""Commands for a reader to paste."""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from solitaire_agents.evaluation.reports.words import game_flags
from solitaire_agents.evaluation.scoreboard import Scoreboard
from solitaire_envs.text.deals import as_ranges

_PROGRAM = "solitaire-rl"
_LONGEST_DEALS = 1000  # Letters, in a command that is shown.


def command_line(*arguments: object) -> str:
    """A command that works in the shell that started this one."""
    if Path("run").is_file() and Path(sys.prefix) == Path(".venv").resolve():
        return _joined(["python", "run"] if os.name == "nt" else ["./run"], arguments)
    if shutil.which(_PROGRAM):
        return plain_command(*arguments)
    script = shutil.which(_PROGRAM, path=sysconfig.get_path("scripts"))
    return _joined(
        [script] if script else [sys.executable, "-P", "-m", "solitaire_agents.cli"], arguments
    )


def plain_command(*arguments: object) -> str:
    """For a file that may be shared: it says nothing of this machine."""
    return _joined([_PROGRAM], arguments)


def _joined(program: list[str], arguments: Iterable[object]) -> str:
    words = [*program, *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def how_to_get_a_ceiling(
    results: Scoreboard, folder: Path | None, command: Callable[..., str]
) -> tuple[str, list[str]]:
    """A sentence, and the commands that follow it. `folder` holds the games, if any were kept."""
    deals = as_ranges(results.deals)
    if len(deals) > _LONGEST_DEALS:
        return "For a ceiling, `solve` these deals, and give its --out file as --solved.", []
    solve = ["solve", *game_flags(results.rules), "--deals", deals, "--resume", "--out"]
    if folder is None:
        # Each game and list of deals has its own file, so that none is in another's way.
        file = f"solved-{zlib.crc32(repr(solve).encode()):08x}.jsonl"
        advice = f"For a ceiling, run this, and then add --solved {file} to your command:"
        return advice, [command(*solve, file)]
    solved = folder / "solved.jsonl"
    compare = ["compare", folder, "--solved", solved, "--out", folder / "with-ceiling"]
    advice = "For a report with a ceiling, run these two. No game is played again."
    return advice, [command(*solve, solved), command(*compare)]
