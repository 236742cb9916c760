"""Reading a command line into a dataclass. Each field is a flag, and its docstring is the help."""

import argparse
import dataclasses
import types
import typing
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NoReturn, TypeVar

import docstring_parser

from solitaire_envs.errors import InputError

Options = TypeVar("Options")
_Value = TypeVar("_Value")
Positional = Annotated[_Value, "positional"]


def read_flags(
    kind: type[Options],
    words: Sequence[str],
    program: str | None = None,
    tuned_defaults: Callable[[], dict[str, str]] = dict,
) -> Options:
    helps: dict[str, str | None] = {}
    for base in filter(dataclasses.is_dataclass, reversed(kind.__mro__)):
        helps |= {
            it.arg_name: it.description for it in docstring_parser.parse_from_object(base).params
        }
    parser = _Parser(program, description=kind.__doc__, allow_abbrev=False)
    hints = typing.get_type_hints(kind, include_extras=True)
    wants_help = not {"-h", "--help"}.isdisjoint(words)
    tuned = tuned_defaults() if wants_help else {}
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        default = (
            f" (default for the moves policy: {tuned[field.name]})" if field.name in tuned else ""
        )
        _add(parser, field, hints[field.name], (helps.get(field.name) or "") + default)
    given = vars(parser.parse_args([_with_hyphens(word) for word in words]))
    return kind(**{name: tuple(it) if isinstance(it, list) else it for name, it in given.items()})


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def _add(
    parser: argparse.ArgumentParser, field: dataclasses.Field[Any], hint: Any, text: str
) -> None:
    is_positional = typing.get_origin(hint) is Annotated
    if is_positional or typing.get_origin(hint) in (typing.Union, types.UnionType):
        hint = typing.get_args(hint)[0]  # The others can be given only from Python.
    settings: dict[str, Any] = {"type": hint, "metavar": _METAVARS.get(hint)}
    if hint is bool:
        settings = {"action": argparse.BooleanOptionalAction}
    elif parts := typing.get_args(hint):
        settings = {"type": parts[0], "metavar": _METAVARS[parts[0]], "nargs": "*"}
    if is_positional:
        settings["metavar"] = field.name.upper()
        parser.add_argument(field.name, help=text, **settings)
        return
    if field.default not in (None, (), ""):
        shown = (
            " ".join(map(str, field.default)) if isinstance(field.default, tuple) else field.default
        )
        text += f" (default: {shown})"
    flag = _with_hyphens(f"--{field.name}")
    parser.add_argument(flag, default=argparse.SUPPRESS, help=text.replace("%", "%%"), **settings)


_METAVARS = {str: "TEXT", int: "N", float: "NUMBER", Path: "PATH"}


def _with_hyphens(word: str) -> str:
    """A flag may be written with underscores."""
    flag, equals, value = word.partition("=")
    return flag.replace("_", "-") + equals + value if word.startswith("--") else word
