"""How many steps or minutes a phase of a run has, and when it is checked."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from solitaire_agents.storage.checkpoints import POLICY, STOPPED, Check, History

SECONDS_A_MINUTE = 60
CHECKS = 8  # Evenly spaced, unless the user chooses.


@dataclass(frozen=True)
class Budget:
    total: float
    unit: str
    """The column of the metrics that counts the steps."""
    is_timed: bool = False
    """Whether `total` is in minutes, and not in steps."""
    checks: int = CHECKS
    check_at: Sequence[int] = ()

    @classmethod
    def of_policy(cls, options: Mapping[str, Any]) -> "Budget":
        """From the options of `train`."""
        checks = options["checks"] or (0 if options["check_at"] else CHECKS)
        total, is_timed = options["steps"] or options["minutes"], options["steps"] is None
        return cls(total, POLICY.unit, is_timed, checks, options["check_at"])

    def progress(self, history: History) -> float:
        """The share that is spent, from 0 to 1."""
        if history.budget_at_early_stop == self.total:
            return 1
        return min(1, self._share(history.steps, history.seconds))

    def is_finished(self, checks: Sequence[Check]) -> bool:
        """Whether the last check came once the budget was spent, or the learner had stopped."""
        if not checks:
            return False
        last = checks[-1]
        if float(last.get(STOPPED) or 0) == self.total:
            return True
        if self.is_timed:  # A check's seconds are rounded.
            return float(last["seconds"]) >= round(self.total * SECONDS_A_MINUTE, 1)
        return int(last[self.unit]) >= self.total

    def is_check_due(self, history: History) -> bool:
        last = history.checks[-1] if history.checks else {self.unit: 0, "seconds": 0}
        last_steps = last[self.unit]
        if last_steps == history.steps:
            return False
        if self.progress(history) == 1:
            return True
        if any(last_steps < steps <= history.steps for steps in self.check_at):
            return True
        passed_before = self._checks_passed(last_steps, last["seconds"])
        return self._checks_passed(history.steps, history.seconds) > passed_before

    def _checks_passed(self, steps: int, seconds: float) -> int:
        """How many of the evenly spaced checks lie behind."""
        return math.floor(self._share(steps * self.checks, round(seconds, 1) * self.checks))

    def _share(self, steps: int, seconds: float) -> float:
        return seconds / (self.total * SECONDS_A_MINUTE) if self.is_timed else steps / self.total
