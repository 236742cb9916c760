"""`evaluate`: every agent plays each deal exactly once, to its end."""

import contextlib
import dataclasses
import itertools
import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.evaluation import protocol
from solitaire_agents.evaluation.ceiling import find_ceiling, read_solved
from solitaire_agents.evaluation.groups import GroupNames, check_groups
from solitaire_agents.evaluation.replaying import check_comparable, read_tally
from solitaire_agents.evaluation.reports.results import Results, save_summary
from solitaire_agents.evaluation.runner import GameRunner
from solitaire_agents.evaluation.scores import Score, Tally
from solitaire_agents.players.agent import Agent
from solitaire_agents.players.lookup import find_agent, runs_of_group
from solitaire_agents.players.own import METHODS, own_name
from solitaire_agents.storage.files import as_path, claim
from solitaire_agents.storage.games import journal
from solitaire_agents.storage.provenance import Profile, check_name
from solitaire_agents.storage.summary import Summary, read_summary
from solitaire_agents.workers.dispatch import check_job_options, run_jobs
from solitaire_agents.workers.identity import (
    changed_error,
    differences,
    digest_of_value,
    with_updated_settings,
)
from solitaire_agents.workers.progress import progress_bar
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, as_list, as_whole
from solitaire_envs.rules.games import find_rules
from solitaire_envs.text.deals import Deals, list_deals
from solitaire_envs.text.saved_games import GAMES_FILE, Fields

MAX_AGENTS = 100
_LAST_SEED = 2**64 - 1
# Long enough to outweigh the cost of sending a job, short enough to keep all workers busy.
_SECONDS_A_JOB = 0.2


@fork_rng()
def evaluate(
    game: str | Rules,
    agents: Iterable[Any] | Mapping[str, Any],
    deals: Deals = protocol.DEALS,
    *,
    open_spaces: bool | None = None,
    split_runs: bool | None = None,
    seed: int = protocol.SEED,
    groups: GroupNames | None = None,
    solved: str | os.PathLike[str] | None = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    assume_same: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    progress: bool = True,
) -> Results:
    """Play `agents`, a list or a dict by name, on `deals`. docs/evaluation.md has the options."""
    rules = find_rules(game, open_spaces=open_spaces, split_runs=split_runs)
    seed = as_whole("seed", seed, 0, _LAST_SEED)
    workers = check_job_options(workers, cluster, out, resume)
    numbers = list_deals(deals, rules)
    verdicts = read_solved(solved, rules, numbers)
    named, run_groups = _expand_groups(_named(agents))
    as_whole("the number of agents", len(named), 1, MAX_AGENTS)
    runners = [
        GameRunner(find_agent(agent, rules, name), rules, seed) for name, agent in named.items()
    ]
    named_groups = check_groups({} if groups is None else groups, list(named))
    taken = {member for members in named_groups.values() for member in members}
    named_groups |= {name: runs for name, runs in run_groups.items() if taken.isdisjoint(runs)}
    profiles = [runner.agent.profile for runner in runners]
    summary = Summary(
        rules, numbers, seed, profiles, named_groups, protocol.PROTOCOL_VERSION, solved=verdicts
    )
    tally = Tally(summary.names, numbers)

    folder = None if out is None else as_path("out", out)
    with contextlib.ExitStack() as stack:
        if folder is not None:
            summary = _with_snapshots(summary, runners)
            if stack.enter_context(claim(folder, is_folder=True, resume=resume)):
                summary = _resumed(folder, summary, assume_same)
                tally = read_tally(folder, summary)
        for runner in runners if cluster is None and tally.games < tally.expected else ():
            runner.warm_up()
        lines = run_jobs(_jobs(runners, numbers, tally), workers, cluster)
        games_before = tally.games
        try:
            _record_games(lines, tally, summary, folder, progress)
        except BaseException:
            if folder is not None and tally.games > games_before:
                with contextlib.suppress(OSError):  # A full disk may be the cause.
                    save_summary(folder, _with_snapshots(summary, runners), None)
            raise
        scores = [
            Score(profile, seed, tally.outcomes[profile.name]) for profile in summary.profiles
        ]
        ceiling = find_ceiling(rules, numbers, summary.solved)
        results = Results(rules, numbers, scores, summary.groups, ceiling)
        if folder is not None:
            save_summary(folder, _with_snapshots(summary, runners), results)
    return results


def _record_games(
    lines: Generator[Fields, None, None],
    tally: Tally,
    summary: Summary,
    folder: Path | None,
    progress: bool,
) -> None:
    with (
        contextlib.closing(lines),
        journal(folder and folder / GAMES_FILE) as keep,
        progress_bar(tally.expected, tally.games, progress, unit="game") as bar,
    ):
        for count, line in enumerate(lines):
            if folder is not None and count == 0:
                # Not before, so that a command that fails at once leaves the folder as it was.
                save_summary(folder, summary, None)
            if not tally.has(line["agent"], line["deal"]):
                keep(line)
                tally.add(line)
                bar.update()


