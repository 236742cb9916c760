"""`compare`: one report on saved results, without playing again."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from solitaire_agents.evaluation.ceiling import find_ceiling, read_solved
from solitaire_agents.evaluation.groups import GroupNames, check_groups
from solitaire_agents.evaluation.replaying import check_comparable, read_tally
from solitaire_agents.evaluation.reports.results import Results, save_summary
from solitaire_agents.evaluation.scores import Score, Tally
from solitaire_agents.storage.files import as_path, claim, write_atomically
from solitaire_agents.storage.games import encode
from solitaire_agents.storage.provenance import free_name
from solitaire_agents.storage.summary import Summary, read_summary, results_folder
from solitaire_envs.errors import InputError, as_one_or_more
from solitaire_envs.text.deals import Deals, list_deals
from solitaire_envs.text.saved_games import GAMES_FILE, read_games


class _Source(NamedTuple):
    """One agent's games in one folder."""

    folder: Path
    score: Score


_MOST_FOLDERS = 10_000


def compare(
    folders: Iterable[str | os.PathLike[str]] | str | os.PathLike[str],
    deals: Deals | None = None,
    *,
    groups: GroupNames | None = None,
    solved: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
) -> Results:
    """Join the results that `evaluate` saved in `folders`: on all their deals, or on `deals`.

    Of an unfinished evaluation, it reports the deals that every agent has finished.
    """
    given = as_one_or_more("folders", folders, _MOST_FOLDERS)
    paths = [as_path("each folder", folder) for folder in given]
    summaries = {folder: read_summary(folder) for folder in map(results_folder, paths)}
    if not summaries:
        raise InputError("name at least one folder of results to compare")
    first_folder, first = next(iter(summaries.items()))
    asked = first.deals if deals is None else list_deals(deals, first.rules)
    for folder, summary in summaries.items():
        check_comparable(folder, summary, first)
        if deals is None and set(summary.deals) != set(asked):
            raise InputError(
                f"{folder} and {first_folder} hold different deals: "
                "give --deals to compare them on deals that both played"
            )
    tallies = {folder: read_tally(folder, summary) for folder, summary in summaries.items()}
    numbers, caveats = _finished(tallies, asked)

    found = list(_sources(summaries, tallies, numbers))
    kept: dict[str, _Source] = {}
    new_names = {}
    for source, name in zip(found, _names(found), strict=True):
        kept.setdefault(name, source)
        new_names[source.folder, source.score.name] = name
    scores = [source.score.renamed(name) for name, source in kept.items()]
    named = check_groups({} if groups is None else groups, list(kept))
    named = named or check_groups(_saved_groups(summaries, new_names), list(kept))
    verdicts = {deal: it for summary in summaries.values() for deal, it in summary.solved.items()}
    verdicts |= read_solved(solved, first.rules, numbers)
    ceiling = find_ceiling(first.rules, numbers, verdicts)
    results = Results(first.rules, numbers, scores, named, ceiling, first.protocol_version, caveats)
    if out is not None:
        seeds = {score.name: score.seed for score in scores if score.seed != first.seed}
        profiles = [score.profile for score in scores]
        joined = Summary(
            first.rules,
            numbers,
            first.seed,
            profiles,
            named,
            first.protocol_version,
            seeds,
            verdicts,
        )
        home = as_path("out", out)
        with claim(home, is_folder=True):
            write_atomically(home / GAMES_FILE, _games(kept, set(numbers)))
            save_summary(home, joined, results)
    return results


def _finished(tallies: dict[Path, Tally], asked: list[int]) -> tuple[list[int], list[str]]:
    """The deals that every agent has finished, and what must be said of the rest."""
    is_finished, caveats = np.ones(len(asked), bool), []
    for folder, tally in tallies.items():
        if missing := [deal for deal in asked if deal not in tally.places]:
            raise InputError(f"{folder} holds no games on deal {missing[0]}")
        places = [tally.places[deal] for deal in asked]
        played = np.array([outcomes["played"][places] for outcomes in tally.outcomes.values()])
        if played.all():
            continue
        state = f"{folder} is unfinished, at {tally.games:,} of {tally.expected:,} games"
        has_begun = np.asarray(played.any(axis=1))
        is_finished &= played[has_begun].all(axis=0) & has_begun.any()
        if not is_finished.any():
            raise InputError(f"{state}: add --resume to the command that wrote it, to finish it")
        caveats.append(f"{state}: only the deals that it has finished are compared.")
        absent = itertools.compress(tally.outcomes, ~has_begun)
        caveats += [
            f"The agent {name} has finished none of them, and is left out." for name in absent
        ]
    return list(itertools.compress(asked, is_finished)), caveats


def _sources(
    summaries: dict[Path, Summary], tallies: dict[Path, Tally], deals: list[int]
) -> Iterator[_Source]:
    for folder, summary in summaries.items():
        places = [tallies[folder].places[deal] for deal in deals]
        for profile in summary.profiles:
            outcomes = tallies[folder].outcomes[profile.name][places]
            if outcomes["played"].all():
                seed = summary.other_seeds.get(profile.name, summary.seed)
                yield _Source(folder, Score(profile, seed, outcomes))


def _names(sources: Sequence[_Source]) -> list[str]:
    """Agents that share a name, and not their games, each gain the name of their folder."""
    firsts = [
        next(other for other in sources if _is_repeat(source.score, other.score))
        for source in sources
    ]
    counts = Counter(first.score.name for first in dict.fromkeys(firsts))
    taken = {name for name, count in counts.items() if count > 1}
    names = {}
    for first in dict.fromkeys(firsts):
        names[first] = free_name(first.score.name, first.folder, taken)
        taken.add(names[first])
    return [names[first] for first in firsts]


def _is_repeat(first: Score, second: Score) -> bool:
    is_same_agent = (first.name, first.profile.identity) == (second.name, second.profile.identity)
    return is_same_agent and all(
        np.array_equal(first.outcomes[field], second.outcomes[field])
        for field in ("end", "cards_up", "moves")
    )


def _saved_groups(summaries: dict[Path, Summary], names: dict[tuple[Path, str], str]) -> GroupNames:
    groups: dict[str, dict[str, None]] = {}
    for folder, summary in summaries.items():
        for group, members in check_groups(summary.groups, summary.names).items():
            present = [names[folder, it] for it in members if (folder, it) in names]
            groups.setdefault(group, {}).update(dict.fromkeys(present))
    return {group: list(members) for group, members in groups.items() if len(members) > 1}


def _games(sources: dict[str, _Source], deals: set[int]) -> Iterator[bytes]:
    """The games behind a comparison, so that its folder can be watched like any other."""
    names = {(source.folder, source.score.name): name for name, source in sources.items()}
    for folder in dict.fromkeys(folder for folder, _ in names):
        for game in read_games(folder, skip_torn=True):
            if game.deal in deals and (name := names.get((folder, game.agent or ""))):
                yield encode(game.fields | {"agent": name})
