"""Claiming an output, and writing files so that a crash leaves either the old one or the new."""

import contextlib
import itertools
import logging
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from solitaire_envs.errors import InputError

_NO_WORK = ("lost+found",)  # A volume starts with this.
_PAUSES = (0.01, 0.1, 0.5, 1.0, 3.0)  # In seconds.
_log = logging.getLogger("solitaire_agents")


def as_path(name: str, given: object) -> Path:
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{name} must be one path, not {type(given).__name__}")
    return Path(given)


def write_atomically(
    path: Path, content: bytes | str | Iterable[bytes], pauses: Iterable[float] = _PAUSES
) -> None:
    draft = path.with_name(f".{path.name}.part")
    content = content.encode() if isinstance(content, str) else content
    try:
        with naming(path):
            with draft.open("wb") as file:
                file.writelines([content] if isinstance(content, bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path, pauses)
    finally:
        draft.unlink(missing_ok=True)


def _replace(draft: Path, path: Path, pauses: Iterable[float]) -> None:
    """Rename the draft, with retries: Windows cannot replace a file that a reader has open."""
    for pause in pauses:
        with contextlib.suppress(PermissionError):
            draft.replace(path)
            return
        time.sleep(pause)
    draft.replace(path)


def write_unless_open(path: Path, content: bytes | str) -> None:
    """Write a file that can be made again, or only warn if a user keeps it open in a program."""
    try:
        write_atomically(path, content, pauses=())
    except PermissionError as error:
        _log.warning("%s is out of date: %s. Is it open in a program?", path, error.strerror)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Have a failure to write, such as a full disk, name the file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def holds_work(path: Path) -> bool:
    """Whether an output has any content. Hidden files, such as .gitkeep or a draft, are none."""
    if path.is_dir():
        return any(
            not file.name.startswith(".") and file.name not in _NO_WORK for file in path.iterdir()
        )
    return path.exists() and path.stat().st_size > 0


@contextlib.contextmanager
def claim(path: Path, *, is_folder: bool, resume: bool | None = None) -> Iterator[bool]:
    """Keep every other command from an output, and give whether it holds work to go on with.

    Work is refused unless `resume` is true. It is None for a command that cannot resume. If nothing
    is written, nothing is left behind.
    """
    if path.exists() and path.is_dir() != is_folder:
        kinds = ("a file", "a folder") if is_folder else ("a folder", "one file")
        raise InputError("{} is {}, and --out must name {}".format(path, *kinds))
    home = path if is_folder else path.parent
    new_folders = [folder for folder in (home, *home.parents) if not folder.exists()]
    home.mkdir(parents=True, exist_ok=True)
    try:
        with _lock(home / (".lock" if is_folder else f".{path.name}.lock"), path):
            has_work = holds_work(path)
            if has_work and not resume:
                hint = "" if resume is None else ", or add --resume to go on with it"
                raise InputError(f"{path} already holds work: choose another --out{hint}")
            yield has_work
    finally:
        for folder in new_folders:
            with contextlib.suppress(OSError):  # It is not empty.
                folder.rmdir()


def claim_fresh(stem: Path, stack: contextlib.ExitStack) -> Path:
    """A new folder, named by a number after `stem`."""
    for number in itertools.count(1):
        with contextlib.suppress(BusyError):
            if not (folder := stem.with_name(f"{stem.name}-{number}")).exists():
                stack.enter_context(claim(folder, is_folder=True))
                break
    return folder


def resume_advice(out: Path) -> str:
    return f"What was finished is kept. To go on, run the same command with --out {out} --resume"


class BusyError(InputError):
    """Another command has claimed an output."""


@contextlib.contextmanager
def _lock(file: Path, output: Path) -> Iterator[None]:
    """Hold a lock file. The system lets go of it if the process dies, so it cannot go stale."""
    lock = filelock.FileLock(file, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BusyError(f"another command is writing to {output}: let it finish first") from None
    try:
        yield
    finally:
        with contextlib.suppress(OSError):  # Windows deletes it on release instead.
            file.unlink()
        lock.release()
