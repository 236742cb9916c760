"""Reading a text file, and evening out the differences that mean nothing."""

import contextlib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

import webencodings

from solitaire_envs.errors import InputError

# Variation selectors, zero-width characters, direction marks and a byte order mark.
_INVISIBLE = re.compile("[\ufe0e\ufe0f\u200b-\u200f\u2060\ufeff]")
_LINE_END = re.compile(r"\r\n?|\n")
_COMMENT = re.compile(r"(?:^|\s)#+(?: .*)?$")  # Not "#N/A", "#20", or a column headed "#".
_LONGEST_QUOTE = 40


def read_text(path: str | os.PathLike[str], most_bytes: int) -> tuple[str, bool]:
    """The start of a file, and whether that is all of it."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    return webencodings.decode(data, "utf-8")[0], len(data) <= most_bytes


@contextlib.contextmanager
def placed(where: object) -> Iterator[None]:
    """Start the message of any bad input inside the block with where it stands."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number. Odd spaces become plain ones."""
    plain = _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))
    return enumerate(_LINE_END.split(plain), 1)


def without_comment(line: str) -> str:
    return _COMMENT.sub("", line) if "#" in line else line


def quoted(word: str) -> str:
    """A user's word, short and safe enough for a one-line message."""
    return repr(word if len(word) <= _LONGEST_QUOTE else word[:_LONGEST_QUOTE] + "...")
