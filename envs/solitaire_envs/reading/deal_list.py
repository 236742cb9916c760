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
_QUOTED_CELL = re.compile(rf'(?:^|[{_DELIMITERS}]) *"')
_NUMBER = re.compile(r"([0-9]{1,30})(?:\.00?)?")
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:[, ][0-9]{3})+")
_DEAL_HEADER = re.compile(r"deals?|(?:deal|game)[ _-]?(?:numbers?|num|no\.?|id|#)", re.IGNORECASE)
_SUMMARY_ROWS = ("total", "totals", "sum", "mean", "average")
_MOST_TITLE_LINES = 10


def listed_deals(text: str) -> Iterator[tuple[int, int]]:
    """Each number in the text, after the number of its line."""
    rows = (row for row in _rows(text) if _words(row[1]) and not _is_comment(row[1]))
    first_rows = list(itertools.islice(rows, _MOST_TITLE_LINES + 2))
    titles = list(itertools.takewhile(lambda row: _could_be_title(row[1]), first_rows))
    # The last header counts, since a title can look like one. No title comes after it.
    for index in reversed(range(len(titles))):
        below = first_rows[index + 1 :]
        if below and (column := _deal_column(titles[index], below[0])):
            return _read_column(itertools.chain(below, rows), *column)
        if _DEAL_HEADER.fullmatch(" ".join(_words(titles[index][1]))):
            return _read_list(itertools.chain(below, rows), has_many_rows=len(below) > 1)
    data = first_rows[len(titles) :]
    if titles:
        _check_no_header_is_missing(titles[-1], data)
    return _read_list(itertools.chain(data, rows), has_many_rows=len(data) > 1)


def _rows(text: str) -> Iterator[Row]:
    """The lines, with those of a quoted cell that holds line breaks made into one."""
    lines = numbered_lines(text)
    for number, line in lines:
        parts = [line]
        is_open = line.count('"') % 2 == 1 and _QUOTED_CELL.search(line) is not None
        while is_open:
            _, part = next(lines, (None, None))
            if part is None:
                raise InputError(f"line {number}: a quote opens here and never closes")
            parts.append(part)
            is_open = part.count('"') % 2 == 0
        yield number, " ".join(parts)


def _words(line: str) -> list[str]:
    return [word for found in _WORD.findall(line) if (word := found.strip('" '))]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("# ")  # Not "#N/A", nor a column headed "#".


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
        if len(columns) > 1:
            raise InputError(f"line {header[0]}: more than one column is headed 'deal'")
        return delimiter, columns[0]
    return None


def _check_no_header_is_missing(header: Row, rows: list[Row]) -> None:
    if not rows:
        raise InputError(
            f"line {header[0]}: no deal numbers so far, in a list or in a column headed 'deal'"
        )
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
        if cells[column] and cells[0].lower() not in _SUMMARY_ROWS:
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
