"""One method's scores on the tasks, and what they come to."""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from solitaire_agents.benchmarking.tasks import TASKS, TEST, Task, tasks_on
from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.protocol import forbidden_uses
from solitaire_agents.evaluation.scoreboard import Difference, Row
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.statistics import (
    Interval,
    Wins,
    overall_difference_interval,
    overall_interval,
)
from solitaire_agents.players.lookup import BASELINES
from solitaire_agents.storage.provenance import Profile
from solitaire_envs.errors import InputError, check_choice, one_line
from solitaire_envs.text.deals import list_deals

_ASSISTANCE = ("afterstates", "hand-made facts", "search", "a teacher")
_NOT_STATED = "not stated"
_BASELINES_ASSISTANCE = {"random": "", "heuristic": "afterstates, hand-made facts"}


@dataclass(frozen=True)
class Entry:
    name: str
    scores: Mapping[str, Mapping[int, Score]]
    """By game and seed. It holds only what is finished."""
    split: str = TEST
    assumed_same: tuple[str, ...] = ()
    """What differed between the versions of it that `assume_same` has joined."""

    def row(self, game: str) -> Row | None:
        seeds = tuple(score for _, score in sorted(self.scores.get(game, {}).items()))
        return Group(self.name, seeds) if len(seeds) > 1 else next(iter(seeds), None)

    def joined_by(self, other: "Entry", where: object) -> "Entry":
        """With more seeds of the same method."""
        scores = {game: dict(seeds) for game, seeds in self.scores.items()}
        for game, seeds in other.scores.items():
            for seed, score in seeds.items():
                if (scores.setdefault(game, {}).setdefault(seed, score).won != score.won).any():
                    raise InputError(f"{where} repeats seed {seed} of {game}, with other results")
        assumed_same = tuple(dict.fromkeys(self.assumed_same + other.assumed_same))
        return Entry(self.name, scores, self.split, assumed_same)

    @property
    def profiles(self) -> list[Profile]:
        return [score.profile for seeds in self.scores.values() for score in seeds.values()]

    @property
    def assistance(self) -> tuple[str, ...]:
        """The table's "help": what it uses beyond observations and rewards, such as search."""
        had = {kind for profile in self.profiles for kind in assistance_of(profile)}
        return tuple(kind for kind in (*_ASSISTANCE, _NOT_STATED) if kind in had)

    @property
    def networks(self) -> str:
        """Those of its agents, as far as we know or its author has stated."""
        names = (profile.trained_with.get("policy") for profile in self.profiles)
        return ", ".join(dict.fromkeys(one_line(name) for name in names if name))

    def shortfalls(self) -> Iterator[str]:
        """Each reason why it has no overall score."""
        if len(self.scores) < len(TASKS):
            yield f"{len(self.scores)} of {len(TASKS)} tasks"
        for game in filter(self.scores.__contains__, TASKS):
            yield from (f"{shortfall} in {game}" for shortfall in self.shortfalls_in(game))

    def shortfalls_in(self, game: str) -> Iterator[str]:
        task, profiles = TASKS[game], [score.profile for score in self.scores[game].values()]
        if len(profiles) < len(task.seeds) and self.name not in BASELINES:  # They do not train.
            yield f"{len(profiles)} of {len(task.seeds)} seeds"
        steps = max(profile.lineage.env_steps for profile in profiles if profile.lineage)
        if steps > task.steps:
            yield f"over budget at {steps:,} steps"
        if not all(profile.lineage and profile.lineage.is_whole for profile in profiles):
            yield "steps unknown"
        yield from forbidden_uses(task.rules, profiles)

    def overall(self) -> tuple[float, Interval] | None:
        """The mean, over the tasks, of the share of the ceiling that it wins."""
        if any(self.shortfalls()):
            return None
        return self._overall_score(), overall_interval(self._wins(), _weights(self.split))

    def difference(self, other: "Entry") -> Difference:
        """Its overall score less the other's, paired by deal."""
        for entry in (self, other):
            if shortfall := next(entry.shortfalls(), None):
                raise InputError(f"{entry.name} has no overall score: {shortfall}")
        value = self._overall_score() - other._overall_score()
        interval = overall_difference_interval(self._wins(), other._wins(), _weights(self.split))
        return Difference(self.name, other.name, value, interval, [], [])

    def _overall_score(self) -> float:
        return float(np.dot(_weights(self.split), [wins.mean() for wins in self._wins()]))

    def _wins(self) -> list[Wins]:
        """For each task, an array of (seeds, deals)."""
        by_task = (sorted(self.scores[game].items()) for game in TASKS)
        return [np.array([score.won for _, score in seeds]) for seeds in by_task]


def _weights(split: str) -> list[float]:
    """Of each task's win rate in the overall score."""
    return [1 / (len(TASKS) * ceiling_of(task)) for task in tasks_on(split).values()]


@functools.cache
def ceiling_of(task: Task) -> float:
    """The share of a task's deals that the solver has not proved lost. No entry can move it."""
    return find_ceiling(task.rules, list_deals(task.deals, task.rules), {}).high


def assistance_of(profile: Profile) -> set[str]:
    """The help that we know an agent to have had, and any that its user has stated."""
    known = _BASELINES_ASSISTANCE.get(profile.identity, profile.facts.help)
    had = assistance_words(known) | assistance_words(profile.stated.get("help"))
    if profile.budget:  # Of a search.
        had |= {"afterstates", "hand-made facts", "search"}
    if profile.teachers:
        had.add("a teacher")
    if known is None and not profile.budget and "help" not in profile.stated:
        had.add(_NOT_STATED)
    return had


def assistance_words(stated: object) -> set[str]:
    """From a list of kinds of help, or text with commas. Refuse any that is unknown."""
    text = ",".join(map(str, stated)) if isinstance(stated, list) else str(stated)
    words = {word.strip() for word in text.lower().split(",")} - {"", "none"}
    return {check_choice("help", word, _ASSISTANCE) for word in sorted(words)}
