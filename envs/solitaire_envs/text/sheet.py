"""Sorting the lines of a written position by what each one states."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from solitaire_envs.errors import InputError, as_whole
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.deals import as_deal
from solitaire_envs.rules.games import GAMES, registered_rules, rules_from_json
from solitaire_envs.rules.record import RULE_OPTIONS, Rules
from solitaire_envs.text.lines import numbered_lines, placed, quoted, without_comment
from solitaire_envs.text.words import (
    FLAGS,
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

TEXT_VERSION = 1

_PILE_LABEL = re.compile(r"(?:pile|column|col)?([0-9]{1,2})")
_LONGEST_LABEL = 2  # In words, as in "open spaces" or "pile 3".
# In a title, it must be a whole clause. A word beside it, such as "no", could turn it round.
_SETTING = re.compile(
    rf"""(?:^|[(,;:]) [\s"]*+
    (open.?spaces|split.?runs) [\s:=]++ ({"|".join(FLAGS)})
    (?= [\s".]*+ (?:$|[),;]) )""",
    re.IGNORECASE | re.VERBOSE,
)
_LIKE_AN_OPTION = re.compile(r"(?i)spaces?\b|split|\b(true|false)\b|[:=] *(yes|no|on|off)\W*$")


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

    def enter(self, label: str | int, value: object, line: int) -> None:
        if label in self.values and (isinstance(label, int) or value != self.values[label]):
            what = f"pile {label}" if isinstance(label, int) else f"'{label}'"
            raise InputError(f"{what} was already given on line {self.lines[label]}")
        self.values[label] = value
        self.lines[label] = line


def read_sheet(text: str) -> Sheet:
    sheet = Sheet()
    for number, line in _entries(text):
        with placed(f"line {number}"):
            try:
                _enter(sheet, number, line)
            except InputError:
                has_begun = sheet.values.keys() - set(RULE_OPTIONS)
                if has_begun or not _could_be_title(line):
                    raise
                _enter_title(sheet, number, line)
    return sheet


def _entries(text: str) -> list[tuple[int, str]]:
    """The lines that say something. Where piles have numbers, a line of bare cards runs on."""
    lines = [(number, without_comment(line)) for number, line in numbered_lines(text)]
    lines = [(at, line) for at, line in lines if split_words(line) and line.strip()[0] != "#"]
    has_numbers = any(isinstance(_split_label(split_words(it))[0], int) for _, it in lines)
    entries: list[tuple[int, str]] = []
    for number, line in lines:
        if has_numbers and entries and find_card(split_words(line)[0]):
            entries[-1] = entries[-1][0], f"{entries[-1][1]} {line}"
        else:
            entries.append((number, line))
    return entries


def _split_label(words: list[str]) -> tuple[str | int | None, list[str]]:
    for length in range(1, _LONGEST_LABEL + 1):
        name = as_name(words[:length])
        if name in _LABELS:
            return _LABELS[name], words[length:]
        if pile := _PILE_LABEL.fullmatch(name):
            return int(pile[1]), words[length:]
    return None, words


def _enter(sheet: Sheet, number: int, line: str) -> None:
    label, words = _split_label(split_words(line))
    if label is None and (find_card(words[0]) or means_no_cards(words)):
        label = max(sheet.pile_numbers, default=0) + 1
    if label is None and _has_unread_option(line):
        raise InputError(
            f"{quoted(line.strip())} seems to set a rule option: write "
            f"{' or '.join(RULE_OPTIONS)} on a line of its own, with true or false"
        )
    if label is None:
        labels = ", ".join([*_READERS, "rules"])
        raise InputError(f"{quoted(words[0])} is not a card, a pile's number or one of {labels}")
    if isinstance(label, int):
        sheet.enter(label, read_cards(words), number)
        marked = [level for level, word in enumerate(words) if word.endswith(MOVED_MARK)]
        sheet.moved.update((label - 1, level) for level in marked)
    elif label == "rules":
        sheet.enter(label, rules_from_json(line[line.find("{") :]), number)
    else:
        sheet.enter(label, _READERS[label](words), number)


def _could_be_title(line: str) -> bool:
    """Whether a line that is no entry may be passed over. A mistyped entry must not be."""
    words = split_words(line)
    if 2 * sum(find_card(word) is not None for word in words) >= len(words):
        return False
    if words[0].lower() == "version" and is_number(words[1:]):
        return False
    label, rest = _split_label(split_words(line.partition(":")[0]))
    is_labelled = label is not None and not rest
    return not is_labelled and not _has_unread_option(line)


def _has_unread_option(line: str) -> bool:
    return _LIKE_AN_OPTION.search(_SETTING.sub("", line)) is not None


def _enter_title(sheet: Sheet, number: int, line: str) -> None:
    sheet.title += as_name([line])
    for option, flag in _SETTING.findall(line):
        sheet.enter(_LABELS[as_name([option])], read_flag([flag]), number)


def _read_version(words: list[str]) -> int:
    version = read_number(words)
    if version > TEXT_VERSION:
        raise InputError(f"this text is in version {version} of the form: upgrade solitaire-rl")
    return as_whole("the version", version, 1, TEXT_VERSION)


def _read_game(words: list[str]) -> Rules:
    names = {as_name([name]): name for name in GAMES}
    return registered_rules(names.get(as_name(words), " ".join(words)))


def _read_stock(words: list[str]) -> list[Card] | UnseenStock:
    if words == ["?"] or as_name(words) == "unknown":
        return UnseenStock(None)
    if is_number(words[:1]) and as_name(words[1:]) in ("", "card", "cards"):
        return UnseenStock(read_number(words[:1]))
    return read_cards(words)


_READERS: dict[str, Callable[[list[str]], Any]] = {
    "version": _read_version,
    "game": _read_game,
    **dict.fromkeys(RULE_OPTIONS, read_flag),
    "deal": lambda words: as_deal(read_number(words)),
    "foundations": read_cards,
    "stock": _read_stock,
}
_LABELS = {as_name([label]): label for label in (*_READERS, "rules")}
_LABELS["foundation"] = "foundations"
