"""How many of the deals can be won at all, and how hard each is."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from solitaire_agents.evaluation.statistics import Interval, Wins, wilson_interval
from solitaire_agents.storage.files import as_path
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, reading
from solitaire_envs.rules.verdicts import KnownVerdict, known_verdicts
from solitaire_envs.text.saved_games import SavedGame, read_verdicts

_NOT_TRIED = KnownVerdict("not tried", 0)
_LEAST_SHARE_TRIED = 0.8  # With less, a ceiling says more of the agents than of the deals.
_MOST_UNKNOWN_TO_IGNORE = 0.01  # For each deal that is known to be winnable.
_BANDS = 5


class Band(NamedTuple):
    """The deals that the solver won in from `least` to `most` positions."""

    least: int
    most: int
    deals: Wins


class Ceiling:
    """The verdicts on some deals. Arrays follow their order."""

    def __init__(self, verdicts: Iterable[KnownVerdict], agents_won: Iterable[Wins] = ()) -> None:
        """A deal that an agent has won is winnable, whatever the solver made of it."""
        self.verdicts = list(verdicts)
        words, positions = map(np.array, zip(*self.verdicts, strict=True))
        self.solved = words == "won"
        self.winnable = np.any([self.solved, *agents_won], axis=0)
        self.positions = positions
        """How many positions the solver needed: the measure of difficulty."""
        self.deals = len(words)
        self.won = int(self.winnable.sum())
        self.lost = int(((words == "lost") & ~self.winnable).sum())
        self.unknown = self.deals - self.won - self.lost
        self.tried = int((words != _NOT_TRIED.verdict).sum())
        self.not_tried = int(((words == _NOT_TRIED.verdict) & ~self.winnable).sum())
        """How many of the unknown deals the solver never saw. It gave up on the others."""

    def __repr__(self) -> str:
        return f"<Ceiling: {self.won} won, {self.lost} lost, {self.unknown} unknown>"

    @property
    def rests_on_enough(self) -> bool:
        return self.tried / self.deals >= _LEAST_SHARE_TRIED

    @property
    def low(self) -> float:
        """The winnable share if every unknown deal is lost."""
        return self.won / self.deals

    @property
    def high(self) -> float:
        """The winnable share if every unknown deal can be won."""
        return (self.won + self.unknown) / self.deals

    @property
    def interval(self) -> Interval:
        """For the share of all the game's deals, counting the unknown ones both ways."""
        low = wilson_interval(self.won, self.deals).low
        return Interval(low, wilson_interval(self.won + self.unknown, self.deals).high)

    def share_won(self, wins: Wins) -> Interval:
        """The win rate on the winnable deals: a range, if unknown deals could lower it by much."""
        mean_wins = float(wins.sum(axis=-1).mean())
        is_loose = self.unknown > _MOST_UNKNOWN_TO_IGNORE * self.won
        return Interval(mean_wins / (self.won + self.unknown * is_loose), mean_wins / self.won)

    def bands(self) -> list[Band]:
        """Bands of about equal size, easiest first. Equally hard deals share a band."""
        if not self.solved.any():
            return []
        edges = np.quantile(self.positions[self.solved], np.arange(1, _BANDS) / _BANDS)
        band_of_deal = np.searchsorted(edges, self.positions)
        bands = []
        for band in np.unique(band_of_deal[self.solved]):
            deals = self.solved & (band_of_deal == band)
            positions = self.positions[deals]
            bands.append(Band(int(positions.min()), int(positions.max()), deals))
        return bands


def read_solved(
    solved: str | os.PathLike[str] | None, rules: Rules, deals: Sequence[int]
) -> dict[int, KnownVerdict]:
    """The verdicts that a solver file has on these deals."""
    if solved is None:
        return {}
    games = read_verdicts(as_path("solved", solved), rules)
    own = {game.deal: verdict_of(game) for game in games}
    if own.keys().isdisjoint(deals):
        raise InputError(f"{solved} has no verdict on any of these deals")
    return {deal: own[deal] for deal in deals if deal in own}


def find_ceiling(rules: Rules, deals: Sequence[int], own: Mapping[int, KnownVerdict]) -> Ceiling:
    """From the verdicts that ship, and the user's own."""
    verdicts = dict(known_verdicts(rules))
    for deal, known in own.items():
        if deal not in verdicts or verdicts[deal].verdict == "unknown":
            verdicts[deal] = known
    return Ceiling(verdicts.get(deal, _NOT_TRIED) for deal in deals)


def verdict_of(game: SavedGame) -> KnownVerdict:
    with reading(game.where):
        return KnownVerdict(game.outcome, int(game.fields["positions"]))
