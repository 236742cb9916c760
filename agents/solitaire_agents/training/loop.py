"""The one loop that advances, checks, saves and resumes, whichever learner it drives.

Every process of a run goes through it, and all keep the same history. Only the first has a folder.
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

from solitaire_agents.learners.guide import with_only_the_win_head
from solitaire_agents.networks.actor_critic import torch_threads
from solitaire_agents.networks.network import NotANumberError
from solitaire_agents.storage import upgrade
from solitaire_agents.storage.checkpoints import (
    GUIDE,
    POLICY,
    STOPPED,
    Checkpoint,
    History,
    Phase,
    has_begun,
    read_checkpoint,
    read_history,
    write_checkpoint,
    write_metrics,
)
from solitaire_agents.storage.lineage import Lineage
from solitaire_agents.storage.runs import SECONDS_A_MINUTE, read_config, read_run
from solitaire_agents.training.checks import Checker, Log
from solitaire_agents.training.options import TrainOptions, torchrun_size
from solitaire_agents.training.plan import Plan
from solitaire_agents.training.processes import Team
from solitaire_agents.training.trainee import Trainee
from solitaire_agents.workers import interrupts
from solitaire_agents.workers.progress import progress_bar
from solitaire_envs.errors import InputError

CHECKS = 8  # Evenly spaced, unless the user chooses.
CHECKPOINT_SECONDS = 20
BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}{postfix}"
_TINY_PPO = {"envs": 4, "rollout_steps": 2, "batch_size": 8, "epochs": 1}
_OMP_PAUSE_SOFT = 1


def train_run(plan: Plan, folder: Path, progress: bool, team: Team) -> bool:
    """Go on from the checkpoints. Return whether the run finished, or else was interrupted."""
    if team.size > 1:
        rehearse(plan, plan.options.device)
        team.share(None, is_patient=torchrun_size() > 1)  # Another machine may have to compile.
    with _as_a_guest(plan.options.threads):
        return all(Loop(plan, phase, folder, team).run(progress) for phase in _phases(plan))


class Loop:
    def __init__(self, plan: Plan, phase: Phase, folder: Path, team: Team) -> None:
        self._plan, self._phase, self._folder, self._team = plan, phase, folder, team
        self._budget = Budget(plan.options, phase)
        self._is_interrupted = self._has_begun = self._is_saved = False
        self._saved_at = 0.0
        self._now = 0.0, 0.0  # The clock and the CPU time at the last meeting.

    def run(self, progress: bool) -> bool:
        team, budget = self._team, self._budget
        start, is_new_here = team.hand_out(self._starting_points)
        self._history = history = start.history
        if budget.is_finished(history):
            return True
        is_logged = team.rank == 0 and self._phase is POLICY
        with contextlib.closing(
            Log(self._folder if is_logged else None, history.work)
        ) as self._log:
            self._begin(start, is_new_here)
            looks = {"desc": self._phase.name, "bar_format": BAR}
            is_shown = progress and team.rank == 0
            # An error may come in the middle of a round, so it leaves the last checkpoint alone.
            with progress_bar(1, budget.share_done(history), is_shown, **looks) as bar:
                while not (self._is_interrupted or budget.is_finished(history)):
                    if budget.is_check_due(history):
                        bar.set_postfix_str(self._check(), refresh=False)
                    else:
                        self._advance()
                    if (
                        self._is_interrupted
                        or history.seconds > self._saved_at + CHECKPOINT_SECONDS
                    ):
                        self._save()
                    bar.update(budget.share_done(history) - bar.n)
            self._log.end_training()
        team.share(None, is_patient=True)  # None may end before the first has written its files.
        return budget.is_finished(history)

    def _advance(self) -> None:
        history, trainee = self._history, self._trainee
        if not self._has_begun:
            self._meet(None)
            self._has_begun = True
        with trainee.learners_code():
            report = trainee.learner.advance(self._budget.share_done(history))
        rounds = self._meet(trainee.read_report(report))
        self._team.average(trainee.trained_tensors)
        self._is_saved = False
        history.work += sum(it.work for it in rounds)
        if self._phase is GUIDE:  # Its last round ends any number of games.
            history.work = min(history.work, int(self._budget.total))
        for _, figures, deals, asks_to_stop in rounds:
            history.trained_on += deals
            history.stopped_within = self._budget.total if asks_to_stop else history.stopped_within
            self._log.add_figures(figures)
            for name, figure in figures.items():
                total, count = history.figures.get(name, (0.0, 0))
                history.figures[name] = [total + figure, count + 1]
        self._log.end_round(history.work, self._budget.share_done(history))

    def _check(self) -> str:
        """Return its result in a few words."""
        history, unit = self._history, self._phase.unit
        self._save()  # If a kill cuts the check short, a resume makes the same one again.
        rates = self._checker.measure(self._trainee.policy, history)
        recent = [won for its in self._meet(list(self._trainee.envs.recent_wins)) for won in its]
        figures = {name: total / count for name, (total, count) in history.figures.items()}
        in_envs = sum(recent) / len(recent) if recent else math.nan
        rates = {"training_win_rate": figures.pop("training_win_rate", in_envs)} | rates
        times = {"seconds": round(history.seconds, 1), "cpu_seconds": round(history.cpu_seconds, 1)}
        stop = {STOPPED: history.stopped_within} if self._budget.has_stopped(history) else {}
        history.checks.append({unit: history.work} | times | rates | figures | stop)
        history.figures, self._is_saved = {}, False
        self._log.add_check(rates, history.work)
        is_last = self._budget.is_finished(history)
        self._team.lead(lambda: self._checker.keep(self._folder, history, is_last))
        self._save()
        won = rates["validation_win_rate"]
        return f"{won:.0%} on validation at {history.work:,} {unit.replace('_', ' ')}"

    def _meet(self, value: Any) -> list[Any]:
        """Every process's value. They agree on the time that has passed, and so on when to stop."""
        then, self._now = self._now, (self._team.clock(), time.process_time())
        times = self._now[0] - then[0], self._now[1] - then[1]
        said = self._team.share((value, *times, interrupts.asked.is_set()))
        values, seconds, cpu_seconds, asks = zip(*said, strict=True)
        if self._has_begun:  # The budget starts with the first round.
            self._history.seconds += seconds[0]
            self._history.cpu_seconds += sum(cpu_seconds)
        self._is_interrupted = any(asks)
        return list(values)

    def _save(self) -> None:
        if not self._is_saved:
            # Before its first round, a learner is as it was made.
            states = self._team.collect(self._trainee.packed() if self._has_begun else None)
            checkpoint = Checkpoint(
                self._trainee.policy.weights(), self._history, [*filter(None, states)]
            )
            self._team.lead(lambda: write_checkpoint(self._folder, self._phase, checkpoint))
        self._is_saved, self._saved_at = True, self._history.seconds

    def _starting_points(self) -> list[tuple[Checkpoint, bool]]:
        """To each process its own state or, if it is new to the run, another's to branch off."""
        plan, phase, folder = self._plan, self._phase, self._folder
        if phase is GUIDE and not has_begun(folder, GUIDE):
            checkpoint = Checkpoint(with_only_the_win_head(read_run(folder).weights.arrays))
        else:
            stored = read_checkpoint(folder, phase)
            checkpoint = upgrade.checkpoint(stored, phase, plan.rules, plan.design.name)
            write_metrics(folder, phase, checkpoint.history)  # A kill may have come first.
        count = max(1, len(checkpoint.states))
        own_states = (checkpoint.states[rank % count :][:1] for rank in range(self._team.size))
        return [
            (dataclasses.replace(checkpoint, states=states), rank >= count)
            for rank, states in enumerate(own_states)
        ]

    def _begin(self, start: Checkpoint, is_new_here: bool) -> None:
        plan, phase, team, history = self._plan, self._phase, self._team, self._history
        keywords = self._log.callback_keywords(plan) if phase is POLICY else {}
        origin = team.lead(lambda: read_config(self._folder).origin)
        self._trainee = Trainee(plan, phase, team.rank, start, origin, **keywords)
        if start.states:
            self._trainee.restore(start, is_new_here, f"{phase.checkpoint} in {self._folder}")
        else:
            team.average(self._trainee.trained_tensors)  # Any networks of the learner's own.
        best = team.lead(lambda: read_run(self._folder).weights.arrays) if phase is GUIDE else None
        self._checker = Checker(plan, team, best)
        self._is_saved, self._saved_at = True, history.seconds
        self._has_begun = bool(history.work or history.seconds)
        self._now = team.clock(), time.process_time()


