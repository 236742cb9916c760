"""`evaluate`: every agent plays each deal exactly once, to its end."""

import contextlib
import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from solitaire_agents.evaluation import protocol
from solitaire_agents.evaluation.ceiling import find_ceiling
from solitaire_agents.evaluation.folder import earlier_work, write_reports
from solitaire_agents.evaluation.groups import GroupNames, check_groups
from solitaire_agents.evaluation.playing import Playing
from solitaire_agents.evaluation.results import Results
from solitaire_agents.evaluation.scores import Score, Tally
from solitaire_agents.evaluation.summary import SUMMARY_FILE, Setup, summary_text
from solitaire_agents.files import write_atomically
from solitaire_agents.jobs.journal import Journal
from solitaire_agents.jobs.progress import progress_bar
from solitaire_agents.jobs.running import check_job_options, run_jobs
from solitaire_agents.jobs.saved import GAMES_FILE
from solitaire_agents.players.lookup import find_agent
from solitaire_agents.players.own import own_name
from solitaire_agents.players.player import Entrant
from solitaire_envs import Rules
from solitaire_envs.errors import InputError, check_whole
from solitaire_envs.rules.deals import Deals, list_deals
from solitaire_envs.rules.games import find_rules

MAX_AGENTS = 100
_LAST_SEED = 2**64 - 1
# Long enough to outweigh the cost of sending a job, short enough to keep all workers busy.
_SECONDS_A_JOB = 0.2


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
    workers: int = 1,
    cluster: str | None = None,
    progress: bool = True,
) -> Results:
    """Play `agents`, a list or a dict by name, on `deals`. docs/evaluation.md has the options."""
    rules = find_rules(game, open_spaces=open_spaces, split_runs=split_runs)
    check_whole("seed", seed, 0, _LAST_SEED)
    check_job_options(workers, cluster, out, resume)
    numbers = list_deals(deals, rules)
    ceiling = find_ceiling(rules, numbers, solved)
    named = _by_name(agents)
    check_whole("the number of agents", len(named), 1, MAX_AGENTS)
    entrants = [find_agent(agent, rules, name) for name, agent in named.items()]
    profiles = [entrant.profile for entrant in entrants]
    named_groups = check_groups(groups or {}, list(named))
    setup = Setup(rules, numbers, int(seed), profiles, named_groups)
    folder = None if out is None else Path(out)
    if folder is None:
        tally = Tally(setup.names, numbers)
    else:
        setup, tally = earlier_work(folder, setup, resume)

    with (
        contextlib.closing(run_jobs(_jobs(entrants, setup, tally), workers, cluster)) as lines,
        contextlib.closing(Journal(folder and folder / GAMES_FILE)) as journal,
        progress_bar(tally.expected, tally.games, "game", progress) as bar,
    ):
        for line in lines:
            if tally.has(line["agent"], line["deal"]):
                continue
            if folder is not None and not journal.has_begun:
                # Not before, so that a command that fails at once leaves the folder as it was.
                folder.mkdir(parents=True, exist_ok=True)
                write_atomically(folder / SUMMARY_FILE, summary_text(setup))
            journal.add(line)
            tally.add(line)
            bar.update()

    scores = [Score(profile, setup.seed, tally.outcomes[profile.name]) for profile in profiles]
    results = Results(rules, numbers, scores, setup.groups, ceiling)
    if folder is not None:
        write_reports(folder, results)
        write_atomically(folder / SUMMARY_FILE, summary_text(setup, results))
    return results


def _by_name(agents: Any) -> dict[str, object]:
    """Unnamed agents go by their text, or by their function or class, numbered if it repeats."""
    if isinstance(agents, Mapping):
        return dict(agents)
    if isinstance(agents, str) or not isinstance(agents, Iterable):
        agents = [agents]
    named: dict[str, object] = {}
    times: Counter[str] = Counter()
    for agent in agents:
        is_text = isinstance(agent, str | os.PathLike)
        name = os.fspath(agent) if is_text else own_name(agent)
        times[name] += 1
        if times[name] > 1 and is_text:
            raise InputError(f"the agent {name} is listed more than once")
        named[name if times[name] == 1 else f"{name} #{times[name]}"] = agent
    return named


def _jobs(
    entrants: Sequence[Entrant], setup: Setup, tally: Tally
) -> Iterator[tuple[Playing, list[int]]]:
    for entrant in entrants:
        playing = Playing(entrant, setup.rules, setup.seed)
        split = _fixed_batches if entrant.build().plays_batches else _timed_chunks
        for deals in split(entrant.name, setup.deals, tally):
            yield playing, deals


def _fixed_batches(name: str, deals: list[int], tally: Tally) -> Iterator[list[int]]:
    """A network's rounding may depend on its batch, so a batch that was cut short plays whole."""
    for start in range(0, len(deals), protocol.BATCH_DEALS):
        batch = deals[start : start + protocol.BATCH_DEALS]
        if not all(tally.has(name, deal) for deal in batch):
            yield batch


def _timed_chunks(name: str, deals: list[int], tally: Tally) -> Iterator[list[int]]:
    """The deals yet to play, in chunks sized by the agent's pace. No result depends on them."""
    unplayed = (deal for deal in deals if not tally.has(name, deal))
    while chunk := list(itertools.islice(unplayed, _chunk_size(*tally.pace(name)))):
        yield chunk


def _chunk_size(games: int, seconds: float) -> int:
    # No more than have been timed, since a few quick games say little about the rest.
    return max(1, int(games * _SECONDS_A_JOB / max(seconds, _SECONDS_A_JOB)))
