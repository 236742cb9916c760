"""Deal numbers as a plain list, or as a spreadsheet's column under its header."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from solitaire_envs.errors import InputError
from solitaire_envs.reading.text import numbered_lines, quoted

Row: TypeAlias = tuple[int, str]

_DELIMITERS = "\t;,|"
_WORD = re.compile(r'"[^"]*"|[^\s,;|"]+')
_NUMBER = re.compile(r"([0-9]{1,30})(?:\.00?)?")
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:[, ][0-9]{3})+")
_DEAL_HEADER = re.compile(r"deals?|(?:deal|game)[ _-]?(?:numbers?|num|no\.?|id|#)", re.IGNORECASE)
_MOST_TITLE_LINES = 10


def listed_deals(text: str) -> Iterator[tuple[int, int]]:
    """Each number in the text, after the number of its line."""
    rows = (row for row in numbered_lines(text) if _words(row[1]) and not _is_comment(row[1]))
    first_rows = list(itertools.islice(rows, _MOST_TITLE_LINES + 2))
    for index, (header, below) in enumerate(itertools.pairwise(first_rows)):
        if not _could_be_title(header[1]):
            break
        if column := _deal_column(header, below):
            return _read_column(itertools.chain(first_rows[index + 1 :], rows), *column)
    data = list(itertools.dropwhile(lambda row: _could_be_title(row[1]), first_rows))
    if first_rows and not data:
        line, written = first_rows[-1]
        raise InputError(
            f"line {line}: {quoted(written)} is not a list of deal numbers, "
            "and no column is headed 'deal'"
        )
    if titles := first_rows[: len(first_rows) - len(data)]:
        _check_not_a_table(titles[-1], data)
    return _read_list(itertools.chain(data, rows), has_many_rows=len(data) > 1)


def _words(line: str) -> list[str]:
    return [word for found in _WORD.findall(line) if (word := found.strip('" '))]


def _is_comment(line: str) -> bool:
    return re.match(r"\s*#(?![0-9,;\t|])", line) is not None  # "#" can also head a column.


def _cells(row: Row, delimiter: str) -> list[str]:
    line, text = row
    try:
        [cells] = csv.reader([text], delimiter=delimiter, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"line {line}: {error}") from None
    return [cell.strip() for cell in cells]


def _could_be_title(line: str) -> bool:
    """Whether a line is mostly words. A list with a slip in it must not pass for a title."""
    words = _words(line)
    numbers = sum(_NUMBER.fullmatch(word) is not None for word in words)
    return 2 * numbers <= len(words) and re.search(r"[^\W\d_]{2}", line) is not None


def _deal_column(header: Row, below: Row) -> tuple[str, int] | None:
    """The delimiter and the index of the deals' column, if these rows start a table."""
    for delimiter in _DELIMITERS:
        names, cells = _cells(header, delimiter), _cells(below, delimiter)
        columns = [index for index, name in enumerate(names) if _DEAL_HEADER.fullmatch(name)]
        if not (columns and len(names) == len(cells) > 1):
            continue
        if cells[columns[0]][:1].isalpha() or any(map(_DEAL_HEADER.fullmatch, cells)):
            continue  # This was a title, and the header is still to come.
        if len(columns) > 1:
            raise InputError(f"line {header[0]}: more than one column is headed 'deal'")
        return delimiter, columns[0]
    return None


def _check_not_a_table(header: Row, rows: list[Row]) -> None:
    for delimiter in _DELIMITERS:
        widths = {sum(map(bool, _cells(row, delimiter))) for row in [header, *rows]}
        if len(rows) > 1 and len(widths) == 1 and min(widths) > 1:
            raise InputError(f"line {header[0]}: head the column of deal numbers 'deal'")


def _read_column(rows: Iterable[Row], delimiter: str, column: int) -> Iterator[tuple[int, int]]:
    width = None
    for row in rows:
        cells = _cells(row, delimiter)
        width = width or len(cells)
        if len(cells) <= column or any(cells[width:]):
            raise InputError(f"line {row[0]}: {len(cells)} cells, but the header has {width}")
        if cells[column]:
            yield row[0], _number(cells[column], row[0])


def _read_list(rows: Iterable[Row], has_many_rows: bool) -> Iterator[tuple[int, int]]:
    for line, text in rows:
        bare = text.strip(" " + _DELIMITERS)
        if _THOUSANDS.fullmatch(bare) and (has_many_rows or re.search("[, ]0", bare)):
            raise InputError(
                f"line {line}: {quoted(bare)} could be one deal or several: "
                "write one deal a line, with no thousands separators"
            )
        for word in _words(text):
            yield line, _number(word, line)


def _number(cell: str, line: int) -> int:
    digits = re.sub("[, ]", "", cell) if _THOUSANDS.fullmatch(cell) else cell
    match = _NUMBER.fullmatch(digits)
    if match is None:
        raise InputError(f"line {line}: {quoted(cell)} is not a deal number: write it in digits")
    return int(match[1])
