"""What the loop is asked to do: train the policy, and then perhaps fit a guide."""

import contextlib
import dataclasses
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from solitaire_agents.learners import guide
from solitaire_agents.networks.policy import weights_of
from solitaire_agents.storage.checkpoints import (
    GUIDE,
    POLICY,
    Checkpoint,
    History,
    Stage,
    has_begun,
    read_checkpoint,
    write_metrics,
)
from solitaire_agents.storage.files import write_atomically
from solitaire_agents.storage.weights import Arrays, read_weights, weights_file
from solitaire_agents.training.run import checks
from solitaire_agents.training.run.logs import Log, RunCallbacks
from solitaire_agents.training.run.plan import CHECKS, Plan, Schedule
from solitaire_agents.training.run.team import Team
from solitaire_agents.training.run.trainee import Trainee

_SECONDS_BETWEEN_CURVES = 10


class Task(ABC):
    name: str
    stage: Stage

    def __init__(self, team: Team, plan: Plan, folder: Path) -> None:
        self.team, self.plan, self.folder = team, plan, folder
        self.log = Log(None, 0)

    def starting_point(self) -> Checkpoint:
        checkpoint = read_checkpoint(self.folder, self.stage)
        write_metrics(self.folder, self.stage, checkpoint.history)  # A kill may have come first.
        return checkpoint

    @contextlib.contextmanager
    def begun(self, weights: Arrays, history: History) -> Iterator[Trainee]:
        self.trainee = Trainee(self.plan, self.stage, self.team.rank, weights)
        yield self.trainee

    def counted(self, work: int) -> int:
        return work

    def measure(self, history: History) -> dict[str, float]:
        """A check's win rates."""
        return {}

    @abstractmethod
    def keep(self, history: History, rates: dict[str, float], is_last: bool) -> None:
        """For the leader, after a check: write the files that others use."""


class PolicyTask(Task):
    name, stage = "training", POLICY
    _callbacks: RunCallbacks | None = None
    _drawn_at = -math.inf

    @contextlib.contextmanager
    def begun(self, weights: Arrays, history: History) -> Iterator[Trainee]:
        plan, rank, keywords = self.plan, self.team.rank, dict[str, Any]()
        with contextlib.closing(Log(self.folder if rank == 0 else None, history.work)) as self.log:
            if plan.callback is not None:
                given = plan.callback(plan.seed)
                keywords["callback"] = RunCallbacks(given, plan, self.log, history.work)
            self._callbacks = keywords.get("callback")
            self.trainee = Trainee(plan, self.stage, rank, weights, **keywords)
            yield self.trainee
            if self._callbacks is not None:
                self._callbacks.on_training_end()

    def measure(self, history: History) -> dict[str, float]:
        network, self._notes = checks.as_it_plays(self.plan, self.trainee.policy, history.work)
        checks.check_alike(self._notes, network.rounding, self.team)
        return checks.win_rates(self.plan, network, self.team)

    def keep(self, history: History, rates: dict[str, float], is_last: bool) -> None:
        checks.keep_weights(self.folder, self.trainee.policy, self._notes, history.checks)
        if self._callbacks is not None:
            self._callbacks.update_locals(rates)
        self.log.add_check(rates, history.work)
        if is_last or time.monotonic() - self._drawn_at > _SECONDS_BETWEEN_CURVES:
            checks.draw_curve(self.folder, self.plan, history.checks)
            self._drawn_at = time.monotonic()


class GuideTask(Task):
    name, stage = "guide", GUIDE

    def __init__(self, team: Team, plan: Plan, folder: Path) -> None:
        own: dict[str, Any] = {
            "learner": guide.Guide,
            "learner_options": {},
            "envs": guide.GAMES_AT_ONCE,
            "schedule": Schedule(plan.guide_games, None, CHECKS, checks_at_start=False),
        }
        super().__init__(team, dataclasses.replace(plan, **own), folder)

    def starting_point(self) -> Checkpoint:
        if not has_begun(self.folder, GUIDE):
            best = read_weights(self.folder / POLICY.weights).arrays
            return Checkpoint(guide.with_only_the_win_head(best))
        checkpoint, file = super().starting_point(), self.folder / GUIDE.weights
        games = int(read_weights(file).notes["games"]) if file.exists() else 0
        if games < checkpoint.history.work == self.plan.guide_games:  # A kill came between the two.
            self._write(checkpoint.weights, checkpoint.history)
        return checkpoint

    def counted(self, work: int) -> int:
        return min(work, self.plan.guide_games or work)

    def keep(self, history: History, rates: dict[str, float], is_last: bool) -> None:
        self._write(weights_of(self.trainee.policy), history)

    def _write(self, weights: Arrays, history: History) -> None:
        write_atomically(
            self.folder / GUIDE.weights, weights_file(weights, {"games": history.work})
        )


def tasks_of(team: Team, plan: Plan, folder: Path) -> list[Task]:
    kinds: list[type[Task]] = [PolicyTask, GuideTask] if plan.guide_games else [PolicyTask]
    return [kind(team, plan, folder) for kind in kinds]
