"""Accounting for every card of a written position."""

from collections import Counter

from solitaire_envs.errors import InputError
from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.record import Rules

_ORDINALS = {2: "second", 3: "third", 4: "fourth", 5: "fifth"}


class Census:
    """Counts the copies of each card in play, and remembers the lines that they stand on."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._lines: dict[Card, list[int]] = {card: [] for card in rules.faces}
        self._up: Counter[Card] = Counter()

    def count_in_play(self, cards: list[Card], line: int) -> None:
        for card in cards:
            self._check_in_game(card)
            if card.rank < self._rules.first_rank:
                raise InputError(f"{card} cannot be in play: every {card} starts a foundation")
            if self._copies(card) == self._rules.decks:
                places = [f"line {earlier}" for earlier in self._lines[card]]
                places += ["a foundation"] * self._up[card]
                raise InputError(
                    f"a {_ORDINALS[self._rules.decks + 1]} {card}, but the game has only "
                    f"{self._rules.decks} (already counted: {', '.join(places)})"
                )
            self._lines[card].append(line)

    def count_foundations(self, tops: list[Card]) -> None:
        """Count the cards under these tops. A foundation that is left out has not grown."""
        rules = self._rules
        for top in tops:
            self._check_in_game(top)
            chain = [Card(rank, top.suit) for rank in range(top.rank, 0, -rules.step)]
            chain = [card for card in chain if card.rank >= rules.lowest_rank]
            self._up.update(chain)
            if self._up[chain[-1]] > rules.decks:
                raise InputError(
                    f"{top} is one foundation too many: only {rules.decks} start from {chain[-1]}"
                )

    def unseen(self) -> list[Card]:
        """The cards that have not been counted."""
        decks = self._rules.decks
        return [card for card in self._lines for _ in range(decks - self._copies(card))]

    def stranded(self) -> list[Card]:
        """The uncounted cards that no foundation could hold, since a lower one is still in play."""
        stranded = []
        reach: dict[Card, int] = {}  # How many foundations could have come as far as each card.
        for card in self._lines:
            lower = Card(card.rank - self._rules.step, card.suit)
            absent = self._rules.decks - self._copies(card)
            reach[card] = min(absent, reach.get(lower, self._rules.decks))
            stranded += [card] * (absent - reach[card])
        return stranded

    def _copies(self, card: Card) -> int:
        return len(self._lines[card]) + self._up[card]

    def _check_in_game(self, card: Card) -> None:
        if card.suit >= self._rules.suits or card.rank < self._rules.lowest_rank:
            raise InputError(f"{self._rules.title} is played without {card}")