def _with_snapshots(summary: Summary, runners: Sequence[GameRunner]) -> Summary:
    """With a snapshot of the code and settings of each of the user's own agents."""
    profiles = []
    for profile, runner in zip(summary.profiles, runners, strict=True):
        if (now := runner.agent.snapshot()) and profile.snapshots:  # Playing may change its state.
            first = profile.snapshots[0]
            profile = dataclasses.replace(
                profile, snapshots=(first, with_updated_settings(first, now))
            )
        elif now:
            profile = dataclasses.replace(profile, identity=digest_of_value(now), snapshots=(now,))
        profiles.append(profile)
    return dataclasses.replace(summary, profiles=profiles)


def _resumed(folder: Path, summary: Summary, assume_same: bool) -> Summary:
    """Check that `folder` holds the start of this evaluation, which may add agents to it."""
    earlier = read_summary(folder)
    check_comparable(folder, earlier, summary)
    if earlier.deals != summary.deals:
        raise InputError(f"{folder} was begun on other deals, or on these in another order")
    if other_seeds := {earlier.seed, *earlier.other_seeds.values()} - {summary.seed}:
        raise InputError(f"{folder} was begun with seed {min(other_seeds)}, not {summary.seed}")
    profiles = {profile.name: profile for profile in summary.profiles}
    for before in earlier.profiles:
        if (now := profiles.get(before.name)) is None:
            raise InputError(f"{folder} was begun with the agent {before.name}: name it again")
        if (changes := _changes(before, now)) and not assume_same:
            raise changed_error(f"the agent {before.name}", folder, changes)
        kept = (
            now
            if changes
            else dataclasses.replace(now, identity=before.identity, snapshots=before.snapshots)
        )
        assumed_same = tuple(dict.fromkeys([*before.assumed_same, *changes]))
        profiles[now.name] = dataclasses.replace(kept, assumed_same=assumed_same)
    groups, solved = summary.groups or earlier.groups, summary.solved or earlier.solved
    return dataclasses.replace(summary, profiles=[*profiles.values()], groups=groups, solved=solved)


def _changes(before: Profile, now: Profile) -> list[str]:
    """How an agent differs from the one that played under its name."""
    if now.snapshots and before.snapshots:
        return differences(before.snapshots, now.snapshots[0])
    if now.snapshots:
        return ["its code was not recorded then, and cannot be compared"]
    if before.budget != now.budget:
        return [f"its search's budget was {before.budget}, not {now.budget}"]
    return [] if before.identity == now.identity else ["its weights or its kind differ"]


def _named(agents: Any) -> dict[str, object]:
    """Unnamed agents go by their text, or by their function or class, numbered if it repeats."""
    if _is_one_agent(agents):
        agents = [agents]
    if isinstance(agents, Mapping):
        return {check_name(name): agent for name, agent in agents.items()}
    named: dict[str, object] = {}
    times: Counter[str] = Counter()
    for agent in as_list("agents", agents, MAX_AGENTS):
        is_text = isinstance(agent, str | os.PathLike)
        name = os.fspath(agent) if is_text else own_name(agent)
        times[name] += 1
        if times[name] > 1 and is_text:
            raise InputError(f"the agent {name} is listed more than once")
        named[name if times[name] == 1 else f"{name} #{times[name]}"] = agent
    return named


def _is_one_agent(given: object) -> bool:
    """An agent may hold other things, as a torch Sequential holds its layers."""
    acts = any(hasattr(given, method) for method in ("__call__", *METHODS))
    return acts or isinstance(given, str) or not isinstance(given, Iterable)


def _expand_groups(named: dict[str, object]) -> tuple[dict[str, object], dict[str, list[str]]]:
    """The agents, with the runs of each folder of seeds in its place, and a group for each."""
    agents: dict[str, object] = {}
    groups = {}
    for name, agent in named.items():
        has_own_name = not isinstance(agent, str | os.PathLike) or name != os.fspath(agent)
        members = runs_of_group(agent).items()
        runs: dict[str, object] = {
            f"{name}/{seed}" if has_own_name else run: run for seed, run in members
        }
        for each, member in (runs or {name: agent}).items():
            if each in agents:
                raise InputError(f"the agent {each} is listed more than once")
            agents[each] = member
        if len(runs) > 1:
            groups[name] = list(runs)
    return agents, groups


def _jobs(
    runners: Sequence[GameRunner], deals: list[int], tally: Tally
) -> Iterator[tuple[GameRunner, list[int]]]:
    """Interleave the agents by batch, so that an interrupted run has results on shared deals."""
    for start in range(0, len(deals), protocol.BATCH_DEALS):
        batch = deals[start : start + protocol.BATCH_DEALS]
        for runner in runners:
            name = runner.agent.name
            unplayed = [deal for deal in batch if not tally.has(name, deal)]
            if unplayed and runner.agent.plays_batches:
                # A resume replays the whole batch, since float rounding can depend on it. A text
                # agent plays only the missing deals, since its calls may cost money.
                yield runner, unplayed if runner.agent.is_text_agent else batch
                continue
            left = iter(unplayed)
            while chunk := list(itertools.islice(left, _chunk_size(runner.agent, tally))):
                yield runner, chunk


def _chunk_size(agent: Agent, tally: Tally) -> int:
    """As many as suit an agent's pace. No result depends on it."""
    if agent.is_text_agent:
        return 1  # Its calls may cost money, and a kill loses the games of a job.
    games, seconds = tally.pace(agent.name)
    # No more than have been timed, since a few quick games say little about the rest.
    return max(1, int(games * _SECONDS_A_JOB / max(seconds, _SECONDS_A_JOB)))
