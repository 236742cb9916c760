"""The training loop, which advances, checks, saves and resumes any learner.

Every process of a run goes through it, and all keep the same history. Only rank 0 has a folder.
A *round* is one call of the learner's `advance`, and a *check* is a periodic evaluation.
"""

import contextlib
import ctypes
import dataclasses
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from solitaire_agents.networks.actor_critic import torch_threads
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage.checkpoints import (
    STOPPED,
    Checkpoint,
    History,
    has_begun,
    read_history,
    write_checkpoint,
)
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.runs import read_config
from solitaire_agents.training.distributed import ProcessGroup
from solitaire_agents.training.phases import Phase, phases_of
from solitaire_agents.training.resolving import torchrun_world_size
from solitaire_agents.training.run_config import RunConfig
from solitaire_agents.training.train_state import TrainState
from solitaire_agents.workers import interrupts
from solitaire_agents.workers.progress import progress_bar
from solitaire_envs.errors import InputError

CHECKPOINT_SECONDS = 20
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
_ALMOST_DONE = 0.99
_OMP_PAUSE_SOFT = 1


def train_run(config: RunConfig, folder: Path, show_progress: bool, group: ProcessGroup) -> bool:
    """Train a run from its checkpoints on. Return True if it finished, or False if interrupted."""
    if group.world_size > 1:
        dry_run(config, config.options.device)
        # Another machine may have to compile.
        group.barrier(long_timeout=torchrun_world_size() > 1)
    with _isolated_torch_settings(config.options.threads):
        return all(Loop(phase, folder).run(show_progress) for phase in phases_of(config, group))


class Loop:
    """One phase of a run, in one process."""

    def __init__(self, phase: Phase, folder: Path) -> None:
        self._phase, self._folder = phase, folder
        self._group, self._budget = phase.group, phase.budget
        self._start, self._is_new_rank = self._group.scatter(self._checkpoints_by_rank)
        self._history = history = self._start.history
        self._is_interrupted = False
        self._clocks = self._read_clocks()
        self._has_begun = bool(history.steps or history.seconds)
        self._is_saved, self._saved_at = True, history.seconds

    def run(self, show_progress: bool) -> bool:
        """Return True if the phase finished, or False if it was interrupted."""
        phase, budget, history = self._phase, self._budget, self._history
        if budget.is_finished(history.checks):
            return True
        with contextlib.closing(phase.begin(self._folder, history.steps)) as self._log:
            self._build_state()
            style = {"desc": phase.name, "bar_format": BAR}
            has_bar = show_progress and self._group.rank == 0
            # An error may come in the middle of a round, so it leaves the last checkpoint alone.
            with progress_bar(1, budget.progress(history), has_bar, **style) as bar:
                while not (self._is_interrupted or budget.is_finished(history.checks)):
                    if phase.is_check_due(history):
                        bar.set_postfix_str(self._evaluate(), refresh=False)
                    else:
                        self._train_round()
                    is_save_due = history.seconds > self._saved_at + CHECKPOINT_SECONDS
                    if is_save_due or self._is_interrupted:
                        self._save()
                    bar.update(budget.progress(history) - bar.n)
            self._log.end_training()
        self._group.barrier(long_timeout=True)  # None may end before rank 0 has written its files.
        return budget.is_finished(history.checks)

    def _train_round(self) -> None:
        """Advance the learner, average the weights over the processes, and log the metrics."""
        history = self._history
        if not self._has_begun:  # The budget starts with the first round.
            self._sync(None)
            self._has_begun = True
        reports = self._sync(self._state.advance(self._budget.progress(history)))
        self._group.average(self._state.trained_tensors)
        self._is_saved = False
        steps = history.steps + sum(report.steps for report in reports)
        history.steps = int(min(steps, self._phase.max_steps))
        for report in reports:
            history.trained_on += report.chosen_deals
            history.has_chosen_starts |= report.has_chosen_starts
            if report.asks_to_stop:
                history.budget_at_early_stop = self._budget.total
            self._log.record(report.metrics)
            for name, value in report.metrics.items():
                total, count = history.metrics.get(name, (0.0, 0))
                history.metrics[name] = [total + value, count + 1]
        self._log.end_round(history.steps, self._budget.progress(history))

    def _evaluate(self) -> str:
        """Validate the weights, add a row to the metrics, and save. Return a line for the bar."""
        history, unit, policy = self._history, self._budget.unit, self._state.policy
        self._save()  # If a kill cuts the check short, a resume makes the same one again.
        win_rates = self._phase.validate(policy)
        recent = [won for wins in self._sync(list(self._state.envs.recent_wins)) for won in wins]
        means = {name: total / count for name, (total, count) in history.metrics.items()}
        in_envs = sum(recent) / len(recent) if recent else math.nan
        win_rates = {"training_win_rate": means.pop("training_win_rate", in_envs)} | win_rates
        times = {"seconds": round(history.seconds, 1), "cpu_seconds": round(history.cpu_seconds, 1)}
        row = {unit: history.steps} | times | win_rates | means
        if history.budget_at_early_stop == self._budget.total:
            row[STOPPED] = self._budget.total
        history.checks.append(row)
        history.metrics, self._is_saved = {}, False
        self._log.record_check(win_rates, history.steps)
        self._group.on_rank_zero(lambda: self._phase.save_weights(self._folder, policy, history))
        self._save()
        won = win_rates["validation_win_rate"]
        return f"{won:.0%} on validation at {history.steps:,} {unit.replace('_', ' ')}"

    def _sync(self, value: Any) -> list[Any]:
        """All-gather a value. The processes also agree on the time, and on any interrupt."""
        (clock_before, cpu_before), self._clocks = self._clocks, self._read_clocks()
        elapsed = self._clocks[0] - clock_before, self._clocks[1] - cpu_before
        gathered = self._group.all_gather((value, *elapsed, interrupts.requested.is_set()))
        values, seconds, cpu_seconds, interrupted = zip(*gathered, strict=True)
        if self._has_begun:
            self._history.seconds += seconds[0]
            self._history.cpu_seconds += sum(cpu_seconds)
        self._is_interrupted = any(interrupted)
        return list(values)

    def _read_clocks(self) -> tuple[float, float]:
        return self._group.clock(), time.process_time()

    def _save(self) -> None:
        """Write a checkpoint, unless nothing has changed since the last."""
        if not self._is_saved:
            # Before its first round, a learner is as it was made.
            states = self._group.gather(self._state.packed()) if self._has_begun else []
            checkpoint = Checkpoint(self._state.policy.weights(), self._history, states)
            files = self._phase.files
            self._group.on_rank_zero(lambda: write_checkpoint(self._folder, files, checkpoint))
        self._is_saved, self._saved_at = True, self._history.seconds

    def _checkpoints_by_rank(self) -> list[tuple[Checkpoint, bool]]:
        """(checkpoint, is_new) by rank. A rank that a resume adds copies a saved rank's state."""
        checkpoint = self._phase.read_checkpoint(self._folder)
        saved_ranks = max(1, len(checkpoint.states))
        by_rank = []
        for rank in range(self._group.world_size):
            states = [checkpoint.states[rank % saved_ranks]] if checkpoint.states else []
            by_rank.append((dataclasses.replace(checkpoint, states=states), rank >= saved_ranks))
        return by_rank

    def _build_state(self) -> None:
        origin = self._group.on_rank_zero(lambda: read_config(self._folder).origin)
        self._state = TrainState(self._phase, self._start, origin)
        if self._start.states:
            self._state.restore(self._start, self._folder / self._phase.files.checkpoint)
            if self._is_new_rank:
                self._state.reseed(self._history.steps)
        else:
            # Any extra networks that the learner has made must start equal on every rank.
            self._group.average(self._state.trained_tensors)
        self._clocks = self._read_clocks()


