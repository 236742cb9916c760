"""The contents of summary.json: how an evaluation was set up and, once it is done, its figures."""

import dataclasses
import importlib.metadata
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from solitaire_agents.evaluation.ceiling import Ceiling
from solitaire_agents.evaluation.groups import Group
from solitaire_agents.evaluation.protocol import LIMITS, PROTOCOL_VERSION, departures
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.jobs.journal import Line, check_version
from solitaire_agents.jobs.saved import reading, rules_fields, stored_rules
from solitaire_agents.players.player import Profile, check_name
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import list_deals

if TYPE_CHECKING:
    from solitaire_agents.evaluation.results import Results

SUMMARY_FILE = "summary.json"
SUMMARY_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """All that decides an evaluation's games and report."""

    rules: Rules
    deals: list[int]
    seed: int
    profiles: list[Profile]
    groups: dict[str, list[str]]
    protocol_version: int = PROTOCOL_VERSION

    @property
    def names(self) -> list[str]:
        return [profile.name for profile in self.profiles]


def summary_text(setup: Setup, results: "Results | None" = None) -> str:
    summary: Line = {
        "version": SUMMARY_VERSION,
        "solitaire_rl": importlib.metadata.version("solitaire-rl"),
        "finished": results is not None,
        "protocol": {
            "version": setup.protocol_version,
            "limits": LIMITS,
            "departures": departures(setup.rules, setup.deals, [setup.seed]),
        },
        **rules_fields(setup.rules),
        "deals": _as_ranges(setup.deals),
        "seed": setup.seed,
        "named_groups": setup.groups,
    }
    if results is not None:
        summary |= _figures(results)
    summary["profiles"] = [dataclasses.asdict(profile) for profile in setup.profiles]
    return json.dumps(summary, indent=2) + "\n"


def read_setup(folder: Path) -> Setup:
    path = folder / SUMMARY_FILE
    if not path.is_file():
        raise InputError(f"{folder} holds no results of evaluate: it has no {SUMMARY_FILE}")
    with reading(str(path)):
        stored = dict(json.loads(path.read_bytes()))
    check_version(stored, SUMMARY_VERSION, str(path))
    with reading(str(path)):
        rules = stored_rules(stored)
        return Setup(
            rules,
            list_deals(stored["deals"], rules),
            int(stored["seed"]),
            [_profile(profile) for profile in stored["profiles"]],
            dict(stored["named_groups"]),
            int(stored["protocol"]["version"]),
        )


def score_fields(score: Score) -> Line:
    return {
        "games": score.games,
        "wins": score.wins,
        "win_rate": score.win_rate,
        **score.interval._asdict(),
        "mean_cards_up": score.mean_cards_up,
        "mean_moves": score.mean_moves,
        "mean_seconds": score.mean_seconds,
        "ends": score.ends,
    }


def group_fields(group: Group) -> Line:
    return {
        "members": [member.name for member in group.members],
        "win_rate": group.win_rate,
        **group.interval._asdict(),
        "spread": group.spread,
    }


def ceiling_fields(ceiling: Ceiling) -> Line:
    return {
        "games": ceiling.deals,
        "wins": ceiling.won,
        "unknown": ceiling.unknown,
        "win_rate": ceiling.low,
        **ceiling.interval._asdict(),
    }


def _figures(results: "Results") -> Line:
    ceiling = None
    if results.ceiling:
        ceiling = ceiling_fields(results.ceiling) | {"sees_stock": results.rules.stock > 0}
    return {
        "agents": {name: score_fields(score) for name, score in results.items()},
        "groups": {name: group_fields(group) for name, group in results.groups.items()},
        "ceiling": ceiling,
        "differences": [
            {"first": it.first, "second": it.second, "value": it.value, **it.interval._asdict()}
            for it in results.differences()
        ],
    }


def _profile(stored: Line) -> Profile:
    check_name(stored["name"])
    curve = [(int(steps), float(win_rate)) for steps, win_rate in stored["curve"]]
    profile = Profile(**stored)
    return dataclasses.replace(profile, curve=curve, trained_with=dict(profile.trained_with))


def _as_ranges(deals: Sequence[int]) -> str:
    """The deals as `--deals` would name them."""
    parts = []
    for _, run in itertools.groupby(enumerate(deals), lambda item: item[1] - item[0]):
        first, *others = (deal for _, deal in run)
        parts.append(f"{first}-{others[-1]}" if others else str(first))
    return ",".join(parts)
