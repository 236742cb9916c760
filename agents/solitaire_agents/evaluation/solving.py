"""Solving a list of deals, saved as they finish."""

import contextlib
import os
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from solitaire_agents.evaluation.ceiling import verdict_of
from solitaire_agents.search.solver import Limits, solve, warm_up_solver
from solitaire_agents.storage.files import as_path, claim
from solitaire_agents.storage.games import journal
from solitaire_agents.workers.dispatch import check_job_options, run_jobs
from solitaire_agents.workers.progress import progress_bar
from solitaire_envs import Game, Rules
from solitaire_envs.errors import InputError, reading
from solitaire_envs.rules.games import find_rules
from solitaire_envs.rules.verdicts import KnownVerdict
from solitaire_envs.text.deals import Deals, list_deals
from solitaire_envs.text.saved_games import Fields, read_verdicts, rules_fields

_SECONDS_DIGITS = 4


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
    solving = _Solving(rules, Limits(seconds, positions, memory_gb))
    workers = check_job_options(workers, cluster, out, resume)
    numbers = list_deals(deals, rules)
    path = None if out is None else as_path("out", out)
    with contextlib.ExitStack() as stack:
        verdicts = {}
        if path is not None and stack.enter_context(claim(path, is_folder=False, resume=resume)):
            verdicts = _earlier_verdicts(path, solving, set(numbers))
        if cluster is None:
            warm_up_solver()
        counts = Counter(known.verdict for known in verdicts.values())
        jobs = iter([(solving, deal) for deal in numbers if deal not in verdicts])
        keep = stack.enter_context(journal(path))
        bar = stack.enter_context(progress_bar(len(numbers), len(verdicts), progress, unit="deal"))
        for line in stack.enter_context(contextlib.closing(run_jobs(jobs, workers, cluster))):
            keep(line)
            verdicts[line["deal"]] = KnownVerdict(line["verdict"], line["positions"])
            counts[line["verdict"]] += 1
            bar.set_postfix(counts, refresh=False)
            bar.update()
    return {deal: verdicts[deal] for deal in numbers}


@dataclass(frozen=True)
class _Solving:
    rules: Rules
    limits: Limits

    def __call__(self, deal: int) -> Iterator[Fields]:
        yield solved_line(Game(self.rules, deal), self.limits, {"deal": deal})


def solved_line(game: Game, limits: Limits, start: Fields) -> Fields:
    """A line of a solver file. `start` holds the fields that say where the game begins."""
    solution = solve(game, **asdict(limits))
    return {
        **rules_fields(game.rules),
        **start,
        "verdict": solution.verdict,
        "sees_stock": bool(game.stock),
        "positions": solution.positions,
        "seconds": round(solution.seconds, _SECONDS_DIGITS),
        "limits": asdict(limits),
        "moves": [str(move) for move in solution.moves],
    }


def _earlier_verdicts(
    path: Path, solving: _Solving, deals: Collection[int]
) -> dict[int, KnownVerdict]:
    verdicts = {}
    for game in read_verdicts(path, solving.rules, skip_torn=True):
        if game.deal is None or game.deal not in deals:
            raise InputError(f"{path} was begun on other deals, such as {game.deal}")
        # The memory limit may change, since a kill for lack of memory is a reason to resume.
        for limit in ("seconds", "positions"):
            with reading(game.where):
                before, now = game.fields["limits"][limit], getattr(solving.limits, limit)
            if before != now:
                raise InputError(f"{path} was begun with --{limit} {before}, not {now}")
        verdicts[game.deal] = verdict_of(game)
    return verdicts
