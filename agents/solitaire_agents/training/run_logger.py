"""A run's metrics as it goes: for TensorBoard, and for any of the user's callbacks."""

import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.logger import Logger, TensorBoardOutputFormat
from tensorboard.summary.writer.record_writer import RecordWriter

from solitaire_agents.sb3.stepwise import set_total_timesteps
from solitaire_agents.training.options import TrainOptions

# Writing costs more than a small round. So a point waits for this share of the run, or so long.
_PROGRESS_A_POINT, _SECONDS_A_POINT = 1 / 200, 5.0
_TAGS = {"validation_win_rate": "validation/win_rate", "training_win_rate": "rollout/success_rate"}


class RunLogger:
    """With no folder, it writes nothing."""

    def __init__(self, folder: Path | None, steps: int) -> None:
        formats: list[Any] = [_TensorBoard(folder / "tensorboard")] if folder else []
        self.logger = Logger(str(folder) if folder else None, formats)
        self.steps, self._progress, self._time = steps, 0.0, time.monotonic()
        self.callback: RunCallbacks | None = None

    def record(self, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self.logger.record_mean(name, value)

    def end_round(self, steps: int, progress: float) -> None:
        seconds = time.monotonic() - self._time
        if progress - self._progress >= _PROGRESS_A_POINT or seconds > _SECONDS_A_POINT:
            self.logger.record("time/fps", (steps - self.steps) / max(seconds, 1e-6))
            self.logger.dump(steps)
            self.steps, self._progress, self._time = steps, progress, time.monotonic()

    def record_check(self, win_rates: dict[str, float], steps: int) -> None:
        for column, win_rate in win_rates.items():
            self.logger.record(_TAGS.get(column, f"validation/{column}"), win_rate)
        self.logger.dump(steps)
        if self.callback is not None:
            self.callback.update_locals(win_rates)

    def end_training(self) -> None:
        if self.callback is not None:
            self.callback.on_training_end()

    def close(self) -> None:
        self.logger.close()


class _TensorBoard(TensorBoardOutputFormat):
    """SB3's format, in a file that is not named after the machine, since runs are shared."""

    def __init__(self, folder: Path) -> None:
        with tempfile.TemporaryDirectory() as unused:
            super().__init__(unused)
            events: Any = self.writer.file_writer
            events.close()
        folder.mkdir(exist_ok=True)
        events.event_writer = _EventFile(folder / f"events.out.tfevents.{time.time_ns()}")


class _EventFile:
    def __init__(self, path: Path) -> None:
        self._records = RecordWriter(path.open("wb", buffering=0))
        self.flush, self.close = self._records.flush, self._records.close

    def add_event(self, event: Any) -> None:
        self._records.write(event.SerializeToString())


class RunCallbacks(CallbackList):
    """The user's callbacks. Before they start, their model gets the run's logger and steps."""

    def __init__(
        self, callbacks: list[BaseCallback], options: TrainOptions, log: RunLogger
    ) -> None:
        super().__init__(callbacks)
        self._seed, self._total_steps, self._log = options.seed, options.steps or sys.maxsize, log

    def _init_callback(self) -> None:
        self.model.set_logger(self._log.logger)
        self.model.seed, self.model.num_timesteps = self._seed, self._log.steps
        set_total_timesteps(self.model, self._total_steps)
        super()._init_callback()

    def _on_training_start(self) -> None:
        self.locals |= {"total_timesteps": self._total_steps, "callback": self}
        super()._on_training_start()
