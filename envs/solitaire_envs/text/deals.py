"""The ways to name a list of deals: by a set's name, by numbers, or by a file."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from solitaire_envs.errors import InputError, as_list, as_whole
from solitaire_envs.rules.deals import MAX_DEALS, NAMED_SETS, as_deal
from solitaire_envs.rules.record import Rules
from solitaire_envs.rules.verdicts import known_verdicts
from solitaire_envs.text.deal_list import listed_deals
from solitaire_envs.text.lines import placed, read_text
from solitaire_envs.text.saved_games import read_verdicts

MAX_LIST_BYTES = 50_000_000

Deals: TypeAlias = str | int | os.PathLike[str] | Iterable[int]

_NAMED = re.compile(r"(test|validation|test-winnable)(?::(\d{1,30}))?")
_RANGE = re.compile(r"(\d{1,30})(?:\s*-\s*(\d{1,30}))?")


def list_deals(deals: Deals, rules: Rules) -> list[int]:
    """The deal numbers that `deals` names, in order."""
    numbers = as_list("deals", _numbers(deals, rules), MAX_DEALS)
    if not numbers:
        raise InputError(f"no deals in {deals}")
    numbers = [as_deal(deal) for deal in numbers]
    [(commonest, times)] = Counter(numbers).most_common(1)
    if times > 1:
        raise InputError(f"deal {commonest} is listed more than once")
    return numbers


def _numbers(deals: Deals, rules: Rules) -> Iterable[int]:
    if isinstance(deals, os.PathLike):
        return _read_file(deals, rules)
    if not isinstance(deals, str):
        return deals if isinstance(deals, Iterable) else [deals]
    if re.search(r",0\d\d\b|:\d{1,3},\d{3}\b", deals) and not os.path.isfile(deals):  # noqa: PTH113
        raise InputError(f"write the numbers in {deals!r} with no thousands separators")
    parts = [part.strip().lower() for part in deals.split(",") if part.strip()]
    if all(_NAMED.fullmatch(part) or _RANGE.fullmatch(part) for part in parts):
        return itertools.chain.from_iterable(_part(part, rules) for part in parts)
    if os.path.isfile(deals):  # noqa: PTH113 (Path.is_file raises on a very long name)
        return _read_file(deals, rules)
    raise InputError(
        f"{deals!r} names no deals and no file: "
        "try test, validation, test:1000, test-winnable, 7, 1-500 or 3,5,8"
    )


def _part(text: str, rules: Rules) -> Iterable[int]:
    if named := _NAMED.fullmatch(text):
        name, first = named.groups()
        deals = NAMED_SETS[name] if name in NAMED_SETS else _winnable_test_deals(rules)
        if first is not None:
            return deals[: as_whole(f"the count in {text}", int(first), 1, len(deals))]
        return deals
    low, _, high = text.partition("-")
    if int(high or low) < int(low):
        raise InputError(f"the range {text} runs backwards")
    return range(int(low), int(high or low) + 1)


def _winnable_test_deals(rules: Rules) -> list[int]:
    verdicts, test = known_verdicts(rules), NAMED_SETS["test"]
    if not all(deal in verdicts for deal in test):
        raise InputError(
            "test-winnable is known only for the built-in games under their default options: "
            "run `solitaire-rl solve --deals test --out FILE`, and give that file as the deals"
        )
    return [deal for deal in test if verdicts[deal].verdict == "won"]


def _read_file(path: str | os.PathLike[str], rules: Rules) -> Iterator[int]:
    text, is_whole = read_text(path, MAX_LIST_BYTES)
    if text.lstrip().startswith("{"):
        won = (game.deal for game in read_verdicts(path, rules) if game.won and game.deal)
        # Workers finish in no fixed order.
        yield from sorted(itertools.islice(won, MAX_DEALS + 1))
        return
    first_lines: dict[int, int] = {}
    with placed(path):
        if not is_whole:
            raise InputError(
                f"too large for a list of deals: the limit is {MAX_LIST_BYTES:,} bytes"
            )
        for line, deals in listed_deals(text):
            with placed(f"line {line}"):
                for deal in map(as_deal, deals):
                    if deal in first_lines:
                        raise InputError(
                            f"deal {deal} is already listed on line {first_lines[deal]}"
                        )
                    first_lines[deal] = line
                    yield deal


def as_ranges(deals: Iterable[int]) -> str:
    """The deals as `list_deals` would take them."""
    parts = []
    for _, run in itertools.groupby(enumerate(deals), lambda item: item[1] - item[0]):
        first, *others = (deal for _, deal in run)
        parts.append(f"{first}-{others[-1]}" if others else str(first))
    return ",".join(parts)