class Budget:
    """How much work or time a learner has, and when it is checked."""

    def __init__(self, options: TrainOptions, phase: Phase) -> None:
        self._unit, self._is_policy = phase.unit, phase is POLICY
        self._is_timed = self._is_policy and options.minutes is not None
        total = (options.steps or options.minutes) if self._is_policy else options.guide_games
        self.total = total or 0.0
        self._check_at = options.check_at if self._is_policy else ()
        self._checks = options.checks or (0 if self._check_at else CHECKS)

    def share_done(self, history: History) -> float:
        return (
            1 if self.has_stopped(history) else min(1, self._share(history.work, history.seconds))
        )

    def has_stopped(self, history: History) -> bool:
        return history.stopped_within == self.total

    def is_finished(self, history: History) -> bool:
        return self.share_done(history) == 1 and not self.is_check_due(history)

    def is_check_due(self, history: History) -> bool:
        if not history.checks and self._is_policy:
            return True
        last = history.checks[-1] if history.checks else {self._unit: 0, "seconds": 0}
        if last[self._unit] == history.work:
            return False
        if self.share_done(history) == 1:
            return True
        if any(last[self._unit] < work <= history.work for work in self._check_at):
            return True
        marks_before = self._marks(last[self._unit], last["seconds"])
        return self._marks(history.work, history.seconds) > marks_before

    def _marks(self, work: int, seconds: float) -> int:
        """How many of the evenly spaced checks lie behind. A check's row has rounded seconds."""
        return math.floor(self._share(work * self._checks, round(seconds, 1) * self._checks))

    def _share(self, work: int, seconds: float) -> float:
        return seconds / (self.total * SECONDS_A_MINUTE) if self._is_timed else work / self.total


