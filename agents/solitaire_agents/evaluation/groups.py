"""Agents that differ only in their training seed, and so are reported together."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.statistics import Interval, Wins, group_interval
from solitaire_agents.storage.provenance import Profile, check_name
from solitaire_envs.errors import InputError, as_list

_MOST_MEMBERS = 10_000
GroupNames: TypeAlias = Mapping[str, Sequence[str | os.PathLike[str]]]


@dataclass(frozen=True)
class Group:
    name: str
    members: tuple[Score, ...]

    @property
    def won(self) -> Wins:
        """An array of (members, deals)."""
        return np.array([member.won for member in self.members])

    @property
    def win_rate(self) -> float:
        return float(self.won.mean())

    @property
    def spread(self) -> float:
        """The standard deviation of the members' win rates."""
        return float(self.won.mean(axis=1).std(ddof=1))

    @property
    def interval(self) -> Interval:
        """For the mean over seeds. It counts their luck as well as that of the deals."""
        return group_interval(self.won)


def check_groups(groups: GroupNames, agents: Sequence[str]) -> dict[str, list[str]]:
    """The user's groups, as lists of agents' names."""
    if not isinstance(groups, Mapping):
        raise InputError("groups must be a dict from a group's name to a list of agents' names")
    named = {
        name: [str(member) for member in as_list(f"the group {name!r}", members, _MOST_MEMBERS)]
        for name, members in groups.items()
    }
    free = set(agents)
    for name, members in named.items():
        check_name(name)
        if name in agents:
            raise InputError(f"the group {name} has the name of an agent")
        if len(members) < 2:
            raise InputError(f"the group {name} needs at least two agents")
        for member in members:
            if member not in agents:
                raise InputError(f"{member!r} in the group {name} is none of {', '.join(agents)}")
            if member not in free:
                raise InputError(f"{member} is put in a group twice")
            free.remove(member)
    return named


def unlike_groups(named: dict[str, list[str]], profiles: Sequence[Profile]) -> list[str]:
    """Those whose runs differ in more than their seeds. Their mean would be of no one method."""
    recipes = {profile.name: profile.recipe for profile in profiles}
    return [
        name
        for name, members in named.items()
        if len({recipes[member] for member in members} - {""}) > 1
    ]


def with_seed_groups(
    named: dict[str, list[str]], profiles: Sequence[Profile]
) -> dict[str, list[str]]:
    """The user's groups, and one for each set of other runs that differ only in seed."""
    unlike = unlike_groups(named, profiles)
    groups = {name: members for name, members in named.items() if name not in unlike}
    grouped = {member for members in groups.values() for member in members}
    for members in _same_but_for_seed(
        profile for profile in profiles if profile.name not in grouped
    ):
        name = _pattern(members)
        if name in groups or any(name == profile.name for profile in profiles):
            name = " & ".join(members)
        groups[name] = members
    return groups


def _same_but_for_seed(profiles: Iterable[Profile]) -> list[list[str]]:
    by_recipe: dict[str, dict[int | None, str]] = {}
    for profile in sorted(profiles, key=lambda profile: profile.name):
        if profile.recipe:
            # A second copy of a seed is no new evidence, so it stays out.
            by_recipe.setdefault(profile.recipe, {}).setdefault(profile.training_seed, profile.name)
    return [list(by_seed.values()) for by_seed in by_recipe.values() if len(by_seed) > 1]


def _pattern(names: Sequence[str]) -> str:
    """A name such as runs/ppo-*, for runs/ppo-0 and runs/ppo-1."""
    start = _shared_start(names)
    end = _shared_start([name.removeprefix(start)[::-1] for name in names])[::-1]
    return f"{start}*{end}" if start or end else " & ".join(names)


def _shared_start(texts: Sequence[str]) -> str:
    return os.path.commonprefix(texts)  # noqa: RUF071 (by character is what we want)
