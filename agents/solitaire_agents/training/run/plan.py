"""All that one run is told. It names no file, so it can go to any process or machine."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from solitaire_agents.networks.lookup import Design
from solitaire_agents.storage.checkpoints import History
from solitaire_agents.storage.runs import SECONDS_A_MINUTE
from solitaire_envs import Rules

CHECKS = 8  # Evenly spaced, unless the user chooses.


@dataclass(frozen=True)
class Schedule:
    """A learner's budget, in work or in minutes, and when it is checked."""

    work: int | None
    minutes: float | None
    checks: int
    """How many are evenly spaced."""
    check_at: Sequence[int] = ()
    checks_at_start: bool = True

    def share_done(self, history: History) -> float:
        return min(1.0, self._share(history.work, history.seconds))

    def is_check_due(self, history: History, unit: str) -> bool:
        if not history.checks and self.checks_at_start:
            return True
        last = history.checks[-1] if history.checks else {unit: 0, "seconds": 0}
        if last[unit] == history.work:
            return False
        if self.share_done(history) == 1:
            return True
        if any(last[unit] < work <= history.work for work in self.check_at):
            return True
        marks_before = self._marks(last[unit], last["seconds"])
        return self._marks(history.work, history.seconds) > marks_before

    def is_finished(self, history: History, unit: str) -> bool:
        return self.share_done(history) == 1 and not self.is_check_due(history, unit)

    def _marks(self, work: int, seconds: float) -> int:
        """How many of the evenly spaced checks lie behind. A check's row has rounded seconds."""
        return math.floor(self._share(work * self.checks, round(seconds, 1) * self.checks))

    def _share(self, work: int, seconds: float) -> float:
        if self.minutes is not None:
            return seconds / (self.minutes * SECONDS_A_MINUTE)
        return work / (self.work or 1)


@dataclass(frozen=True, kw_only=True)
class Plan:
    rules: Rules
    reward: str
    design: Design
    envs: int
    """In each process."""
    max_idle_moves: int
    deals: list[int] | None
    learner_name: str
    learner: Any
    learner_options: Mapping[str, Any]
    callback: Callable[[int], Any] | None
    """From a run's seed to its Stable-Baselines3 callbacks."""
    schedule: Schedule
    guide_games: int | None
    validation_deals: int
    check_deals: Mapping[str, list[int]]
    seed: int
    device: str
    threads: int
    processes: int
