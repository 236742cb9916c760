"""Finding the subcommand, reading its flags, and turning its failures into one line."""

import contextlib
import importlib
import importlib.metadata
import io
import re
import sys
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import tyro

from solitaire_envs.errors import InputError, check_choice

PROGRAM = "solitaire-rl"
COMMANDS = {
    "train": "train a PPO agent",
    "evaluate": "play agents on the same deals, and compare them",
    "compare": "report on saved results, without playing again",
    "solve": "find out which deals can be won",
    "play": "play in the browser, with hints from any agent",
    "replay": "show a saved game as text or a GIF",
}
BAD_INPUT = 2
INTERRUPTED = 130

_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if not argv or argv[0] in ("-h", "--help"):
        print(_overview())
        return 0
    if argv[0] == "--version":
        print(PROGRAM, importlib.metadata.version(PROGRAM))
        return 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A name may not fit the terminal's encoding.
    try:
        _command(argv[0]).run(parse(argv))
    except (InputError, OSError) as error:
        print("error:", *str(error).splitlines(), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        print(f"\nInterrupted. {interrupt}".rstrip(), file=sys.stderr)
        return INTERRUPTED
    return 0


def parse(argv: Sequence[str]) -> Any:
    """The `Options` that a command line sets. Nothing is run."""
    name, *flags = argv
    options = _command(name).Options
    program = f"{PROGRAM} {name}"
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(options, args=flags, prog=program, config=[tyro.conf.DisallowNone])
    except SystemExit as stop:
        if not stop.code:  # --help
            raise
        if isinstance(stop.__context__, InputError):  # The options' own check.
            raise stop.__context__ from None
        raise InputError(f"{_cause(complaint.getvalue())} (see {program} --help)") from None


def _command(name: str) -> ModuleType:
    check_choice("command", name, COMMANDS)
    return importlib.import_module(f"solitaire_agents.cli.{name}")


def _cause(box: str) -> str:
    """The first paragraph of the box that tyro draws for an error."""
    _title, *rows = _COLOUR_CODE.sub("", box).strip().splitlines()
    words: list[str] = []
    for row in rows:
        text = row[1:-1].strip()
        if text.strip("─-"):
            words += text.split()
        elif words:
            break
    return " ".join(words)


def _overview() -> str:
    commands = [f"  {name:<10}{summary}" for name, summary in COMMANDS.items()]
    usage = f"usage: {PROGRAM} COMMAND [OPTIONS]"
    return "\n".join([usage, "", *commands, "", f"`{PROGRAM} COMMAND --help` lists the options."])
