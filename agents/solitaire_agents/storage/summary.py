"""A results folder's summary.json: how an evaluation was set up and, once done, its scores."""

import dataclasses
import importlib.metadata
import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from solitaire_agents.storage import upgrade
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.lineage import Lineage, read_lineage
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, check_choice, reading
from solitaire_envs.rules.verdicts import KnownVerdict
from solitaire_envs.text.deals import as_ranges, list_deals
from solitaire_envs.text.saved_games import (
    GAMES_FILE,
    VERDICTS,
    Fields,
    check_version,
    rules_fields,
    stored_rules,
)

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
SUMMARY_VERSION = 2
_NOT_IN_A_LINE = ("Cc", "Cs", "Zl", "Zp")  # Unicode's controls, surrogates and line breaks.
_TURNS_TEXT_ROUND = ("LRO", "RLO", "LRE", "RLE", "LRI", "RLI", "FSI")


@dataclass(frozen=True)
class Profile:
    """What a result says about an agent, besides its score."""

    name: str
    identity: str = ""
    """Differs between agents that share a name but not their weights or code."""
    budget: int | None = None
    """A search's budget, in positions."""
    trained_with: Mapping[str, Any] = field(default_factory=dict)
    lineage: Lineage | None = None
    """Where its weights came from, if we know anything of that."""
    training_seed: int | None = None
    identity_after: str = ""
    """What its identity had become when it last stopped playing, if it keeps any memory."""

    def __post_init__(self) -> None:
        check_name(self.name)
        if lineage := self.lineage:
            facts = {"env_steps": lineage.env_steps, "teacher": "; ".join(lineage.teachers)}
            untrained = {"untrained": True} if lineage.is_untrained else {}
            object.__setattr__(self, "trained_with", {**self.trained_with, **facts, **untrained})

    @property
    def recipe(self) -> str:
        """Equal for runs that differ only in their seed."""
        return self.lineage.recipe if self.lineage else ""

    @property
    def curve(self) -> list[tuple[int, float]]:
        return list(self.lineage.curve) if self.lineage else []


@dataclass(frozen=True)
class Summary:
    """All that decides an evaluation's games and report."""

    rules: Rules
    deals: list[int]
    seed: int
    profiles: list[Profile]
    groups: dict[str, list[str]]
    protocol_version: int
    other_seeds: dict[str, int] = field(default_factory=dict)
    """By agent, where a comparison has joined games that were played under another seed."""
    solved: dict[int, KnownVerdict] = field(default_factory=dict)
    """The verdicts that --solved gave."""

    @property
    def names(self) -> list[str]:
        return [profile.name for profile in self.profiles]


def check_name(name: object) -> str:
    def is_plain(letter: str) -> bool:
        is_control = unicodedata.category(letter) in _NOT_IN_A_LINE
        return not is_control and unicodedata.bidirectional(letter) not in _TURNS_TEXT_ROUND

    if not isinstance(name, str) or not name.strip() or not all(map(is_plain, name)):
        raise InputError(f"a name is one line of printable text, not {name!r}")
    return name


def write_summary(folder: Path, summary: Summary, protocol: Fields, scores: Fields | None) -> None:
    """`protocol` and `scores` are for other programs to read. We work them out again."""
    stored = {
        "version": SUMMARY_VERSION,
        "solitaire_rl": importlib.metadata.version("solitaire-rl"),
        "finished": scores is not None,
        "protocol": {"version": summary.protocol_version, **protocol},
        **rules_fields(summary.rules),
        "deals": as_ranges(summary.deals),
        "seed": summary.seed,
        **({"other_seeds": summary.other_seeds} if summary.other_seeds else {}),
        "named_groups": summary.groups,
        **(scores or {}),
        "profiles": [dataclasses.asdict(profile) for profile in summary.profiles],
        **({"solved": summary.solved} if summary.solved else {}),
    }
    write_atomically(folder / SUMMARY_FILE, json.dumps(stored, indent=2) + "\n")


def results_folder(path: Path) -> Path:
    """A user may name one of its files in its place."""
    return path.parent if path.name in (SUMMARY_FILE, GAMES_FILE) else path


def read_summary(folder: Path) -> Summary:
    path = folder / SUMMARY_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no results of evaluate: it has no {SUMMARY_FILE}")
    with reading(path):
        stored = dict(json.loads(path.read_bytes()))
    check_version(stored, SUMMARY_VERSION, path)
    with reading(path):
        stored, rules = upgrade.summary(stored), stored_rules(stored)
        return Summary(
            rules,
            list_deals(stored["deals"], rules),
            int(stored["seed"]),
            [read_profile(profile) for profile in stored["profiles"]],
            dict(stored["named_groups"]),
            int(stored["protocol"]["version"]),
            {name: int(seed) for name, seed in stored.get("other_seeds", {}).items()},
            {int(deal): _verdict(*known) for deal, known in stored.get("solved", {}).items()},
        )


def _verdict(verdict: str, positions: int) -> KnownVerdict:
    return KnownVerdict(check_choice("verdict", verdict, VERDICTS), int(positions))


def read_profile(stored: Fields) -> Profile:
    lineage = stored.get("lineage") and read_lineage(stored["lineage"])
    read: Fields = {"trained_with": dict(stored["trained_with"]), "lineage": lineage}
    return Profile(**stored | read)
