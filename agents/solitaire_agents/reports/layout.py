"""A table as plain text, Markdown or CSV. In each, a user's text stays text."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wcwidth import ljust, width

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_FORMULA_STARTS = ("=", "+", "-", "@")


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, str]]
    """Each maps headings to cells. A column with nothing in it is left out."""

    @property
    def headings(self) -> list[str]:
        every = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in every if any(row.get(heading) for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        headings = self.headings
        return [[row.get(heading, "") for heading in headings] for row in self.rows]

    def text(self) -> str:
        lines = [self.headings, *self.cells]
        widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(ljust, line, widths)).rstrip() for line in lines)

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.cells]
        escaped = ([escape_markdown(cell.strip()) for cell in line] for line in lines)
        return "".join(f"| {' | '.join(line)} |\n" for line in escaped)


def escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", text)


def csv_text(rows: Sequence[Mapping[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in rows for key in row)))
    writer.writeheader()
    writer.writerows({key: _no_formula(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _no_formula(value: object) -> object:
    """A leading quote stops a spreadsheet from running a name as a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula else value