def run_progress(config: RunConfig, folder: Path) -> float:
    """The share of a run that its checkpoints hold. It is 1 only once every phase has finished."""
    shares = []
    for phase in phases_of(config, ProcessGroup()):
        history = read_history(folder, phase.files) if has_begun(folder, phase.files) else History()
        is_finished = phase.budget.is_finished(history.checks)
        shares.append(1 if is_finished else min(phase.budget.progress(history), _ALMOST_DONE))
    return sum(shares) / len(shares)


def dry_run(config: RunConfig, device: str) -> None:
    """Take a throwaway learner through a round, a save and a check.

    So most mistakes show before anything is written, and kernels compile before any clock runs.
    """
    smaller = dict(getattr(config.learner_class, "dry_run_options", ()))
    options = dataclasses.replace(config.options, validation_deals=1, device=device, **smaller)
    config = dataclasses.replace(config, options=options, check_deals={})
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"cannot train on the device {device!r}: {str(error).splitlines()[0]}"
        ) from None
    with _isolated_torch_settings(options.threads), contextlib.suppress(NotANumberError):
        for phase in phases_of(config, ProcessGroup()):
            state = TrainState(phase, Checkpoint({}), Lineage())
            state.advance(0.0)
            state.restore(Checkpoint(state.policy.weights(), states=[state.packed()]), "its state")
            phase.validate(state.policy)


@contextlib.contextmanager
def _isolated_torch_settings(threads: int) -> Iterator[None]:
    """Set torch's threads and gradient mode for the block, and restore the caller's after it."""
    with torch_threads(threads), torch.inference_mode(False):
        try:
            yield
        finally:
            # GNU OpenMP keeps torch's threads, and a child forked later would wait for them.
            libraries = ctypes.CDLL(None) if threads > 1 and sys.platform == "linux" else None
            if pause := getattr(libraries, "omp_pause_resource_all", None):
                pause(_OMP_PAUSE_SOFT)
