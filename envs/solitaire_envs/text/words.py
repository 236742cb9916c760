"""The words of a written position."""

import re

from solitaire_envs.errors import InputError
from solitaire_envs.rules.cards import ACE, RANK_LETTERS, SUIT_LETTERS, Card
from solitaire_envs.text.lines import quoted

MOVED_MARK = "*"

_SEPARATORS = re.compile(r"""[\s,;:=|"'`\[\]]+""")
_SUIT_SIGNS = str.maketrans("♣♠♥♦♧♤♡♢❤", "CSHDCSHDH")
_CARD = re.compile(rf"(10|[{RANK_LETTERS}])([{SUIT_LETTERS}]){re.escape(MOVED_MARK)}?")
_NO_CARDS = ("-", "--", "\N{EN DASH}", "\N{EM DASH}", "empty", "(empty)", "none")
FLAGS = dict.fromkeys(["true", "yes", "on", "1"], True)
FLAGS |= dict.fromkeys(["false", "no", "off", "0"], False)


def split_words(line: str) -> list[str]:
    return [word for word in _SEPARATORS.split(line) if word]


def find_card(word: str) -> Card | None:
    match = _CARD.fullmatch(word.translate(_SUIT_SIGNS).upper())
    if match is None:
        return None
    rank, suit = match.groups()
    return Card(RANK_LETTERS.index(rank.replace("10", "T")) + ACE, SUIT_LETTERS.index(suit))


def means_no_cards(words: list[str]) -> bool:
    return len(words) == 1 and words[0].lower() in _NO_CARDS


def read_cards(words: list[str]) -> list[Card]:
    if means_no_cards(words):
        return []
    cards = []
    for word in words:
        card = find_card(word)
        if card is None:
            raise InputError(f"{quoted(word)} is not a card: write rank then suit, as in 7S or 10h")
        cards.append(card)
    return cards


def read_flag(words: list[str]) -> bool:
    written = " ".join(words)
    if written.lower() not in FLAGS:
        raise InputError(f"write true or false, not {quoted(written)}")
    return FLAGS[written.lower()]


def is_number(words: list[str]) -> bool:
    return re.fullmatch(r"[0-9]{1,30}", " ".join(words)) is not None


def read_number(words: list[str]) -> int:
    if not is_number(words):
        raise InputError(f"write a whole number, not {quoted(' '.join(words))}")
    return int(words[0])


def as_name(words: list[str]) -> str:
    """Only the letters and digits, so that "Castle Mount" and castle_mount are one name."""
    return re.sub(r"[\W_]", "", "".join(words).lower())
