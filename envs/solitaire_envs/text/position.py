"""Turning a text into an engine position. Kernels check nothing, so all is checked here."""

import itertools
import math
import os
from dataclasses import dataclass

import numpy as np

from solitaire_envs.engine.arranging import arrange
from solitaire_envs.engine.records import Positions
from solitaire_envs.errors import InputError
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.games import BENCHMARK_GAMES, GAMES
from solitaire_envs.rules.record import RULE_OPTIONS, Rules
from solitaire_envs.text.census import Census
from solitaire_envs.text.lines import placed, read_text
from solitaire_envs.text.sheet import Sheet, UnseenStock, read_sheet
from solitaire_envs.text.words import as_name

MAX_POSITION_SIZE = 100_000
_COUNTED_STOCK = (
    "the stock should hold {size}: count yours, as any card that you forgot has been put there"
)
_GUESSED_STOCK = (
    "the stock's order was made up: cards dealt and the solver's verdicts hold only for that order"
)
_MOST_CARDS_NAMED = 8


@dataclass(frozen=True)
class WrittenPosition:
    rules: Rules
    positions: Positions
    deal: int | None
    caveat: str
    """What the user must be shown, unless it is empty."""


def read_position(path: str | os.PathLike[str]) -> WrittenPosition:
    text, is_whole = read_text(path, MAX_POSITION_SIZE)
    with placed(path):
        if not is_whole:
            raise InputError(f"too large for a position: the limit is {MAX_POSITION_SIZE:,} bytes")
        return parse_position(text)


def parse_position(text: str) -> WrittenPosition:
    if len(text) > MAX_POSITION_SIZE:
        raise InputError(f"too long for a position: the limit is {MAX_POSITION_SIZE:,} characters")
    sheet = read_sheet(text)
    rules = _rules(sheet)
    tableau = _tableau(sheet, rules)
    census = _count_cards(sheet, rules)
    stock = sheet.values.get("stock", [])
    is_uncounted = stock == UnseenStock(None)
    is_guessed = False
    if isinstance(stock, UnseenStock):
        with placed(f"line {sheet.lines['stock']}"):
            stock = _guess_stock(census.unseen(), stock.size, "foundations" in sheet.values)
        is_guessed = len(set(stock)) > 1
    else:
        _check_none_missing(sheet, rules, census)
    caveats = [_GUESSED_STOCK] if is_guessed else []
    if is_uncounted and stock:
        with placed(f"line {sheet.lines['stock']}"):
            _check_none_forgotten(rules, tableau, len(stock))
        caveats.insert(0, _COUNTED_STOCK.format(size=_cards(len(stock))))
    if len(stock) > rules.stock:
        raise InputError(
            f"line {sheet.lines['stock']}: a stock of {len(stock)} cards, "
            f"but {rules.title} starts with {rules.stock}"
        )
    for number, pile in enumerate(tableau, 1):
        with placed(f"line {sheet.lines[number]}"):
            _check_pile(rules, number, pile, len(stock))
    deal = None if is_guessed else sheet.values.get("deal")
    positions = arrange(rules, tableau, stock, sheet.moved)
    return WrittenPosition(rules, positions, deal, ". Also, ".join(caveats))


def _rules(sheet: Sheet) -> Rules:
    named = [name for name in GAMES if as_name([name]) in sheet.title]
    in_title = [GAMES[name] for name in named if sum(name in other for other in named) == 1]
    rules: Rules | None = sheet.values.get("rules", sheet.values.get("game"))
    if rules is None and len(in_title) != 1:
        examples = " or ".join(f"'game: {rules.name}'" for rules in BENCHMARK_GAMES)
        raise InputError(f"the position does not name its game: start it with {examples}")
    rules = rules or in_title[0]
    for option in RULE_OPTIONS:
        if option in sheet.values:
            with placed(f"line {sheet.lines[option]}"):
                rules = rules.with_options(**{option: sheet.values[option]})
    return rules


