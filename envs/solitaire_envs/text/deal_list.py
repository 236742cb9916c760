"""Deal numbers as a person lists them: titles, a header if there is one, then a list or a table.

Each number is used, or is plainly a comment, a date or another column, or the text is refused.
"""

import csv
import re
from collections.abc import Iterator
from typing import TypeAlias

from solitaire_envs.errors import InputError
from solitaire_envs.text.lines import numbered_lines, quoted, without_comment

Line: TypeAlias = tuple[int, str]
Listed: TypeAlias = Iterator[tuple[int, range]]

_DELIMITERS = ("\t", ";", ",", "|", "  ", " ")
_NUMBER_HEADING = r"(?:deal|game)[ _-]?(?:numbers?|num|no\.?|id|#)"
_HEADING = re.compile(rf"(?i)(deals?|{_NUMBER_HEADING}):?")
_WORD = re.compile(rf'(?i)"[^"]*"|{_NUMBER_HEADING}(?!\S)|\S+')
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_IN_DIGITS = r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
_IN_WORDS = rf"(\d\d? )?{_MONTH}( \d\d?,)? (19|20)\d\d"
_DATE = re.compile(rf"(?i)\b({_IN_DIGITS}|{_IN_WORDS})([ T]\d\d?:\d\d(:\d\d)?)?\b")
_ONE_NUMBER = r"\W*+(\d+|\d{1,3}([, ]\d{3})+)\W*$"  # After "Deals:", it could be their count.
_LEAD = re.compile(
    rf"(?i)^\s*([-*•] |\[\d+\] +(?=\d))?(deal:|deals:(?!{_ONE_NUMBER})|deal #?(?=\d))?"
)
_ITEM = re.compile(r'"([^"]*)"|([^\s,;|"\[\]]+(?: [-\u2013] \d+)?)')
_DEALS = re.compile(r"([0-9]{1,30})(?:\.00?| ?[-\u2013] ?([0-9]{1,30}))?")
_THOUSANDS = re.compile(r"[0-9]{1,3}(?:[, ][0-9]{3})+")
_SUMMARY = re.compile(r"(?i)(grand |sub)?(totals?|sum|mean|average|median|count):?")
_MOST_TITLES = 12
_ROWS_FOR_SHAPE = 1000


def listed_deals(text: str) -> Listed:
    """Each deal or range of deals in the text, after the number of its line."""
    lines = [line for line in numbered_lines(text) if re.search(r"\w", without_comment(line[1]))]
    start = next((at for at, (_, line) in enumerate(lines) if _is_list(line)), len(lines))
    titles = lines[: min(start, _MOST_TITLES)]
    header = _find_header(titles, _DELIMITERS[:-1])
    if header is None:  # A single space may also part the words of a title.
        header = _find_header(titles, _DELIMITERS)
    if header is not None and (columns := _find_columns(lines[header:])):
        return _read_table(lines[header:], *columns)
    if header is not None and _HEADING.fullmatch(lines[header][1].strip(' "')):
        return _read_list(lines[header + 1 :], headings=1)
    _check_titles(lines[:start], lines[start : start + 1])
    return _read_list(lines[start:], headings=len(_items(lines[start - 1][1])) if start else 0)


def _items(line: str) -> list[str]:
    bare = _LEAD.sub("", _DATE.sub("", without_comment(line)))
    return [item for found in _ITEM.findall(bare) if (item := "".join(found).strip())]


def _is_list(line: str) -> bool:
    """Whether a line starts with a number, as no title does."""
    return re.match(r"[-+#]?\d", "".join(_items(line)[:1])) is not None


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        cells = _WORD.findall(without_comment(line))
    else:
        cells = re.split("  +", line.strip()) if delimiter == "  " else line.split(delimiter)
    return [cell.strip(' "') for cell in cells]


def _find_header(titles: list[Line], delimiters: tuple[str, ...]) -> int | None:
    """The last line with a heading for deals, before any number comes under one."""
    header = None
    for at, (_, line) in enumerate(titles):
        if header is not None and re.search(r"\d", _DATE.sub("", line)):
            break
        if any(_HEADING.fullmatch(cell) for it in delimiters for cell in _cells(line, it)):
            header = at
    return header


def _find_columns(lines: list[Line]) -> tuple[str, list[str]] | None:
    """The delimiter and the columns' names, if the first line heads a table.

    A delimiter that fits every row goes before one that only splits the header.
    """
    header, *body = (line for _, line in lines[:_ROWS_FOR_SHAPE])
    loose = []
    for delimiter in _DELIMITERS:
        names, rows = _cells(header, delimiter), [_cells(line, delimiter) for line in body]
        is_title = delimiter == " " and names[1:] and re.search(r"(?i)\bdeals\b", header)
        if is_title or not any(map(_HEADING.fullmatch, names)):
            continue
        widths = {len(row) for row in rows}
        if widths == {len(names) + 1} and _has_index(body, rows):
            return delimiter, ["", *names]
        if len(names) > 1 and widths == {len(names)}:
            return delimiter, names
        if len(names) > 1 and (delimiter != " " or len(names) in widths):
            loose.append((delimiter, names))
    return next(iter(loose), None)


