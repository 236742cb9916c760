"""A table as plain text, Markdown, LaTeX or CSV. In each, a user's text stays text."""

import csv
import io
import re
import textwrap
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from wcwidth import ljust, width

_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_FORMULA_STARTS = ("=", "+", "-", "@")
_LATEX_ESCAPES = str.maketrans(
    {letter: "\\" + letter for letter in "#$%&_{}"}
    # At the start of a row, these would be read as options of the row before.
    | {letter: "{" + letter + "}" for letter in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        '"': r"\texttt{\char34}",
    }
)
_LATEX_LIGATURE = re.compile(r"([-,'`!?])(?=[-,'`])")
_LEAST_NOTE_WIDTH = 50  # In letters.
_FIGURE = re.compile(r"[\d.,%]*( (to |±)[\d.,%]+\*?)?")


@dataclass(frozen=True)
class Table:
    title: str
    rows: Sequence[Mapping[str, str]]
    """Each maps headings to cells. A column with nothing in it is left out."""
    sections: Collection[int] = ()
    """The rows that begin a new section. LaTeX draws a rule above each."""

    @property
    def headings(self) -> list[str]:
        every = dict.fromkeys(heading for row in self.rows for heading in row)
        return [heading for heading in every if any(row.get(heading) for row in self.rows)]

    @property
    def cells(self) -> list[list[str]]:
        headings = self.headings
        return [[row.get(heading, "") for heading in headings] for row in self.rows]

    def without(self, headings: Collection[str]) -> "Table":
        rows = [
            {key: cell for key, cell in row.items() if key not in headings} for row in self.rows
        ]
        return Table(self.title, rows)

    def text(self) -> str:
        lines = [self.headings, *self.cells]
        widths = [max(map(width, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(ljust, line, widths)).rstrip() for line in lines)

    def markdown(self) -> str:
        lines = [self.headings, ["---"] * len(self.headings), *self.cells]
        escaped = ([escape_markdown(cell.strip()) for cell in line] for line in lines)
        return "".join(f"| {' | '.join(line)} |\n" for line in escaped)

    def latex(self, notes: Iterable[str] = ()) -> str:
        """A tabular that needs the booktabs package, with figures flush right and notes below."""
        columns = zip(*self.cells, strict=True)
        sides = "".join("r" if all(map(_FIGURE.fullmatch, it)) else "l" for it in columns)
        head, *body = (
            " & ".join(map(_latex_cell, line)) + r" \\" for line in [self.headings, *self.cells]
        )
        lines = [r"\toprule", head]
        for place, line in enumerate(body):
            lines += [r"\midrule", line] if place in (0, *self.sections) else [line]
        lines.append(r"\bottomrule")
        room = max(width(self.text().partition("\n")[0]), _LEAST_NOTE_WIDTH)
        for line in (line for note in notes for line in textwrap.wrap(note, room)):
            lines.append(
                rf"\multicolumn{{{len(sides)}}}{{l}}{{\footnotesize {_latex_cell(line)}}} \\"
            )
        return "\n".join([rf"\begin{{tabular}}{{{sides}}}", *lines, r"\end{tabular}", ""])


def _latex_cell(text: str) -> str:
    indent = r"\quad " if text.startswith(" ") else ""
    return indent + _LATEX_LIGATURE.sub(r"\1{}", text.strip().translate(_LATEX_ESCAPES))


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
