"""One call of `train`: it opens the folder of each run, and then trains each where it belongs."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.files import holds_work, resume_advice
from solitaire_agents.training.distributed import (
    ProcessGroup,
    ProcessGroupError,
    check_resources,
    spawn,
    torchrun_group,
)
from solitaire_agents.training.loop import BAR, dry_run, run_progress, train_run
from solitaire_agents.training.options import TrainOptions
from solitaire_agents.training.resolving import resolve, torchrun_world_size
from solitaire_agents.training.run_config import RunConfig, run_config_of
from solitaire_agents.training.run_folders import (
    check_same_runs,
    claim_runs,
    initial_policy,
    open_run,
)
from solitaire_agents.workers import interrupts
from solitaire_agents.workers.in_folders import work_in_folders
from solitaire_agents.workers.progress import progress_bar
from solitaire_agents.workers.rng import fork_rng
from solitaire_envs.errors import InputError

Runs = dict[Path, RunConfig]


def launch(options: TrainOptions, progress: bool, callback: Any) -> Path:
    if torchrun_world_size() > 1:
        return _under_torchrun(options, progress, callback)
    with fork_rng(), interrupts.deferred(), _open_runs(options, callback) as (folder, runs):
        if options.workers > 1 or options.cluster is not None:
            _on_workers(runs, options, progress)
        else:
            for run, config in runs.items():
                _train_here(config, run, progress)
    return folder


@contextlib.contextmanager
def _open_runs(options: TrainOptions, callback: Any) -> Iterator[tuple[Path, Runs]]:
    """Check the options and create the runs. Yield the output folder and the unfinished runs."""
    options = resolve(options)
    seeds = options.seeds or [options.seed]
    configs = [run_config_of(dataclasses.replace(options, seed=seed), callback) for seed in seeds]
    if options.cluster is None and torchrun_world_size() == 1:
        check_resources(options.processes or 1, min(options.workers, len(seeds)), options.device)
    with contextlib.ExitStack() as stack:
        folder, paths = claim_runs(options, configs[0].rules.name, stack)
        runs = dict(zip(paths, configs, strict=True))
        check_same_runs(folder, runs)
        policies = {
            run: initial_policy(config) for run, config in runs.items() if not holds_work(run)
        }
        dry_run(configs[0], "cpu" if options.cluster else options.device)
        try:
            for run, config in runs.items():
                open_run(run, config, policies.get(run))
            yield (
                folder,
                {run: config for run, config in runs.items() if run_progress(config, run) < 1},
            )
        except NotANumberError as error:
            kept = f": the best weights so far are kept in {folder}" if holds_work(paths[0]) else ""
            raise InputError(f"{error}{kept}. Try a lower learning rate") from None
        except (KeyboardInterrupt, OSError, ProcessGroupError) as error:
            if holds_work(paths[0]):
                error.add_note(resume_advice(folder))
            raise


def _train_here(config: RunConfig, folder: Path, progress: bool) -> None:
    """Train one run on this machine, in this process or in new ones."""
    if config.options.processes == 1:
        with ProcessGroup() as group:
            is_finished = train_run(config, folder, progress, group)
    else:
        work = functools.partial(train_run, config, folder, progress)
        is_finished = spawn(config.options.processes or 1, config.options.device, work)
    if not is_finished:
        raise KeyboardInterrupt


def _under_torchrun(options: TrainOptions, progress: bool, callback: Any) -> Path:
    """Train as one of torchrun's processes. Rank 0 opens the runs, and sends their configs."""
    with fork_rng(), torchrun_group(str(options.device)) as group, contextlib.ExitStack() as stack:
        stack.enter_context(interrupts.deferred())  # Until now, there was nothing to save.
        folder, runs = group.on_rank_zero(
            lambda: stack.enter_context(_open_runs(options, callback))
        )
        for run, config in runs.items():
            if not train_run(config, run, progress, group):
                raise KeyboardInterrupt
    return folder


def _on_workers(runs: Runs, options: TrainOptions, progress: bool) -> None:
    """Train a group's runs side by side, on local workers or a cluster."""

    def done() -> float:
        return sum(run_progress(config, run) for run, config in runs.items())

    jobs = {run: _Job(config) for run, config in runs.items()}
    with progress_bar(len(runs), done(), progress, desc="training", bar_format=BAR) as bar:
        where = options.workers, options.cluster
        list(work_in_folders(jobs, *where, lambda: bar.update(done() - bar.n)))


@dataclasses.dataclass(frozen=True)
class _Job:
    config: RunConfig

    def __str__(self) -> str:
        return "the policy, learner or callback"

    def __call__(self, folder: Path) -> None:
        _train_here(self.config, folder, progress=False)
