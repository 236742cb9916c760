"""The results of some agents on the same deals."""

import copy
import dataclasses
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group, unlike_groups, with_seed_groups
from solitaire_agents.evaluation.protocol import PROTOCOL_VERSION, departures
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.statistics import Interval, difference_interval
from solitaire_agents.storage.lineage import PICKED, TRAINED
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


class Scoreboard(Mapping[str, Score]):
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
        profiles = [score.profile for score in scores]
        self.caveats = [*caveats]
        for name in unlike_groups(groups, profiles):
            note = f"The runs of {name} differ in more than their seeds: they are not averaged."
            self.caveats.append(note)
        self.protocol_version = protocol_version
        self.departures = departures(rules, deals, [score.seed for score in scores], profiles)
        self._scores = {score.name: _with_deals_seen(score, rules, deals) for score in scores}
        all_groups = with_seed_groups(groups, profiles)
        self.groups = {
            name: Group(name, tuple(self._scores[member] for member in members))
            for name, members in all_groups.items()
        }

    def __getitem__(self, name: str) -> Score:
        """A group's name gives its `Group`, which has a `win_rate` and an `interval` too."""
        if name not in self.groups and name not in self._scores:
            raise KeyError(f"{name!r} is none of {', '.join(row.name for row in self.ranking())}")
        return self.groups.get(name) or self._scores[name]  # type: ignore[return-value]

    def __iter__(self) -> Iterator[str]:
        return iter(self._scores)

    def __len__(self) -> int:
        return len(self._scores)

    def renamed(self, new_name: Callable[[str], str]) -> Self:
        """A copy in which each agent and group, and each note that names one, is reworded."""
        shown = copy.copy(self)
        shown._scores = {new_name(name): _reworded(self[name], new_name) for name in self}
        shown.groups = {}
        for name, group in self.groups.items():
            members = tuple(shown[new_name(member.name)] for member in group.members)
            shown.groups[new_name(name)] = Group(new_name(name), members)
        shown.caveats = list(map(new_name, self.caveats))
        shown.departures = list(map(new_name, self.departures))
        return shown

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


def curves_of(row: Row) -> tuple[NDArray[np.int64], NDArray[np.float64]] | None:
    """Env steps, and each seed's validation win rate at those, as far as all seeds have come.

    A seed that has finished keeps its last win rate for as long as the others go on.
    """
    curves = [np.transpose(it.profile.curve) for it in scores_of(row) if it.profile.curve]
    is_under_way = any(score.profile.facts.unfinished for score in scores_of(row))
    if is_under_way:  # A seed that never began has one point, and would cut the others to that.
        curves = [curve for curve in curves if curve[0].any()] or curves
    if not curves:
        return None
    steps = np.unique(np.concatenate([curve[0] for curve in curves]))  # Timed runs differ in these.
    first, ends = max(curve[0][0] for curve in curves), [curve[0][-1] for curve in curves]
    last = min(ends) if is_under_way else max(ends)
    steps = steps[(first <= steps) & (steps <= last)].astype(np.int64)
    return steps, np.array([np.interp(steps, *curve) for curve in curves])


def _reworded(score: Score, new_name: Callable[[str], str]) -> Score:
    teachers = score.profile.lineage.teachers if score.profile.lineage else ()
    return score.renamed(new_name(score.name), teachers=tuple(map(new_name, teachers)))


def _with_deals_seen(score: Score, rules: Rules, deals: list[int]) -> Score:
    lineage = score.profile.lineage
    seen = {
        role: len(lineage.deals(role, rules).intersection(deals))
        for role in (TRAINED, PICKED)
        if lineage
    }
    return dataclasses.replace(score, deals_seen=seen)
