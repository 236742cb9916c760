"""Options that several commands take."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from solitaire_agents.evaluation.reports.results import Results
from solitaire_agents.evaluation.reports.shell import command_line, how_to_get_a_ceiling
from solitaire_agents.storage.files import resume_advice, write_atomically
from solitaire_agents.storage.summary import REPORT_FILE
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import find_rules

_SUFFIXES = {"latex": (".tex",), "curves": (".pdf", ".png", ".svg")}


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
class ResumeOptions(JobOptions):
    assume_same: bool = False
    """Take agents or methods of one name for one, whatever differs. The results say what."""


@dataclass(frozen=True, kw_only=True)
class ReportOptions:
    groups: tuple[str, ...] = ()
    """Agents that differ only in seed, each group as NAME=AGENT,AGENT. Run folders need none."""
    solved: Path | None = None
    """A file from `solve --out`, to give a ceiling on deals whose verdicts do not ship."""
    latex: Path | None = None
    """A new .tex file for the win rates, as a booktabs table."""
    curves: Path | None = None
    """A new .pdf, .png or .svg file for the learning curves."""

    def check_new_files(self) -> None:
        for flag, suffixes in _SUFFIXES.items():
            if (path := getattr(self, flag)) is None:
                continue
            if path.suffix.lower() not in suffixes:
                raise InputError(f"--{flag} must end in {' or '.join(suffixes)}, not {path.name!r}")
            if path.exists():
                raise InputError(f"{path} already exists: choose another --{flag}")


@contextlib.contextmanager
def resumable(out: Path | None) -> Iterator[None]:
    """Have Ctrl-C or a full disk inside the block say how to go on."""
    try:
        yield
    except (KeyboardInterrupt, OSError) as error:
        if out is not None:
            error.add_note(resume_advice(out))
        elif isinstance(error, KeyboardInterrupt):
            error.add_note("Nothing was saved: --out keeps work for --resume.")
        raise


def show_report(results: Results, options: ReportOptions, out: Path | None) -> None:
    print(results)
    if results.ceiling is None:
        advice, commands = how_to_get_a_ceiling(results, out, command_line)
        print(f"\n{advice}", *commands, sep="\n  ")
    if out is not None:
        print(f"\nThe report is {out / REPORT_FILE}. To watch its games:")
        print(" ", command_line("play", "--saved", out))
    options.check_new_files()  # Again, since the games may have taken hours.
    if options.latex is not None:
        options.latex.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(options.latex, results.to_latex())
        print(f"The table is {options.latex}")
    if options.curves is not None:
        options.curves.parent.mkdir(parents=True, exist_ok=True)
        results.save_curves(options.curves)
        print(f"The learning curves are {options.curves}")


def read_groups(texts: Iterable[str]) -> dict[str, list[str]]:
    """The groups that --groups names."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, equals, members = text.partition("=")
        if not equals:
            raise InputError(f"a group is written NAME=AGENT,AGENT, not {text!r}")
        groups.setdefault(name, []).extend(members.split(","))
    return groups
