"""How many of the deals can be won at all, by the solver's verdicts."""

import os
from collections.abc import Iterable, Sequence

import numpy as np

from solitaire_agents.evaluation.statistics import Interval, wilson_interval
from solitaire_agents.jobs.saved import read_games, verdict_of
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.verdicts import KnownVerdict, known_verdicts

_NOT_SOLVED = KnownVerdict("unknown", 0)


class Ceiling:
    """The verdicts on some deals. Arrays follow their order."""

    def __init__(self, verdicts: Iterable[KnownVerdict]) -> None:
        words, positions = map(np.array, zip(*verdicts, strict=True))
        self.winnable = words == "won"
        self.positions = positions
        """How many positions the solver needed: the measure of difficulty."""
        self.deals = len(words)
        self.won = int(self.winnable.sum())
        self.lost = int((words == "lost").sum())
        self.unknown = self.deals - self.won - self.lost

    def __repr__(self) -> str:
        return f"<Ceiling: {self.won} won, {self.lost} lost, {self.unknown} unknown>"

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


def find_ceiling(
    rules: Rules, deals: Sequence[int], solved: str | os.PathLike[str] | None
) -> Ceiling | None:
    """From the verdicts in the file `solved`, and those that ship. None if there are none."""
    verdicts = dict(known_verdicts(rules))
    if solved is not None:
        own = dict(verdict_of(game, rules) for game in read_games(solved))
        if own.keys().isdisjoint(deals):
            raise InputError(f"{solved} has no verdict on any of these deals")
        for deal, known in own.items():
            if deal not in verdicts or verdicts[deal].verdict == "unknown":
                verdicts[deal] = known
    if verdicts.keys().isdisjoint(deals):
        return None
    return Ceiling(verdicts.get(deal, _NOT_SOLVED) for deal in deals)
