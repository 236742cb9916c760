"""What a run tells as it goes: figures for TensorBoard, and the same to any SB3 callbacks."""

import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList, ConvertCallback
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat

from solitaire_agents.training.run.plan import Plan
from solitaire_envs.errors import InputError

# Writing costs more than a small round. So a point waits for this share of the run, or so long.
_SHARE_A_POINT, _SECONDS_A_POINT = 1 / 200, 5.0


class Log:
    """With no folder, it writes nothing."""

    def __init__(self, folder: Path | None, steps: int) -> None:
        boards: list[Any] = [] if folder is None else [_board(folder)]
        self.logger = Logger(None if folder is None else str(folder), boards)
        self._steps, self._share, self._time = steps, 0.0, time.monotonic()

    def add_figures(self, figures: Mapping[str, float]) -> None:
        for name, figure in figures.items():
            self.logger.record_mean(name, figure)

    def end_round(self, steps: int, share_done: float) -> None:
        seconds = time.monotonic() - self._time
        if share_done - self._share >= _SHARE_A_POINT or seconds > _SECONDS_A_POINT:
            self.logger.record("time/fps", (steps - self._steps) / max(seconds, 1e-6))
            self.logger.dump(steps)
            self._steps, self._share, self._time = steps, share_done, time.monotonic()

    def add_check(self, rates: Mapping[str, float], steps: int) -> None:
        tags = {
            "validation_win_rate": "validation/win_rate",
            "training_win_rate": "rollout/success_rate",
        }
        for column, rate in rates.items():
            self.logger.record(tags.get(column, f"validation/{column}"), rate)
        self.logger.dump(steps)

    def close(self) -> None:
        self.logger.close()


def _board(folder: Path) -> TensorBoardOutputFormat:
    return TensorBoardOutputFormat(str(folder / "tensorboard"))


def as_callbacks(given: Any) -> list[BaseCallback]:
    """From what Stable-Baselines3's `learn` takes."""
    listed = given if isinstance(given, list) else [given]
    if callable(given) and not isinstance(given, BaseCallback):
        return [ConvertCallback(given)]
    if not all(isinstance(it, BaseCallback) for it in listed):
        raise InputError(
            f"callback must be a Stable-Baselines3 callback or a list of them, not {given!r}"
        )
    return listed


class RunCallbacks(CallbackList):
    """The user's callbacks. Their model learns what only the run knows before they start."""

    def __init__(self, given: Any, plan: Plan, log: Log, steps_done: int) -> None:
        super().__init__(as_callbacks(given))
        self._plan, self._log, self._steps_done = plan, log, steps_done

    def _init_callback(self) -> None:
        self.model.set_logger(self._log.logger)
        self.model.seed, self.model.num_timesteps = self._plan.seed, self._steps_done
        self.model._total_timesteps = self._plan.schedule.work or sys.maxsize
        super()._init_callback()

    def _on_training_start(self) -> None:
        self.locals |= {"total_timesteps": self.model._total_timesteps, "callback": self}
        super()._on_training_start()
