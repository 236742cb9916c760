"""Sorting the lines of a written position by what each one states."""

import difflib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from solitaire_envs.errors import InputError, check_whole
from solitaire_envs.game.text.words import (
    MOVED_MARK,
    as_name,
    find_card,
    is_number,
    means_no_cards,
    read_cards,
    read_flag,
    read_number,
    split_words,
)
from solitaire_envs.reading.text import at_line, numbered_lines, quoted
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.deals import check_deal
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.record import RULE_OPTIONS, Rules

TEXT_VERSION = 1

_PILE_LABEL = re.compile(r"(?:pile_?)?([0-9]{1,2})[.)]?")
_LONGEST_LABEL = 2  # In words, as in "open spaces" or "pile 3".
_TYPO_LIKENESS = 0.8


@dataclass(frozen=True)
class UnseenStock:
    """A stock whose order the writer does not know."""

    size: int | None


@dataclass
class Sheet:
    """What a text states, by label. The label of a pile is its number."""

    values: dict[str | int, Any] = field(default_factory=dict)
    lines: dict[str | int, int] = field(default_factory=dict)
    moved: set[tuple[int, int]] = field(default_factory=set)
    title: str = ""

    @property
    def pile_numbers(self) -> list[int]:
        return [label for label in self.values if isinstance(label, int)]


def read_sheet(text: str) -> Sheet:
    sheet = Sheet()
    for number, line in numbered_lines(text):
        words = split_words(line)
        if not words or words[0].startswith("#"):
            continue
        with at_line(number):
            try:
                _enter(sheet, number, line, words)
            except InputError:
                if sheet.values or not _could_be_title(line, words):
                    raise
                sheet.title += as_name(words)
    return sheet


def _enter(sheet: Sheet, number: int, line: str, words: list[str]) -> None:
    label, rest = _split_label(words, next_pile=max(sheet.pile_numbers, default=0) + 1)
    if isinstance(label, int):
        value: object = read_cards(rest)
        marked = [level for level, word in enumerate(rest) if word.endswith(MOVED_MARK)]
        sheet.moved.update((label - 1, level) for level in marked)
    else:
        value = _read_rules(line) if label == "rules" else _READERS[label](rest)
    if label in sheet.values and (isinstance(label, int) or value != sheet.values[label]):
        what = f"pile {label}" if isinstance(label, int) else f"'{label}'"
        raise InputError(f"{what} was already given on line {sheet.lines[label]}")
    sheet.values[label] = value
    sheet.lines[label] = number


def _split_label(words: list[str], next_pile: int) -> tuple[str | int, list[str]]:
    if find_card(words[0]) or means_no_cards(words):
        return next_pile, words
    for length in range(1, _LONGEST_LABEL + 1):
        name = as_name(words[:length])
        if name in _LABELS:
            return name, words[length:]
        if pile := _PILE_LABEL.fullmatch(name):
            return int(pile[1]), words[length:]
    raise InputError(
        f"{quoted(words[0])} is not a card, a pile's number or one of {', '.join(_LABELS)}"
    )


def _could_be_title(line: str, words: list[str]) -> bool:
    """Whether a line that cannot be read may be passed over. A mistyped entry must not be."""
    if 2 * sum(find_card(word) is not None for word in words) >= len(words):
        return False
    start = as_name(words[:_LONGEST_LABEL])
    if difflib.get_close_matches(start, RULE_OPTIONS, cutoff=_TYPO_LIKENESS):
        return False
    if words[0].lower() == "version" and is_number(words[1:]):
        return False
    label = as_name(split_words(line.partition(":")[0]))
    return label not in _LABELS and not _PILE_LABEL.fullmatch(label)


def _read_version(words: list[str]) -> int:
    version = read_number(words)
    if version > TEXT_VERSION:
        raise InputError(f"this text is in version {version} of the form: upgrade solitaire-rl")
    check_whole("the version", version, 1, TEXT_VERSION)
    return version


def _read_deal(words: list[str]) -> int:
    deal = read_number(words)
    check_deal(deal)
    return deal


def _read_rules(line: str) -> Rules:
    try:
        return Rules(**json.loads(line[line.index("{") :]))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"this is not a record of rules: {error}") from None


def _read_stock(words: list[str]) -> list[Card] | UnseenStock:
    if as_name(words) in ("unknown", "?"):
        return UnseenStock(None)
    if is_number(words[:1]) and as_name(words[1:]) in ("", "card", "cards"):
        return UnseenStock(read_number(words[:1]))
    return read_cards(words)


_READERS: dict[str, Callable[[list[str]], Any]] = {
    "version": _read_version,
    "game": lambda words: find_rules(as_name(words)),
    **dict.fromkeys(RULE_OPTIONS, read_flag),
    "deal": _read_deal,
    "foundations": read_cards,
    "stock": _read_stock,
}
_LABELS = (*_READERS, "rules")
