"""Options that several commands take."""

import contextlib
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.reports.results import Results
from solitaire_agents.reports.words import command
from solitaire_agents.storage.results import REPORT_FILE
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import find_rules


@dataclass(frozen=True, kw_only=True)
class GameOptions:
    game: str = "mount_olympus"
    """mount_olympus, castle_mount, one of the small games, or module:NAME for your own."""
    open_spaces: bool | None = None
    """Mount Olympus: let any card or run go to an empty pile. Off unless given."""
    split_runs: bool | None = None
    """Mount Olympus: let any top part of a run move. On unless turned off."""

    def rules(self) -> Rules:
        return find_rules(self.game, open_spaces=self.open_spaces, split_runs=self.split_runs)


@dataclass(frozen=True, kw_only=True)
class JobOptions:
    resume: bool = False
    """Go on with the work in --out, or start it if there is none."""
    workers: int = 1
    """How many processes to use on this machine."""
    cluster: str | None = None
    """The address of a Dask scheduler to use instead, such as tcp://127.0.0.1:8786."""


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    groups: tuple[str, ...] = ()
    """Agents that differ only in seed, each group as NAME=AGENT,AGENT. Run folders need none."""
    solved: Path | None = None
    """A file from `solve --out`, to give a ceiling on deals other than test."""


@contextlib.contextmanager
def resumable(out: Path | None) -> Iterator[None]:
    """Have Ctrl-C or a full disk inside the block say how to go on."""
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        if out is not None:
            error.add_note(
                f"What was finished is in {out}: add --resume to the same command to go on."
            )
        elif isinstance(error, KeyboardInterrupt):
            error.add_note("Nothing was saved: --out keeps work for --resume.")
        raise


def show_report(results: Results, out: Path | None) -> None:
    print(results)
    if out is not None:
        print(f"\nThe report is {out / REPORT_FILE}. To watch its games:")
        print(" ", command_line("play", "--saved", out))


def command_line(*arguments: object) -> str:
    """A command that works in the shell that started this one."""
    if Path("run").is_file() and Path(sys.prefix) == Path(".venv").resolve():
        return command(*arguments, program=("python", "run") if os.name == "nt" else ("./run",))
    if shutil.which("solitaire-rl"):
        return command(*arguments)
    return command(*arguments, program=(sys.executable, "-m", "solitaire_agents.cli"))


def read_groups(texts: Iterable[str]) -> dict[str, list[str]]:
    """The groups that --groups names."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, equals, members = text.partition("=")
        if not equals:
            raise InputError(f"a group is written NAME=AGENT,AGENT, not {text!r}")
        groups.setdefault(name, []).extend(members.split(","))
    return groups
