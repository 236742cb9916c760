"""How far a run has come, and what it has measured on the way."""

import csv
import dataclasses
import io
from dataclasses import dataclass, field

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


@dataclass
class History:
    env_steps: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    checks: list[Check] = field(default_factory=list)

    def share_done(self, options: TrainOptions) -> float:
        if options.minutes is not None:
            return min(1.0, self.seconds / (options.minutes * _SECONDS_A_MINUTE))
        assert options.steps is not None
        return min(1.0, self.env_steps / options.steps)

    def best_win_rate(self) -> float:
        return max((check.validation_win_rate for check in self.checks), default=0.0)

    def as_csv(self) -> str:
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(column.name for column in dataclasses.fields(Check))
        writer.writerows(dataclasses.astuple(check) for check in self.checks)
        return text.getvalue()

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
