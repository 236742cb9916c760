"""Reading a text file, and evening out the differences that mean nothing."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from solitaire_envs.errors import InputError

# Variation selectors, zero-width characters, direction marks and a byte order mark.
_INVISIBLE = re.compile("[\ufe0e\ufe0f\u200b-\u200f\u2060\ufeff]")
_LINE_END = re.compile(r"\r\n?|\n")
_LONGEST_QUOTE = 40


@contextlib.contextmanager
def open_text(path: str | os.PathLike[str], kind: str, most_bytes: int) -> Iterator[TextIO]:
    """Open a UTF-8 file that should hold `kind`, such as "a position". Errors gain its name."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            if os.fstat(file.fileno()).st_size > most_bytes:
                raise InputError(f"too large for {kind}: the limit is {most_bytes:,} bytes")
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8 or as CSV UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@contextlib.contextmanager
def at_line(line: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"line {line}: {error}") from None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that is not blank, with its number. Odd spaces become plain ones."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    for number, line in enumerate(_LINE_END.split(plain), 1):
        if line.strip():
            yield number, line


def quoted(word: str) -> str:
    """A user's word, short and safe enough for a one-line message."""
    return repr(word if len(word) <= _LONGEST_QUOTE else word[:_LONGEST_QUOTE] + "...")
