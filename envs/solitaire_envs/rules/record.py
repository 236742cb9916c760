"""The record of parameters that states a game."""

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass

from solitaire_envs.errors import InputError, as_flag, as_whole
from solitaire_envs.rules.cards import ACE, KING, RANK_LETTERS, SUIT_LETTERS, SUITS, Card

MAX_DECKS = 4
MAX_PILES = 13
MAX_HEIGHT = 64
MAX_STOCK = 96
RULE_OPTIONS = ("open_spaces", "split_runs")


@dataclass(frozen=True, kw_only=True)
class Rules:
    """A game of face-up piles, whose lowest cards start foundations that go up in suit."""

    name: str
    """A lower-case identifier, such as "castle_mount"."""
    decks: int
    piles: int
    dealt: int
    """Cards dealt to each pile. Any left over are a hidden stock, which deals a card to every pile
    and refills a pile that empties."""
    step: int = 1
    """Ranks between neighbours, on foundations and piles alike."""
    build_in_suit: bool = False
    """Whether a card may only go on one of its own suit."""
    move_runs: bool = True
    """Whether a run in one suit may move as one. If not, cards move singly."""
    split_runs: bool = True
    """Whether any top part of a run may move. If not, only the top card or the whole run."""
    open_spaces: bool = True
    """Whether any card or run may go to an empty pile."""
    suits: int = SUITS
    """Fewer than four make a small game."""
    lowest_rank: int = ACE
    """Lower ranks are left out, which makes a small game."""
    options: tuple[str, ...] = ()
    """Which of "open_spaces" and "split_runs" a user may set."""

    def __post_init__(self) -> None:
        name = self.name
        if not (
            isinstance(name, str) and name.isascii() and name.isidentifier() and name.islower()
        ):
            raise InputError(f"a game's name is written like 'castle_mount', not {name!r}")
        self._make_plain("decks", 1, MAX_DECKS)
        self._make_plain("piles", 2, MAX_PILES)
        self._make_plain("step", 1, 2)
        self._make_plain("suits", 1, SUITS)
        self._make_plain("lowest_rank", ACE, KING - self.step)
        self._make_plain("dealt", 1, self.cards // self.piles)
        for flag in ("build_in_suit", "move_runs", *RULE_OPTIONS):
            object.__setattr__(self, flag, as_flag(flag, getattr(self, flag)))
        if not set(self.options) <= set(RULE_OPTIONS):
            raise InputError(f"options may only name {' and '.join(RULE_OPTIONS)}")
        # JSON gives a list, and a record must stay hashable.
        object.__setattr__(self, "options", tuple(self.options))
        if self.stock > MAX_STOCK:
            raise InputError(f"a stock of {self.stock} cards is past the limit of {MAX_STOCK}")
        if self.tallest > MAX_HEIGHT:
            raise InputError(f"a pile could reach {self.tallest} cards: the limit is {MAX_HEIGHT}")

    def _make_plain(self, field: str, least: int, most: int) -> None:
        object.__setattr__(self, field, as_whole(field, getattr(self, field), least, most))

    def with_options(self, /, **options: bool | None) -> "Rules":
        """These rules with some options set. None leaves an option as it is."""
        changes = {}
        for option, value in options.items():
            if option not in RULE_OPTIONS:
                raise InputError(f"unknown option {option!r}")
            if value is None or as_flag(option, value) == getattr(self, option):
                continue
            if option not in self.options:
                raise InputError(f"{self.name} has no {option} option")
            changes[option] = value
        return dataclasses.replace(self, **changes) if changes else self  # type: ignore[arg-type]

    def is_same_game(self, other: "Rules") -> bool:
        """Whether two records differ at most in how their options are set."""
        return self.with_options(**{it: getattr(other, it) for it in self.options}) == other

    def describe(self) -> str:
        """The game in words, as three paragraphs: how to play, how it ends, and the notation."""
        paragraphs = _how_to_play(self), _how_it_ends(self), _notation(self)
        return "\n\n".join("\n".join(lines) for lines in paragraphs)

    @property
    def settings(self) -> dict[str, bool]:
        """How each of the options is set."""
        return {option: getattr(self, option) for option in self.options}

    @property
    def title(self) -> str:
        return self.name.replace("_", " ").title()

    @property
    def full_title(self) -> str:
        """With its options, as in "Mount Olympus (open_spaces=False, split_runs=True)"."""
        settings = ", ".join(f"{option}={on}" for option, on in self.settings.items())
        return f"{self.title} ({settings})" if settings else self.title

    @property
    def first_rank(self) -> int:
        """The lowest rank that does not start on a foundation."""
        return self.lowest_rank + self.step

    @property
    def faces(self) -> list[Card]:
        """One copy of each card in play."""
        ranks = range(self.first_rank, KING + 1)
        return [Card(rank, suit) for rank in ranks for suit in range(self.suits)]

    @property
    def cards(self) -> int:
        """How many cards must go up to win."""
        return self.decks * self.suits * (KING + 1 - self.first_rank)

    @property
    def stock(self) -> int:
        """The size of the stock at the start."""
        return self.cards - self.piles * self.dealt

    @property
    def longest_build(self) -> int:
        """The most cards that can lie in order: a king down to the lowest card in play."""
        return (KING - self.first_rank) // self.step + 1

    @property
    def longest_run(self) -> int:
        """The most cards that one move can carry."""
        return self.longest_build if self.move_runs else 1

    @property
    def tallest(self) -> int:
        """A bound on a pile's height.

        Moves only ever extend a build. So a pile holds at most its buried first cards, one build
        from the top one, and one more build for each deal from the stock.
        """
        deals = math.ceil(self.stock / self.piles)
        return self.dealt - 1 + (1 + deals) * self.longest_build

    @property
    def first_space_action(self) -> int:
        """The first action to an empty pile: those between piles and the deal come before it."""
        return self.piles * self.piles + (self.stock > 0)

    @property
    def actions(self) -> int:
        return self.first_space_action + self.piles * self.longest_run


def _how_to_play(rules: Rules) -> Iterator[str]:
    decks = f"{rules.decks} deck{'s' * (rules.decks > 1)}"
    ranks = RANK_LETTERS[rules.lowest_rank - ACE :]
    yield f"{rules.title} is a patience game with {decks} and {rules.piles} face-up piles."
    yield (
        f"A card is a rank ({' '.join(ranks)}, from low to high) "
        f"and a suit ({' '.join(SUIT_LETTERS[: rules.suits])})."
    )
    step = "two ranks" if rules.step > 1 else "one rank"
    starts = " and each ".join(ranks[: rules.step])
    chains = ", or ".join(" ".join(ranks[first :: rules.step]) for first in range(rules.step))
    yield f"Each {starts} starts a foundation, which goes up in suit by {step}: {chains}."
    yield "Only a pile's top card can go up to a foundation, and it never comes back."
    suit = "its own suit" if rules.build_in_suit else "any suit"
    yield f"A pile's top card may go on another top card of {suit} that is {step} higher."
    if rules.move_runs:
        part = "any top part of it" if rules.split_runs else "its top card, but no other part"
        yield f"A run is cards of one suit on top of a pile, each {step} below the card under it."
        yield f"A run may move together to where its highest card may go. So may {part}."
    else:
        yield "Cards move one at a time."
    takes = "takes any card or run" if rules.move_runs else "takes any card"
    space = takes if rules.open_spaces else "stays empty"
    if rules.stock:
        yield f"The stock starts with {rules.stock} cards, in a hidden order."
        yield "You may deal at any time: one card onto each pile in turn, while the stock lasts."
        yield "A pile that empties takes the next stock card at once. There is no redeal."
        yield f"Once the stock is gone, an empty pile {space}."
    else:
        yield f"An empty pile {space}."


def _how_it_ends(rules: Rules) -> Iterator[str]:
    yield "You win when every card is on a foundation."
    yield "You lose when no move is allowed. A move back to a recent position may be forbidden."
    yield "You also lose after too many moves in a row without progress."
    from_stock = ", leaves the stock," if rules.stock else ""
    yield f"It is progress when a card goes up{from_stock} or moves for the first time."


def _notation(rules: Rules) -> Iterator[str]:
    yield "Piles count from 1. Write a move like this:"
    yield "1>f sends the top card of pile 1 to a foundation."
    yield "1>2 moves the top card of pile 1 to pile 2."
    if rules.move_runs:
        yield "1>2x3 moves the top 3 cards of pile 1 to pile 2."
    if rules.stock:
        yield "The word deal, by itself, deals from the stock."