def share_done(plan: Plan, folder: Path) -> float:
    """As the checkpoints tell it. It is 1 only once every phase has finished."""
    shares = []
    for phase in _phases(plan):
        budget = Budget(plan.options, phase)
        history = read_history(folder, phase) if has_begun(folder, phase) else History()
        shares.append(1 if budget.is_finished(history) else min(budget.share_done(history), 0.99))
    return sum(shares) / len(shares)


def rehearse(plan: Plan, device: str) -> None:
    """Take a throwaway learner through all that a run will ask of it, and compile its kernels."""
    smaller: dict[str, Any] = {"validation_deals": 1, "device": device}
    smaller |= _TINY_PPO if plan.options.learner == "ppo" else {}
    options = dataclasses.replace(plan.options, **smaller)
    plan = dataclasses.replace(plan, options=options, check_deals={})
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(
            f"cannot train on the device {device!r}: {str(error).splitlines()[0]}"
        ) from None
    with _as_a_guest(options.threads), contextlib.suppress(NotANumberError):
        for phase in _phases(plan):
            trainee = Trainee(plan, phase, 0, Checkpoint({}), Lineage())
            with trainee.learners_code():
                report = trainee.learner.advance(0.0)
            trainee.read_report(report)
            weights = trainee.policy.weights()
            trainee.restore(Checkpoint(weights, states=[trainee.packed()]), False, "its state")
            Checker(plan, Team(), weights if phase is GUIDE else None).measure(
                trainee.policy, History()
            )


def _phases(plan: Plan) -> list[Phase]:
    return [POLICY, GUIDE] if plan.options.guide_games else [POLICY]


@contextlib.contextmanager
def _as_a_guest(threads: int) -> Iterator[None]:
    """A run neither depends on the process's settings nor leaves them changed."""
    with torch_threads(threads), torch.inference_mode(False):
        try:
            yield
        finally:
            # GNU OpenMP keeps torch's threads, and a child forked later would wait for them.
            libraries = ctypes.CDLL(None) if threads > 1 and sys.platform == "linux" else None
            if pause := getattr(libraries, "omp_pause_resource_all", None):
                pause(_OMP_PAUSE_SOFT)
