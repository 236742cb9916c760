"""Deal numbers, and the ways to name a list of them."""

import dataclasses
import itertools
import os
import re
from collections import Counter
from collections.abc import Iterable
from typing import TypeAlias

from solitaire_envs.errors import InputError, check_whole
from solitaire_envs.reading.deal_file import read_deal_file
from solitaire_envs.rules.record import Rules
from solitaire_envs.rules.verdicts import known_verdicts

LAST_DEAL = 10**20 - 1
MAX_DEALS = 1_000_000
NAMED_SETS = {"test": range(100_000, 110_000), "validation": range(200_000, 210_000)}
# Clear of both named sets, and small enough for JSON readers that use doubles.
TRAINING_DEALS = range(2**32, 2**48)

Deals: TypeAlias = str | int | os.PathLike[str] | Iterable[int]

_NAMED = re.compile(r"(test|validation|test-winnable)(?::(\d{1,30}))?")
_RANGE = re.compile(r"(\d{1,30})(?:\s*-\s*(\d{1,30}))?")


def check_deal(deal: object) -> None:
    check_whole("a deal", deal, 1, LAST_DEAL)


def list_deals(deals: Deals, rules: Rules) -> list[int]:
    """The deal numbers that `deals` names, in order."""
    numbers = list(itertools.islice(_numbers(deals, rules), MAX_DEALS + 1))
    if len(numbers) > MAX_DEALS:
        raise InputError(f"too many deals: the limit is {MAX_DEALS:,}")
    if not numbers:
        raise InputError(f"no deals in {deals}")
    for deal in numbers:
        check_deal(deal)
    [(commonest, times)] = Counter(numbers).most_common(1)
    if times > 1:
        raise InputError(f"deal {commonest} is listed more than once")
    return [int(deal) for deal in numbers]


def _numbers(deals: Deals, rules: Rules) -> Iterable[int]:
    if isinstance(deals, os.PathLike):
        return _read_file(deals, rules)
    if not isinstance(deals, str):
        return deals if isinstance(deals, Iterable) else [deals]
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
            check_whole(f"the count in {text}", int(first), 1, len(deals))
            return deals[: int(first)]
        return deals
    low, _, high = text.partition("-")
    if int(high or low) < int(low):
        raise InputError(f"the range {text} runs backwards")
    return range(int(low), int(high or low) + 1)


def _winnable_test_deals(rules: Rules) -> list[int]:
    verdicts = known_verdicts(rules)
    if len(verdicts) < len(NAMED_SETS["test"]):
        raise InputError(
            "test-winnable is known only for the built-in games under their default options: "
            "run `solitaire-rl solve --deals test --out FILE`, and give that file as the deals"
        )
    return [deal for deal, known in verdicts.items() if known.verdict == "won"]


def _read_file(path: str | os.PathLike[str], rules: Rules) -> Iterable[int]:
    return read_deal_file(path, dataclasses.asdict(rules), check_deal)
