"""A file of deals: a list that a person made, or what `solitaire-rl solve --out` wrote."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from solitaire_envs.errors import InputError
from solitaire_envs.reading.deal_list import listed_deals
from solitaire_envs.reading.text import at_line, open_text

MAX_LIST_BYTES = 50_000_000
MAX_SOLVER_BYTES = 4_000_000_000
SOLVER_FILE_VERSION = 1
_LONGEST_SOLVER_LINE = 1_000_000


def read_deal_file(
    path: str | os.PathLike[str], rules: Mapping[str, Any], check_deal: Callable[[int], None]
) -> Iterator[int]:
    """A file's deals. `rules` are the fields of the record that they will be played under."""
    with open_text(path, "a file of deals", MAX_SOLVER_BYTES) as file:
        is_solver_file = file.read(_LONGEST_SOLVER_LINE).lstrip().startswith("{")
        if is_solver_file:
            file.seek(0)
            lines = iter(lambda: file.readline(_LONGEST_SOLVER_LINE), "")
            # Workers finish in no fixed order.
            yield from sorted(_checked(_won_deals(lines, rules), check_deal))
            return
    with open_text(path, "a list of deals", MAX_LIST_BYTES) as file:
        yield from _checked(listed_deals(file.read(MAX_LIST_BYTES)), check_deal)


def _checked(deals: Iterable[tuple[int, int]], check_deal: Callable[[int], None]) -> Iterator[int]:
    first_lines: dict[int, int] = {}
    for line, deal in deals:
        with at_line(line):
            check_deal(deal)
            if deal in first_lines:
                raise InputError(f"deal {deal} is already listed on line {first_lines[deal]}")
        first_lines[deal] = line
        yield deal


def _won_deals(lines: Iterable[str], rules: Mapping[str, Any]) -> Iterator[tuple[int, int]]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            with at_line(number):
                solved = _read_solver_line(line, rules)
            if solved["verdict"] == "won":
                yield number, solved["deal"]


def _read_solver_line(line: str, rules: Mapping[str, Any]) -> dict[str, Any]:
    try:
        solved: dict[str, Any] = json.loads(line)
    except (ValueError, RecursionError):
        raise InputError(
            "cut off or damaged: `solve --resume` finishes an interrupted file"
        ) from None
    match solved:
        case {"version": int(version)} if version > SOLVER_FILE_VERSION:
            raise InputError(f"this file is in version {version} of its form: upgrade solitaire-rl")
        case {"verdict": str(), "deal": None}:
            raise InputError("the solver was given a position here, not a numbered deal")
        case {"verdict": str(), "deal": int(), "game": game}:
            _check_same_rules(game, solved.get("rules", solved.get("options")), rules)
            return solved
    raise InputError("this is not a line that `solitaire-rl solve --out` writes")


def _check_same_rules(game: object, stated: object, rules: Mapping[str, Any]) -> None:
    if game != rules["name"]:
        raise InputError(f"these verdicts are for {game!r}, not {rules['name']!r}")
    if not isinstance(stated, dict):
        raise InputError("the rule options are missing")
    for name, value in stated.items():
        if name != "options" and value != rules.get(name):
            raise InputError(f"these verdicts are for {name}={value}, not {rules.get(name)}")
