"""What a player sees of a position, as plain data."""

from dataclasses import dataclass

from solitaire_envs.rules.cards import Card
from solitaire_envs.rules.record import Rules


@dataclass(frozen=True)
class View:
    rules: Rules
    tableau: list[list[Card]]
    foundations: list[Card]
    stock_size: int

    @property
    def status(self) -> str:
        left = self.stock_size + sum(map(len, self.tableau))
        progress = f"{self.rules.cards - left} of {self.rules.cards} cards up" if left else "won"
        return f"{self.rules.title}: {progress}"
