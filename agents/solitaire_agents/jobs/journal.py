"""A file of JSON lines that grows as work finishes, and survives a kill at any moment."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from solitaire_envs.errors import InputError

Line: TypeAlias = dict[str, Any]

LINE_VERSION = 1
MAX_LINE_BYTES = 4_000_000  # The idle limit keeps a game far below this.
_LINE_START = b'{"version":'


def check_version(stored: Line, newest: int, where: str) -> None:
    version = stored.get("version")
    if not isinstance(version, int):
        raise InputError(f"{where} was not written by solitaire-rl: it has no version")
    if version > newest:
        raise InputError(f"{where} has format version {version}: upgrade solitaire-rl to read it")


def read_lines(path: Path, *, skip_cut_off: bool = False) -> Iterator[tuple[str, Line]]:
    """Each line, after where it stands ("FILE, line 3") for use in messages."""
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    with path.open("rb") as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), start=1):
            where = f"{path}, line {number}"
            if not text.strip():
                continue
            if len(text) == MAX_LINE_BYTES:
                raise InputError(f"{where} is past the limit of {MAX_LINE_BYTES:,} bytes")
            line = _parse(text)
            if line is None and _is_cut_off(text):
                if skip_cut_off:
                    return
                raise InputError(
                    f"{where} is cut off: add --resume to the command that wrote it, to finish it"
                )
            if line is None:
                raise InputError(f"{where} is damaged, or is not from evaluate or solve")
            check_version(line, LINE_VERSION, where)
            yield where, line


class Journal:
    """Adds lines to a file, once any line that a kill cut off is gone."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._path = path
        self._file = path.open("ab+")
        self._mend_end()

    def add(self, line: Line) -> None:
        if os.fstat(self._file.fileno()).st_size != self._size:
            raise InputError(f"another process is writing to {self._path}")
        text = json.dumps({"version": LINE_VERSION} | line, separators=(",", ":"))
        self._write(text.encode() + b"\n")

    def close(self) -> None:
        self._file.close()

    def _write(self, text: bytes) -> None:
        self._size += self._file.write(text)
        self._file.flush()

    def _mend_end(self) -> None:
        self._size = self._file.seek(0, os.SEEK_END)
        self._file.seek(max(0, self._size - MAX_LINE_BYTES))
        unended = self._file.read().rpartition(b"\n")[2]
        if _parse(unended) is not None:
            self._write(b"\n")
        elif unended:
            self._size = self._file.truncate(self._size - len(unended))


def _parse(text: bytes) -> Line | None:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None


def _is_cut_off(text: bytes) -> bool:
    """Whether this is the start of one of our lines, and so safe to drop."""
    return not text.endswith(b"\n") and _LINE_START.startswith(text[: len(_LINE_START)])
