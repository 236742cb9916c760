"""A file of JSON lines that grows as work finishes, and survives a kill at any moment."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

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
    """Adds lines to a file, which it makes only for the first. With no path, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: BinaryIO | None = None
        self._size = path.stat().st_size if path and path.exists() else 0

    @property
    def has_begun(self) -> bool:
        return self._file is not None

    def add(self, line: Line) -> None:
        if self._path is None:
            return
        is_first = self._file is None
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._path.open("ab+")
        if os.fstat(self._file.fileno()).st_size != self._size:
            raise InputError(f"another process is writing to {self._path}")
        if is_first:
            _mend_end(self._file)
        text = json.dumps({"version": LINE_VERSION} | line, separators=(",", ":"))
        self._file.write(text.encode() + b"\n")
        self._file.flush()
        self._size = self._file.tell()

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _mend_end(file: BinaryIO) -> None:
    """Drop a last line that a kill cut off, or end it if only its newline is missing."""
    size = file.seek(0, os.SEEK_END)
    file.seek(max(0, size - MAX_LINE_BYTES))
    unended = file.read().rpartition(b"\n")[2]
    if _parse(unended) is not None:
        file.write(b"\n")
    elif unended:
        file.seek(file.truncate(size - len(unended)))


def _parse(text: bytes) -> Line | None:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return line if isinstance(line, dict) else None


def _is_cut_off(text: bytes) -> bool:
    """Whether this is the start of one of our lines, and so safe to drop."""
    has_line_end = b"\n" in text or b"\r" in text
    return not has_line_end and _LINE_START.startswith(text[: len(_LINE_START)])
