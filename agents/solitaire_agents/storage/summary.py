"""A results folder's summary.json: how an evaluation was set up and, once done, its scores."""

import importlib.metadata
import json
from dataclasses import dataclass, field
from pathlib import Path

from solitaire_agents.storage import upgrade
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.provenance import Profile, profile_fields, read_profile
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
SUMMARY_VERSION = 3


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
        "profiles": [profile_fields(profile) for profile in summary.profiles],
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
