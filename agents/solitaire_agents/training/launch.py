"""One call of `train`: it opens the folder of each run, and then trains each where it belongs."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.files import holds_work
from solitaire_agents.training.folders import check_same_runs, claim_runs, open_run, starting_point
from solitaire_agents.training.loop import BAR, rehearse, share_done, train_run
from solitaire_agents.training.options import TrainOptions, torchrun_size
from solitaire_agents.training.plan import Plan, plan_of
from solitaire_agents.training.processes import (
    Team,
    TeamError,
    check_room,
    on_processes,
    torchrun_team,
)
from solitaire_agents.workers import interrupts
from solitaire_agents.workers.in_folders import work_in_folders
from solitaire_agents.workers.progress import progress_bar
from solitaire_agents.workers.streams import kept_streams
from solitaire_envs.errors import InputError

Runs = dict[Path, Plan]


def launch(options: TrainOptions, progress: bool, callback: Any) -> Path:
    with kept_streams(), interrupts.deferred():
        if torchrun_size() > 1:
            return _under_torchrun(options, progress, callback)
        with _opened(options, callback) as (folder, runs):
            if options.workers > 1 or options.cluster is not None:
                _on_workers(runs, options, progress)
            else:
                for run, plan in runs.items():
                    _train_here(plan, run, progress)
        return folder


@contextlib.contextmanager
def _opened(given: TrainOptions, callback: Any) -> Iterator[tuple[Path, Runs]]:
    """Refuse all that can be refused. Then give the folder, and the runs that have more to do."""
    options = given.settled()
    seeds = options.seeds or [options.seed]
    plans = [plan_of(dataclasses.replace(options, seed=seed), callback) for seed in seeds]
    if options.cluster is None and torchrun_size() == 1:
        check_room(options.processes or 1, min(options.workers, len(seeds)), options.device)
    with contextlib.ExitStack() as stack:
        folder, paths = claim_runs(options, plans[0].rules.name, stack)
        runs = dict(zip(paths, plans, strict=True))
        check_same_runs(folder, runs)
        starts = {run: starting_point(plan) for run, plan in runs.items() if not holds_work(run)}
        rehearse(plans[0], "cpu" if options.cluster else options.device)
        try:
            for run, plan in runs.items():
                open_run(run, plan, starts.get(run))
            yield folder, {run: plan for run, plan in runs.items() if share_done(plan, run) < 1}
        except NotANumberError as error:
            kept = f": the best weights so far are kept in {folder}" * holds_work(paths[0])
            raise InputError(f"{error}{kept}. Try a lower learning rate") from None
        except (KeyboardInterrupt, OSError, TeamError) as error:
            if holds_work(paths[0]):
                error.add_note(f"To go on, run the same command with --out {folder} --resume")
            raise


def _train_here(plan: Plan, folder: Path, progress: bool) -> None:
    if plan.options.processes == 1:
        with Team() as team:
            is_finished = train_run(plan, folder, progress, team)
    else:
        work = functools.partial(train_run, plan, folder, progress)
        is_finished = on_processes(plan.options.processes or 1, plan.options.device, work)
    if not is_finished:
        raise KeyboardInterrupt


def _under_torchrun(options: TrainOptions, progress: bool, callback: Any) -> Path:
    """Every process comes here. The first has the folder, and tells the others the plans."""
    with torchrun_team(str(options.device)) as team, contextlib.ExitStack() as stack:
        folder, runs = team.lead(lambda: stack.enter_context(_opened(options, callback)))
        for run, plan in runs.items():
            if not train_run(plan, run, progress, team):
                raise KeyboardInterrupt
    return folder


def _on_workers(runs: Runs, options: TrainOptions, progress: bool) -> None:
    def done() -> float:
        return sum(share_done(plan, run) for run, plan in runs.items())

    jobs = {run: _Job(plan) for run, plan in runs.items()}
    with progress_bar(len(runs), done(), progress, desc="training", bar_format=BAR) as bar:
        where = options.workers, options.cluster
        list(work_in_folders(jobs, *where, lambda: bar.update(done() - bar.n)))


@dataclasses.dataclass(frozen=True)
class _Job:
    plan: Plan

    def __str__(self) -> str:
        return "the policy, learner or callback"

    def __call__(self, folder: Path) -> None:
        _train_here(self.plan, folder, progress=False)
