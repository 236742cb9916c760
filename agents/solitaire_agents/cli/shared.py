"""Options that several commands take."""

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.games import find_rules


@dataclass(frozen=True, kw_only=True)
class GameOptions:
    game: str = "mount_olympus"
    """mount_olympus or castle_mount."""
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
    """Have Ctrl-C inside the block say how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        if out is None:
            raise KeyboardInterrupt("Nothing was saved: --out keeps work for --resume.") from None
        raise KeyboardInterrupt(
            f"The finished games are in {out}: add --resume to the same command to go on."
        ) from None


def read_groups(texts: Iterable[str]) -> dict[str, list[str]]:
    """The groups that --groups names."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        name, equals, members = text.partition("=")
        if not equals:
            raise InputError(f"a group is written NAME=AGENT,AGENT, not {text!r}")
        groups.setdefault(name, []).extend(members.split(","))
    return groups
