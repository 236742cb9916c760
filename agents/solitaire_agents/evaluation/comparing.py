"""`compare`: one report on saved results, without playing again."""

import dataclasses
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.evaluation.folder import (
    check_comparable,
    holds_work,
    read_tally,
    write_reports,
)
from solitaire_agents.evaluation.groups import GroupNames, check_groups
from solitaire_agents.evaluation.results import Results
from solitaire_agents.evaluation.scores import Score
from solitaire_agents.evaluation.summary import SUMMARY_FILE, Setup, read_setup
from solitaire_agents.jobs.saved import GAMES_FILE
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import Deals, list_deals


def compare(
    folders: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    deals: Deals | None = None,
    *,
    groups: GroupNames | None = None,
    solved: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Results:
    """Join the results that `evaluate` saved in `folders`: on all their deals, or on `deals`."""
    paths = [folders] if isinstance(folders, str | os.PathLike) else folders
    setups = {folder: read_setup(folder) for folder in map(_results_folder, paths)}
    if not setups:
        raise InputError("name at least one folder of results to compare")
    if out is not None and holds_work(Path(out)):
        raise InputError(f"{out} already holds work: choose another --out")
    first_folder, first = next(iter(setups.items()))
    numbers = first.deals if deals is None else list_deals(deals, first.rules)

    scores: dict[str, Score] = {}
    saved_groups: dict[str, list[str]] = {}
    for folder, setup in setups.items():
        check_comparable(folder, setup, first)
        if deals is None and set(setup.deals) != set(numbers):
            raise InputError(
                f"{folder} and {first_folder} hold different deals: "
                "give --deals to compare them on deals that both played"
            )
        names = _merge(scores, folder, _read_scores(folder, setup, numbers))
        for group, members in check_groups(setup.groups, setup.names).items():
            joined = [*saved_groups.get(group, []), *(names[member] for member in members)]
            saved_groups[group] = list(dict.fromkeys(joined))

    results = Results(
        first.rules,
        numbers,
        list(scores.values()),
        check_groups(groups or saved_groups, list(scores)),
        find_ceiling(first.rules, numbers, solved),
        first.protocol_version,
    )
    if out is not None:
        write_reports(Path(out), results)
    return results


def _results_folder(given: str | os.PathLike[str]) -> Path:
    path = Path(given)
    return path.parent if path.name in (SUMMARY_FILE, GAMES_FILE) else path


def _read_scores(folder: Path, setup: Setup, deals: Sequence[int]) -> list[Score]:
    tally = read_tally(folder, setup)
    if tally.games < tally.expected:
        raise InputError(
            f"{folder} is cut short, at {tally.games:,} of {tally.expected:,} games: "
            "add --resume to the command that wrote it, to finish it"
        )
    for deal in deals:
        if deal not in tally.places:
            raise InputError(f"{folder} holds no games on deal {deal}")
    places = [tally.places[deal] for deal in deals]
    return [Score(it, setup.seed, tally.outcomes[it.name][places]) for it in setup.profiles]


def _merge(scores: dict[str, Score], folder: Path, added: Sequence[Score]) -> dict[str, str]:
    """Add a folder's scores, and return the name that each now goes by."""
    names = {}
    for score in added:
        name = score.name
        if name in scores and not _is_repeat(scores[name], score):
            name = f"{name} ({folder})"
        profile = dataclasses.replace(score.profile, name=name)
        scores.setdefault(name, dataclasses.replace(score, profile=profile))
        names[score.name] = name
    return names


def _is_repeat(first: Score, second: Score) -> bool:
    return first.profile == second.profile and all(
        np.array_equal(first.outcomes[field], second.outcomes[field])
        for field in ("end", "cards_up", "moves")
    )