def _tableau(sheet: Sheet, rules: Rules) -> list[list[Card]]:
    numbers = range(1, rules.piles + 1)
    for number in sheet.pile_numbers:
        if number not in numbers:
            raise InputError(
                f"line {sheet.lines[number]}: pile {number}, "
                f"but {rules.title} has piles 1 to {rules.piles}"
            )
    for number in numbers:
        if number not in sheet.values:
            raise InputError(
                f"pile {number} of {rules.piles} is missing: write an empty one as '{number}: -'"
            )
    return [sheet.values[number] for number in numbers]


def _count_cards(sheet: Sheet, rules: Rules) -> Census:
    census = Census(rules)
    if "foundations" in sheet.values:
        with placed(f"line {sheet.lines['foundations']}"):
            census.count_foundations(sheet.values["foundations"])
    for label, cards in sheet.values.items():
        if label != "foundations" and isinstance(cards, list):
            with placed(f"line {sheet.lines[label]}"):
                census.count_in_play(cards, sheet.lines[label])
    return census


def _check_none_missing(sheet: Sheet, rules: Rules, census: Census) -> None:
    if "foundations" in sheet.values:
        missing = census.unseen()
        why = f"not in play, and not on the foundations of line {sheet.lines['foundations']}"
    else:
        missing = census.stranded()
        why = "not in play, and no foundation can have come that far"
    if missing:
        named = " ".join(map(str, missing[:_MOST_CARDS_NAMED]))
        if len(missing) > _MOST_CARDS_NAMED:
            named += f" and {len(missing) - _MOST_CARDS_NAMED} more"
        if rules.stock and "stock" not in sheet.values:
            why += ". If there is a stock, add 'stock: unknown'"
        raise InputError(f"missing {named}: {why}")


def _guess_stock(unseen: list[Card], size: int | None, has_foundations: bool) -> list[Card]:
    if size != len(unseen) and not has_foundations:
        raise InputError(
            "to work out which cards are in the stock, add a line with the top card of each "
            "foundation, such as 'foundations: 5S 4H'"
        )
    if size not in (None, len(unseen)):
        raise InputError(
            f"a stock of {size} cards, but {len(unseen)} are not in the piles or on the foundations"
        )
    order = np.random.default_rng(0).permutation(len(unseen))  # A text always gives the same game.
    return [unseen[index] for index in order]


def _check_none_forgotten(rules: Rules, tableau: list[list[Card]], stock_size: int) -> None:
    """Only a deal lays a card on one that it does not fit, so the piles show how many were made."""
    misfits = max(
        sum(not _fits(rules, card, under) for under, card in itertools.pairwise(pile))
        for pile in tableau
    )
    deals = max(misfits - (rules.dealt - 1), 0)
    most = max(rules.stock - deals * rules.piles, 0)
    if stock_size > most:
        raise InputError(
            f"a card is missing from the piles or the foundations: they leave {_cards(stock_size)} "
            f"for the stock, but with these piles it can hold at most {most}"
        )


def _fits(rules: Rules, card: Card, under: Card) -> bool:
    suit_fits = card.suit == under.suit or not rules.build_in_suit
    return suit_fits and card.rank + rules.step == under.rank


def _cards(count: int) -> str:
    return "1 card" if count == 1 else f"{count} cards"


def _check_pile(rules: Rules, number: int, pile: list[Card], stock_size: int) -> None:
    if stock_size and not pile:
        raise InputError(f"pile {number} is empty, but the stock would have refilled it at once")
    from_deals = math.ceil(stock_size / rules.piles) * rules.longest_build
    for height, card in enumerate(pile, 1):
        built_on_it = (card.rank - rules.first_rank) // rules.step
        if height + built_on_it + from_deals > rules.tallest:
            with_stock = f" while the stock has {stock_size} cards" if stock_size else ""
            raise InputError(
                f"pile {number} is too tall: no game of {rules.title} has {card} "
                f"as card {height} of a pile{with_stock}"
            )
