"""Solving a list of deals, saved as they finish."""

import contextlib
import os
from collections import Counter
from collections.abc import Collection
from pathlib import Path

from solitaire_agents.jobs.journal import Journal
from solitaire_agents.jobs.progress import progress_bar
from solitaire_agents.jobs.running import check_job_options, run_jobs
from solitaire_agents.jobs.saved import read_games, reading, verdict_of
from solitaire_agents.solving.lines import Limits, Solving
from solitaire_envs import Rules
from solitaire_envs.errors import InputError
from solitaire_envs.rules.deals import Deals, list_deals
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.verdicts import KnownVerdict


def solve_deals(
    game: str | Rules,
    deals: Deals,
    *,
    seconds: float | None = 10.0,
    positions: int | None = None,
    memory_gb: float = 2.0,
    out: str | os.PathLike[str] | None = None,
    resume: bool = False,
    workers: int = 1,
    cluster: str | None = None,
    progress: bool = True,
) -> dict[int, KnownVerdict]:
    """Each deal's verdict, by a solver that sees the stock. The moves go only to `out`."""
    rules = find_rules(game)
    solving = Solving(rules, Limits(seconds, positions, memory_gb))
    check_job_options(workers, cluster, out, resume)
    numbers = list_deals(deals, rules)
    path = None if out is None else Path(out)
    verdicts = {}
    if path is not None and holds_work(path):
        if not resume:
            raise InputError(
                f"{path} already holds work: choose another --out, or add --resume to go on with it"
            )
        verdicts = _earlier_verdicts(path, solving, set(numbers))

    counts = Counter(known.verdict for known in verdicts.values())
    jobs = [(solving, deal) for deal in numbers if deal not in verdicts]
    with (
        contextlib.closing(run_jobs(jobs, workers, cluster)) as lines,
        contextlib.closing(Journal(path)) as journal,
        progress_bar(len(numbers), len(verdicts), "deal", progress) as bar,
    ):
        for line in lines:
            journal.add(line)
            verdicts[line["deal"]] = KnownVerdict(line["verdict"], line["positions"])
            counts[line["verdict"]] += 1
            bar.set_postfix(counts, refresh=False)
            bar.update()
    return {deal: verdicts[deal] for deal in numbers}


def holds_work(path: Path) -> bool:
    if path.is_dir():
        raise InputError(f"{path} is a folder: the solver writes one file, such as solved.jsonl")
    return path.exists() and path.stat().st_size > 0


def _earlier_verdicts(
    path: Path, solving: Solving, deals: Collection[int]
) -> dict[int, KnownVerdict]:
    verdicts = {}
    for game in read_games(path, skip_cut_off=True):
        deal, known = verdict_of(game, solving.rules)
        if deal not in deals:
            raise InputError(f"{path} was begun on other deals, such as {deal}")
        # The memory limit may change, since a kill for lack of memory is a reason to resume.
        for limit in ("seconds", "positions"):
            with reading(game.where):
                before, now = game.line["limits"][limit], getattr(solving.limits, limit)
            if before != now:
                raise InputError(f"{path} was begun with --{limit} {before}, not {now}")
        verdicts[deal] = known
    return verdicts