def _has_index(lines: list[str], rows: list[list[str]]) -> bool:
    """Whether the first column surely only numbers the rows. pandas and R give it no heading."""
    could_be_one_number = any(_THOUSANDS.fullmatch(line.strip()) for line in lines)
    are_full = all(row[-1] and not row[-1].startswith("#") for row in rows)
    return len(rows) > 1 and are_full and not could_be_one_number and _are_numbered(rows)


def _are_numbered(rows: list[list[str]]) -> bool:
    return any(all(row[0] == str(at) for at, row in enumerate(rows, first)) for first in (0, 1))


def _check_titles(titles: list[Line], below: list[Line]) -> None:
    """With no header, a title could be a deal with a note, or could head several columns."""
    for number, title in titles:
        if re.search(r"\d", "".join(_items(title))):
            raise InputError(
                f"line {number}: {quoted(title)} has a number that may or may not be a deal: "
                "start a comment with '# ', or head the deals' column 'deal'"
            )
    for delimiter in _DELIMITERS if titles and below else ():
        names = _cells(titles[-1][1].strip(), delimiter)
        cells = _cells(_LEAD.sub("", below[0][1]).strip(), delimiter)
        if len(names) == len(cells) and sum(map(bool, cells)) > 1 and names[-1]:
            raise InputError(f"line {titles[-1][0]}: head the column of deal numbers 'deal'")


def _read_list(lines: list[Line], headings: int) -> Listed:
    """`headings` counts the words above it, which could be the names of columns."""
    for number, line in lines:
        parts = [part.strip(" ,") for part in re.split(r"[\t;|]|, ", without_comment(line))]
        for part in filter(_THOUSANDS.fullmatch, parts):
            if len(lines) > 1 or len(parts) > 1 or re.search("[, ]0", part):
                raise InputError(
                    f"line {number}: {quoted(part)} could be one deal or several: "
                    "write one deal a line, with no thousands separators"
                )
    if _looks_like_a_table([_items(line) for _, line in lines[:_ROWS_FOR_SHAPE]], headings):
        raise InputError(
            f"line {lines[0][0]}: the first column may only number the rows: "
            "give each column a heading, with 'deal' over the deals, or write one deal a line"
        )
    for number, line in lines:
        yield from ((number, _deals(item, number)) for item in _items(line))


def _looks_like_a_table(rows: list[list[str]], headings: int) -> bool:
    """Whether rows of one width show two signs of a first column that is an index."""
    widths = {len(row) for row in rows}
    if len(widths) != 1 or min(widths) <= 1:
        return False
    signs = len(rows) > 1, widths == {headings + 1}, _are_numbered(rows)
    return sum(signs) > 1


def _read_table(lines: list[Line], delimiter: str, names: list[str]) -> Listed:
    column, *others = (at for at, name in enumerate(names) if _HEADING.fullmatch(name))
    if others:
        raise InputError(f"line {lines[0][0]}: more than one column is headed 'deal'")
    width = max(at for at, name in enumerate(names) if name) + 1
    total, count, footer = 0, 0, None
    for number, cells in _rows(lines[1:], delimiter):
        needed = width if " " in delimiter else column + 1  # Spaces cannot show an empty cell.
        if len(cells) < needed or re.search(r"\d", "".join(cells[width:])):
            raise InputError(f"line {number}: {len(cells)} cells, but the header has {width}")
        label, cell = next(filter(None, cells), ""), without_comment(cells[column]).strip()
        if not cell or _SUMMARY.fullmatch(cell):
            continue
        deals = _deals(cell, number)
        if not _SUMMARY.fullmatch(label):
            is_labelled = not all(each[:1].isdigit() for each in cells)
            footer = number if is_labelled and deals.start == count > 1 else None
            total, count = total + deals.start, count + len(deals)
            yield number, deals
        elif deals.start != total:
            raise InputError(
                f"line {number}: {quoted(label)} is no deal, "
                "nor the sum of the deals above it: delete the row"
            )
    if footer is not None:  # No list of words could hold every label that a count may have.
        raise InputError(
            f"line {footer}: the last row could be a count of the deals above it: "
            "delete it, or move it up if it is a deal"
        )


def _rows(lines: list[Line], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    if " " in delimiter:
        yield from ((number, _cells(line, delimiter)) for number, line in lines)
        return
    texts = (line for _, line in lines)
    rows = csv.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True)
    while rows.line_num < len(lines):
        number = lines[rows.line_num][0]
        try:
            yield number, [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise InputError(f"line {number}: a quote does not close a cell ({error})") from None


def _deals(item: str, line: int) -> range:
    match = _DEALS.fullmatch(re.sub("[, ]", "", item) if _THOUSANDS.fullmatch(item) else item)
    if match is None:
        raise InputError(f"line {line}: {quoted(item)} is not a deal number: write it in digits")
    first, last = int(match[1]), int(match[2] or match[1])
    if last < first:
        raise InputError(f"line {line}: the range {quoted(item)} runs backwards")
    return range(first, last + 1)
