"""How far a run has come, and what it has measured on the way."""

import contextlib
import csv
import dataclasses
import io
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from solitaire_agents.training.options import TrainOptions

_SECONDS_A_MINUTE = 60
_CURVE_INCHES = (8, 4.2)


@dataclass(frozen=True)
class Check:
    """A row of metrics.csv."""

    env_steps: int
    seconds: float
    cpu_seconds: float
    training_win_rate: float
    validation_win_rate: float


@dataclass(frozen=True)
class GuideCheck:
    """A row of guide.csv."""

    games: int
    seconds: float
    cpu_seconds: float
    training_win_rate: float


@dataclass
class _Timed:
    seconds: float = 0.0
    cpu_seconds: float = 0.0

    @contextlib.contextmanager
    def on_the_clock(self) -> Iterator[None]:
        started, cpu_started = time.monotonic(), time.process_time()
        yield
        self.seconds += time.monotonic() - started
        self.cpu_seconds += time.process_time() - cpu_started

    def times(self) -> tuple[float, float]:
        return round(self.seconds, 1), round(self.cpu_seconds, 1)


@dataclass
class GuideHistory(_Timed):
    games: int = 0
    checks: list[GuideCheck] = field(default_factory=list)

    def as_csv(self) -> str:
        return _as_csv(GuideCheck, self.checks)


@dataclass
class History(_Timed):
    env_steps: int = 0
    checks: list[Check] = field(default_factory=list)

    def share_done(self, options: TrainOptions) -> float:
        if options.minutes is not None:
            return min(1.0, self.seconds / (options.minutes * _SECONDS_A_MINUTE))
        assert options.steps is not None
        return min(1.0, self.env_steps / options.steps)

    def best_win_rate(self) -> float:
        return max((check.validation_win_rate for check in self.checks), default=0.0)

    def as_csv(self) -> str:
        return _as_csv(Check, self.checks)

    def curve(self, options: TrainOptions) -> Figure:
        figure = Figure(_CURVE_INCHES, layout="constrained")
        axes = figure.subplots()
        steps = [check.env_steps for check in self.checks]
        validation = [check.validation_win_rate for check in self.checks]
        training = [check.training_win_rate for check in self.checks]
        deals = f"{options.validation_deals:,} validation deals"
        axes.plot(steps, validation, marker="o", clip_on=False, label=f"{deals}, likeliest moves")
        axes.plot(steps, training, linestyle="--", label="training deals, sampled moves")
        axes.set(xlabel="env steps", ylabel="win rate", xlim=(0, None), ylim=(0, 1))
        axes.set_title(f"PPO on {options.rules().title}", loc="left")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(loc="outside lower center", ncols=2)
        return figure


def _as_csv(row_type: type, rows: Sequence[Any]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(column.name for column in dataclasses.fields(row_type))
    writer.writerows(dataclasses.astuple(row) for row in rows)
    return text.getvalue()
