"""What results say of an agent besides its score: what we know, and what its user has stated."""

import dataclasses
import itertools
import json
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from solitaire_agents.storage.lineage import Lineage, read_lineage
from solitaire_envs.errors import InputError, one_line

Identity: TypeAlias = dict[str, str]  # workers/identity.py makes one.

BYTECODE = "bytecode"  # The one key of an identity from before they were readable.
_MOST_CHANGES_SHOWN = 5
_NOT_IN_A_LINE = ("Cc", "Cs", "Zl", "Zp")  # Unicode's controls, surrogates and line breaks.
_TURNS_TEXT_ROUND = ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")


@dataclass(frozen=True)
class Facts:
    """What we know of an agent, because we made it or ran it. None is unknown, or no matter."""

    observation: str | None = None
    reward: str | None = None
    policy: str | None = None
    method: str | None = None
    """What the policy does, in words."""
    help: str | None = None
    """What the policy is given besides the observation, in the benchmark's words."""
    samples_moves: bool | None = None
    trained_on: str | None = None
    """The game, if it now plays another."""
    trained_under: str | None = None
    """The rule options, if it now plays under others."""
    version: str | None = None
    run_budget: str | None = None
    best_check: int | None = None
    learner: str | None = None
    learner_options: Mapping[str, Any] | None = None
    checkpoint: str | int | None = None
    unfinished: bool | None = None


@dataclass(frozen=True)
class Profile:
    name: str
    identity: str = ""
    """Differs between agents that share a name but not their weights or code."""
    budget: int | None = None
    """A search's budget, in positions."""
    facts: Facts = Facts()
    stated: Mapping[str, Any] = field(default_factory=dict)
    """The user's `trained_with`."""
    lineage: Lineage | None = None
    """Where its weights came from, if we know anything of that."""
    init_steps: int | None = 0
    """How many of the lineage's steps came with `init`. None if that is unknown."""
    training_seed: int | None = None
    snapshots: tuple[Identity, ...] = ()
    """For a user's own agent, its code and settings: before it played, and after."""
    assumed_same: tuple[str, ...] = ()
    """What differed when `assume_same` resumed it."""

    def __post_init__(self) -> None:
        check_name(self.name)

    @property
    def recipe(self) -> str:
        """Equal for runs that differ only in their seed."""
        return self.lineage.recipe if self.lineage else ""

    @property
    def curve(self) -> list[tuple[int, float]]:
        return list(self.lineage.curve) if self.lineage else []

    @property
    def is_untrained(self) -> bool:
        return self.lineage is not None and self.lineage.is_untrained

    @property
    def teachers(self) -> list[str]:
        known = self.lineage.teachers if self.lineage else ()
        return list(dict.fromkeys([*known, *stated_teachers(self.stated)]))

    @property
    def known(self) -> dict[str, Any]:
        """Our own facts, and those of the lineage, by their columns in a CSV."""
        known = {name: fact for name, fact in vars(self.facts).items() if fact is not None}
        if self.lineage:
            known["env_steps"] = self.lineage.env_steps
        if self.teachers or self.recipe or self.is_untrained or "teacher" in self.stated:
            known["teacher"] = "; ".join(self.teachers)
        return known | ({"untrained": True} if self.is_untrained else {})

    @property
    def trained_with(self) -> dict[str, Any]:
        return self.with_stated(self.known)

    def with_stated(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """Merge the user's `trained_with` into a row. A key that conflicts becomes `stated_KEY`."""
        joined = dict(row)
        for key, value in self.stated.items():
            if key != "teacher":  # It is among `teachers`.
                joined[key if row.get(key) in (None, value) else f"stated_{key}"] = value
        return joined


def stated_facts(name: str, holder: object) -> dict[str, Any]:
    """The `trained_with` of an agent or a learner, as JSON will give it back."""

    def as_plain(value: object) -> object:
        if isinstance(value, set | frozenset):
            return sorted(value, key=str)
        return value.item() if isinstance(value, np.generic) else str(value)

    stated = getattr(holder, "trained_with", {})
    if not isinstance(stated, Mapping):
        raise InputError(f"{name}.trained_with must be a dict, not {stated!r}")
    return dict(json.loads(json.dumps(dict(stated), default=as_plain)))


def stated_teachers(stated: Mapping[str, Any]) -> list[str]:
    teacher = stated.get("teacher") or []
    teachers = map(str, teacher if isinstance(teacher, list) else [teacher])
    return [name for name in teachers if name.strip().lower() != "none"]


def stated_steps(stated: Mapping[str, Any]) -> int | None:
    """The env steps that a user has stated, if they are a count."""
    steps = stated.get("env_steps")
    is_count = type(steps) in (int, float) and steps >= 0 and steps % 1 == 0  # type: ignore[operator]
    return int(stated["env_steps"]) if is_count else None


def in_words(changes: Sequence[str]) -> str:
    """What differs between two identities, for a message or a note."""
    more = len(changes) - _MOST_CHANGES_SHOWN
    return one_line(
        "; ".join(changes[:_MOST_CHANGES_SHOWN]) + (f"; and {more} more" if more > 0 else "")
    )


def free_name(name: str, folder: object, taken: Container[str]) -> str:
    """A name that is not taken: this one, or else with its folder's, and then with a number."""
    with_folder = f"{name} ({printable(str(folder))})"
    numbered = (f"{with_folder} #{number}" for number in itertools.count(2))
    return next(
        free for free in itertools.chain([name, with_folder], numbered) if free not in taken
    )


def check_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip() or printable(name) != name:
        raise InputError(f"a name is one line of printable text, not {name!r}")
    return name


def printable(text: str) -> str:
    """The text, with a space for each letter that would break a line or turn it round."""

    def is_plain(letter: str) -> bool:
        is_control = unicodedata.category(letter) in _NOT_IN_A_LINE
        return not is_control and unicodedata.bidirectional(letter) not in _TURNS_TEXT_ROUND

    return "".join(letter if is_plain(letter) else " " for letter in text)


def profile_fields(profile: Profile) -> dict[str, Any]:
    """For JSON. `trained_with` is for other programs to read, and we work it out again."""
    return dataclasses.asdict(profile) | {"trained_with": profile.trained_with}


def read_profile(stored: Mapping[str, Any]) -> Profile:
    fields = {key: value for key, value in stored.items() if key != "trained_with"}
    fields["facts"], fields["stated"] = Facts(**stored["facts"]), dict(stored["stated"])
    fields["lineage"] = stored.get("lineage") and read_lineage(stored["lineage"])
    fields["snapshots"] = tuple(map(dict, stored.get("snapshots", ())))
    fields["assumed_same"] = tuple(map(str, stored.get("assumed_same", ())))
    return Profile(**fields)
