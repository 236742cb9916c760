"""The results of some agents on the same deals."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group, with_seed_groups
from solitaire_agents.evaluation.protocol import PROTOCOL_VERSION, departures
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.statistics import Interval, difference_interval
from solitaire_envs import Rules
from solitaire_envs.errors import check_choice

Row: TypeAlias = Score | Group


@dataclass(frozen=True)
class Difference:
    """The first's win rate less the second's, on the same deals."""

    first: str
    second: str
    value: float
    interval: Interval
    only_first: list[int]
    """The deals that the first won and the second did not. For a group: won with more seeds."""
    only_second: list[int]

    @property
    def is_beyond_chance(self) -> bool:
        return not self.interval.low <= 0 <= self.interval.high


class Standings(Mapping[str, Score]):
    """Each agent's `Score`, by name."""

    def __init__(
        self,
        rules: Rules,
        deals: list[int],
        scores: Sequence[Score],
        groups: dict[str, list[str]],
        ceiling: Ceiling | None,
        protocol_version: int = PROTOCOL_VERSION,
        caveats: Sequence[str] = (),
    ) -> None:
        self.rules = rules
        self.deals = deals
        self.solver_tried = ceiling.tried if ceiling else 0
        self.ceiling = None
        if ceiling and ceiling.rests_on_enough:
            self.ceiling = Ceiling(ceiling.verdicts, (score.won for score in scores))
        self.caveats = caveats
        self.protocol_version = protocol_version
        self.departures = departures(rules, deals, [score.seed for score in scores])
        self._scores = {score.name: score for score in scores}
        all_groups = with_seed_groups(groups, [score.profile for score in scores])
        self.groups = {
            name: Group(name, tuple(self._scores[member] for member in members))
            for name, members in all_groups.items()
        }

    def __getitem__(self, name: str) -> Score:
        return self._scores[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def ranking(self) -> list[Row]:
        """The groups, and the agents that are in none, best first."""
        grouped = {member.name for group in self.groups.values() for member in group.members}
        rows: list[Row] = [self[name] for name in self if name not in grouped]
        return sorted([*rows, *self.groups.values()], key=lambda row: (-row.win_rate, row.name))

    def difference(self, first: str, second: str) -> Difference:
        """The paired difference between two agents or groups."""
        rows: dict[str, Row] = {**self._scores, **self.groups}
        for name in (first, second):
            check_choice("agent or group", name, rows)
        firsts, seconds = np.atleast_2d(rows[first].won), np.atleast_2d(rows[second].won)
        by_deal = firsts.mean(axis=0) - seconds.mean(axis=0)
        return Difference(
            first,
            second,
            value=rows[first].win_rate - rows[second].win_rate,
            interval=difference_interval(firsts, seconds),
            only_first=list(itertools.compress(self.deals, by_deal > 0)),
            only_second=list(itertools.compress(self.deals, by_deal < 0)),
        )

    def differences(self) -> Iterator[Difference]:
        """Every pair in the ranking, with the better first."""
        for first, second in itertools.combinations(self.ranking(), 2):
            yield self.difference(first.name, second.name)

    def neighbours(self) -> Iterator[Difference]:
        """Each in the ranking, against the next best."""
        for first, second in itertools.pairwise(self.ranking()):
            yield self.difference(first.name, second.name)

    def ranked_scores(self) -> Iterator[Score]:
        for row in self.ranking():
            yield from scores_of(row)


def scores_of(row: Row) -> tuple[Score, ...]:
    return row.members if isinstance(row, Group) else (row,)
