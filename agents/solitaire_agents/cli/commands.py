"""Finding the subcommand, reading its flags, and turning its failures into one line."""

import contextlib
import importlib
import importlib.metadata
import io
import logging
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from solitaire_agents.cli.flags import read_flags
from solitaire_agents.workers.interrupts import handled_by
from solitaire_envs.errors import InputError, check_choice, one_line

PROGRAM = "solitaire-rl"
COMMANDS = {
    "train": "train an agent, by PPO or by your own learner",
    "evaluate": "play agents on the same deals, and compare them",
    "compare": "report on saved results, without playing again",
    "benchmark": "train a method under fixed budgets, and rank it beside the references",
    "solve": "find out which deals can be won",
    "play": "play in the browser, with hints from any agent",
    "replay": "show a saved game as text or a GIF",
    "compile": "fill the compiler's cache ahead of time",
}
BAD_INPUT = 2
INTERRUPTED = 130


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
        with _messages_on_stderr(), handled_by(signal.default_int_handler):
            _command(argv[0]).run(parse(argv))
    except (InputError, OSError) as error:
        print("error:", _cause_and_advice(error), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        advice = getattr(interrupt, "__notes__", ["Run the same command to start again."])
        print("\nInterrupted.", *advice, file=sys.stderr)
        return INTERRUPTED
    return 0


def parse(argv: Sequence[str]) -> Any:
    """The `Options` that a command line sets. Nothing is run."""
    name, *flags = argv
    command = _command(name)
    defaults = getattr(command, "tuned_defaults", dict)
    return read_flags(command.Options, flags, f"{PROGRAM} {name}", defaults)


def _cause_and_advice(error: Exception) -> str:
    """An error as one line: its cause, and then any advice on how to go on."""
    cause = str(error)
    if isinstance(error, OSError) and error.filename:
        cause = f"{error.filename}: {error.strerror}."
    line = one_line(cause)
    for advice in getattr(error, "__notes__", ()):
        line += f" {advice}" if line.endswith((".", "?")) else f". {advice}"
    return line


@contextlib.contextmanager
def _messages_on_stderr() -> Iterator[None]:
    """What the packages log, and any warning, as one plain line each."""
    handler = logging.StreamHandler(sys.stderr)
    with contextlib.ExitStack() as undoing:
        undoing.enter_context(warnings.catch_warnings())
        warnings.showwarning = lambda message, *_: print("warning:", message, file=sys.stderr)
        for logger in map(logging.getLogger, ("solitaire_envs", "solitaire_agents")):
            undoing.callback(logger.setLevel, logger.level)
            undoing.callback(logger.removeHandler, handler)
            logger.setLevel(logging.INFO)
            logger.addHandler(handler)
        yield


def _command(name: str) -> ModuleType:
    check_choice("command", name, COMMANDS)
    return importlib.import_module(f"solitaire_agents.cli.{name}")


def _overview() -> str:
    commands = [f"  {name:<11}{summary}" for name, summary in COMMANDS.items()]
    usage = f"usage: {PROGRAM} COMMAND [OPTIONS]"
    return "\n".join([usage, "", *commands, "", f"`{PROGRAM} COMMAND --help` lists the options."])
